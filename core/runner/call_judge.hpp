// Holding the results of one call to the derived tolerance, under a profile.
#pragma once

#include <functional>

#include "core/profile/profile.hpp"
#include "core/reference/oracle.hpp"
#include "core/verify/verify.hpp"

namespace opconform {

class CallJudge {
 public:
  /// The reference's answer to the call with some arithmetic. It may be a remembered one.
  using Expect = std::function<ExpectationPtr(const Call&)>;

  /// `incoming` is null for the forward call, and must outlive the judge. Without `expect`, each
  /// answer is computed when it is needed.
  CallJudge(Call call, const Operands* incoming, const Profile& profile, bool strict = false,
            Expect expect = {});

  /// The first input is a sweep, so that errors are recorded against it.
  void set_sweep() { is_sweep_ = true; }

  Judgement judge(const Operands& got, const std::vector<std::string>& labels) const;
  /// The same, and a failure that would pass with coarser arithmetic says so.
  Judgement judge_and_explain(const Operands& got, const std::vector<std::string>& labels) const;

 private:
  Judgement verify_each_reading(Call call, const Operands& got,
                                const std::vector<std::string>& labels,
                                const Standard& standard) const;
  Judgement judge_leniently(const Arithmetic& arithmetic, const Operands& got,
                            const std::vector<std::string>& labels) const;
  Judgement verify_call(Call call, const Operands& got,
                        const std::vector<std::string>& labels) const;

  Call call_;
  const Operands* incoming_;
  bool strict_;
  std::set<Convention> open_conventions_;
  Expect expect_;
  bool is_sweep_ = false;
};

}  // namespace opconform
