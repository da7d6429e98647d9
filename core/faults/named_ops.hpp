// For kinds of fault that only the forward pass of a few named ops can have.
#pragma once

#include <string_view>

#include "core/faults/generic.hpp"

namespace opconform::faults {

using OpNames = std::vector<std::string_view>;

OpNames joined(OpNames first, const OpNames& second);

/// Some call of each op must show it.
GenericKind kind_in(std::string name, std::string summary, const OpNames& ops,
                    const std::function<Corruption(const KernelRun&)>& corrupt);

/// The kernel sees a copy of each input after `change`, which is given its position.
Corruption misread_each(const KernelRun& run, const std::function<void(size_t, Tensor&)>& change);

}  // namespace opconform::faults
