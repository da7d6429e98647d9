// The catalogue's own ops, written with ONNX's.
#pragma once

#include "core/importer/step.hpp"

namespace opconform::importer {

/// Applies steps that ONNX has and that do what `call` does, and gives its outputs. `inputs` stand
/// for the call's, in the plain layout and without LoD.
GraphValues apply_in_onnx(const Call& call, const GraphValues& inputs, const StepBuilder& build);

}  // namespace opconform::importer
