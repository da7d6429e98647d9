// The ops that ONNX Runtime's optimisers put into models, written out as the catalogue's.
#pragma once

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

bool has_expansion(const std::string& op);

/// Gives the node's outputs. Throws NotImportable, and what the steps throw.
GraphValues expand(const OnnxNode& node, const GraphValues& inputs, const StepBuilder& build);

}  // namespace opconform::importer
