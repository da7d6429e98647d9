// A call or a graph as a serialised ONNX model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <opconform/sdk/call.hpp>

#include "plugins/onnx_model/opsets.hpp"

namespace opconform::onnx_model {

/// ONNX's code for the dtype, which ONNX Runtime uses too.
int onnx_type_of(oc_dtype dtype);

/// What the model calls the tensor with this number, counted as in oc_graph_node.
std::string tensor_name(int32_t id);

struct Model {
  /// The whole ModelProto. `in_opset` is the model's own, or both are 21 or later.
  std::string bytes(int in_opset) const;

  /// `tensor` has its elements at `values`, in row-major order.
  void add_initialiser(uint32_t position, const oc_tensor& tensor);

  std::string graph;
  /// The first opset that takes all of its calls.
  int needed_opset = oldest_opset;
  /// Of the file format, where a dtype asks for more than the opset does.
  int needed_ir_version = 0;
  /// The one that its nodes are spelt for.
  int opset = newest_opset;
  /// Positions in the call: of the inputs that are not initialisers, and of the wanted outputs.
  std::vector<uint32_t> fed_inputs;
  std::vector<uint32_t> outputs;
  /// Of the other inputs, but for those that have become attributes.
  std::vector<uint32_t> initialisers;
};

struct Style {
  /// The inputs that are left for `add_initialiser`. By default those with `values` are added.
  std::optional<std::vector<uint32_t>> initialisers;
  /// Outputs get a dtype and a rank, as ONNX's checker asks. Their lengths are left to the backend.
  bool types_outputs = false;
  /// The nodes are spelt as in this opset, or in `needed_opset` if that is later.
  int opset = newest_opset;
};

/// Both throw sdk::Unsupported.
Model model_of(const oc_graph& graph, const Style& style = {});
Model model_of(const oc_call& call, const Style& style = {});

}  // namespace opconform::onnx_model
