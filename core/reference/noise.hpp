// What an honest backend might give. Running on such results shows how far errors carry.
#pragma once

#include "core/ops/expected.hpp"
#include "core/tensor/random.hpp"

namespace opconform {

/// Each element is moved at random within its allowance, or is one of its other right answers.
Tensor with_noise(const Expected& expected, RandomStream& random);

}  // namespace opconform
