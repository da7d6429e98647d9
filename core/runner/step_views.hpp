// Giving the operands of a step their views, and telling when a kernel has ignored them.
#pragma once

#include "core/runner/call_judge.hpp"
#include "core/runner/step.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// Those that the case states, and those of its form. A form that suits inputs and outputs alike
/// leaves the outputs dense if `plugin_views`, as in oc_views_extension, lacks them.
void add_views(Step& step, const Instance& instance, size_t node, uint32_t plugin_views);

/// Whether any operand of the first node has a view.
bool shows_views(Trial& trial);

/// Whether these outputs would be right for the call on these inputs and incoming gradients.
using WouldPass = std::function<bool(const Operands& inputs, const Operands& outputs)>;

/// The diagnosis of wrong results in a step with views, or "" if it has none. `inputs` are those of
/// the request.
std::string diagnose_views(const Step& step, const Operands& inputs, const Operands& got,
                           const WouldPass& would_pass);

}  // namespace opconform
