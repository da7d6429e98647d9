// Properties that need no tolerance: the same bits from a call in other circumstances.
#pragma once

#include <map>

#include "core/profile/profile.hpp"
#include "core/reference/oracle.hpp"
#include "core/runner/channel.hpp"
#include "core/runner/step.hpp"

namespace opconform {

/// Whether each property that was checked has held, by its name.
using Properties = std::map<std::string, bool>;

/// One that is broken in either is broken.
void merge_properties(const Properties& more, Properties& into);

/// For one step whose values were right. Each check does nothing unless the profile asks for it,
/// and the call can show it. Refers to its arguments.
class PropertyCheck {
 public:
  PropertyCheck(const Profile& profile, const Call& call, const Step& step,
                const std::vector<wire::Run>& runs);

  void check_repeatable();
  /// Runs the first and the last row of the batch alone. Throws Interruption.
  void check_batch(const Oracle& oracle, size_t node, Channel& channel);
  void check_threads(Channel& channel);

  /// A promise that was broken is a fault.
  void report(Judgement& judgement, Properties& properties) &&;

 private:
  void compare(Property property, const Operands& usual, const Operands& other,
               const std::string& when);
  void note(Property property, std::optional<Fault> fault);

  const Call& call_;
  const Step& step_;
  const std::vector<wire::Run>& runs_;
  std::map<Property, bool> asked_;
  Properties found_;
  std::vector<Fault> faults_;
};

}  // namespace opconform
