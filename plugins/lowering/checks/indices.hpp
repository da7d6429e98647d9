// Refuses runs whose indices, labels or lengths are out of range, which `prepare` cannot see.
#pragma once

#include <functional>

#include <opconform/sdk/call.hpp>

namespace opconform::lowering {

/// Copies the bytes of a dense operand to the host.
using Download = std::function<void(const oc_tensor& operand, void* to)>;

/// For the start of a run. Throws as `check_call` does. Indices with strides, or in another layout
/// than nchw, are not checked.
void check_indices(const sdk::CallView& call, const Download& download);

}  // namespace opconform::lowering
