// Cases drawn from an op's definition.
#pragma once

#include "core/cases/case.hpp"
#include "core/ops/draw.hpp"

namespace opconform {

/// The call with its inputs spelt out, and no gradients.
Case sample_case(const Op& op, const Sample& sample, std::string name);

/// A valid case with its inputs spelt out, that asks for every gradient the op has. The same name
/// and seed give the same case.
Case draw_case(const Op& op, std::string name, uint64_t seed);

}  // namespace opconform
