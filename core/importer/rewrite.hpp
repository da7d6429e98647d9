// From a node of any opset to the catalogue's ops, with the same meaning.
#pragma once

#include "core/importer/onnx_file.hpp"
#include "core/importer/step.hpp"

namespace opconform::importer {

/// Gives a step's outputs, by position.
using ApplyStep = std::function<GraphValues(const Step&)>;

/// Throws NotImportable unless the op is in the catalogue, or is rewritten to one that is.
void check_op_is_known(const OnnxNode& node);

/// Applies the steps that do what the node does, usually one, and defines the node's outputs.
/// Throws NotImportable, and what `apply` throws.
void apply_node(const OnnxNode& node, int64_t opset, Scope& scope, const ApplyStep& apply);

}  // namespace opconform::importer
