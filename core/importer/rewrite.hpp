// From a node of any opset to the catalogue's ops, with the same meaning.
#pragma once

#include "core/importer/onnx_file.hpp"
#include "core/importer/step.hpp"

namespace opconform::importer {

/// Whether the op is in the catalogue, or is rewritten to one that is.
bool has_definition(const std::string& op);

/// Applies the steps that do what the node does, usually one, and gives the node's outputs. Throws
/// NotImportable, and what `apply` throws.
GraphValues apply_node(const OnnxNode& node, int64_t opset, GraphValues inputs,
                       const ApplyStep& apply);

}  // namespace opconform::importer
