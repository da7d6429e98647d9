// A case at one precision, checked and ready to be run on any number of backends.
#pragma once

#include <vector>

#include "core/profile/profile.hpp"
#include "core/reference/reference_pass.hpp"
#include "core/runner/large_call.hpp"
#include "core/runner/trial_kinds.hpp"
#include "core/verify/verify.hpp"

namespace opconform {

/// Refers to its case, which must outlive it.
class Trial {
 public:
  /// Makes the tensors and checks the ops' constraints. Throws CaseError.
  Trial(const Case& spec, Precision precision, uint64_t seed, const TrialKinds& kinds = {});
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// Throws a CaseError if a typed value disagrees with the reference. This is a property of the
  /// whole case, and is asked at the finest of its precisions.
  void check_typed_values();
  /// Throws a CaseError if even the correctly rounded reference breaks the case's own rule.
  void check_rule_is_fair();

  const Case& spec() const { return instance_.spec(); }
  const Instance& instance() const { return instance_; }
  /// Of the inputs and of every node's outputs, and twice that with gradients.
  int64_t element_count() const { return element_count_; }
  /// Whether some node draws at random, so that the reference's values are only one sample.
  bool is_random() const { return is_random_; }
  /// Whether the shape of some node's output depends on data.
  bool has_data_shapes() const;
  /// Whether its large inputs are hollow, so that only `large` has values.
  bool is_large() const { return is_large_; }
  LargeCall& large();
  /// Whether the oracle can be asked about it.
  bool has_values() const { return !is_large_ && !spec().must_be_refused; }

  Oracle& oracle() { return oracle_; }
  const WireValues& incoming_gradients() const { return incoming_; }

  /// Whether a backend with this profile is held to a stated tolerance.
  bool has_rule_under(const Profile& profile, Direction direction) const;
  /// The final outputs, or the gradients, beside what the case's stated tolerance holds them to.
  /// It refers to `got`.
  Comparison compare_by_rule(const Pass& got, bool gradients);
  /// Applies the case's stated tolerance to the final outputs, or to the gradients.
  Judgement verify_by_rule(const Pass& got, bool gradients, const Profile& profile = {});
  /// Those that the profile leaves open for any node. A gradient rests on the forward pass too.
  std::set<Convention> open_conventions_under(const Profile& profile, bool gradients);

 private:
  const std::vector<Final>& finals();
  std::vector<Balance> balances(bool gradients);

  uint64_t seed_;
  bool is_large_;
  Instance instance_;
  Oracle oracle_;
  WireValues incoming_;
  int64_t element_count_ = 0;
  bool is_random_ = false;
  std::vector<Final> finals_;
  std::optional<LargeCall> large_;
};

}  // namespace opconform
