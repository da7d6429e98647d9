// The verdict on an output that is drawn at random.
#pragma once

#include "core/verify/comparison.hpp"
#include "core/verify/judgement.hpp"

namespace opconform {

/// The pair's expected tensor has a distribution, and the type of what was got. The elements of a
/// sample that is too small to show a fault count as loose.
Judgement verify_distribution(const TensorPair& pair);

}  // namespace opconform
