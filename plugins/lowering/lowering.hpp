// The front end that the cpu and opencl backends share: shape inference, and calls to plans.
#pragma once

#include <cstdint>
#include <vector>

#include <opconform/sdk/backend.hpp>

#include "plugins/lowering/plan.hpp"

namespace opconform::lowering {

/// For sdk::Declaration: every dtype but float64, which a device adds if it runs plans in double.
/// All layouts, features and small types are taken too.
inline constexpr uint32_t supported_dtypes =
    ((OC_BIT(OC_BOOL) << 1U) - OC_BIT(OC_FLOAT32)) & ~OC_BIT(OC_FLOAT64);

enum class Float64 : uint8_t { declined, taken };

/// The fused steps that a device implements. The others are lowered to loops.
struct Fusions {
  bool softmax = false;
  bool layer_norm = false;
  bool gelu = false;
  bool nibble_product = false;
};

/// The types of a forward call's outputs, for sdk::Backend::infer. Declines as `lower` does.
std::vector<sdk::OutputType> infer(const sdk::CallView& call, Float64 float64 = Float64::declined);

/// The plan of a forward or backward call, for sdk::Backend::prepare. Throws sdk::Unsupported for
/// an unknown op, revision, dtype or layout.
Plan lower(const sdk::CallView& call, const Fusions& fusions = {},
           Float64 float64 = Float64::declined);

}  // namespace opconform::lowering
