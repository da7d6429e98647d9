// The steps of a plan that computes in float64. They take one point at a time on one thread, since
// models hardly use the type.
#pragma once

#include "plugins/cpu/task.hpp"

namespace opconform::cpu {

/// The task refers to its arguments.
std::unique_ptr<Task> make_double_task(const lowering::Step& step, const lowering::Plan& plan,
                                       Device& device);

}  // namespace opconform::cpu
