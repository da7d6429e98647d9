#include "plugins/lowering/checks/indices.hpp"

#include <unordered_map>

#include "plugins/lowering/checks/checks.hpp"

namespace opconform::lowering {
namespace {

/// The input whose entries the op's rule reads with `known_entries`.
std::optional<size_t> index_input_of(std::string_view op) {
  static const std::unordered_map<std::string_view, size_t> inputs{{"Attention", 6},
                                                                   {"GRU", 4},
                                                                   {"Gather", 1},
                                                                   {"GatherElements", 1},
                                                                   {"GatherND", 1},
                                                                   {"GroupedMatMul", 2},
                                                                   {"LSTM", 4},
                                                                   {"MaxUnpool", 1},
                                                                   {"NegativeLogLikelihoodLoss", 1},
                                                                   {"RNN", 4},
                                                                   {"ReverseSequence", 1},
                                                                   {"RoiAlign", 2},
                                                                   {"RotaryEmbedding", 3},
                                                                   {"ScatterElements", 1},
                                                                   {"ScatterND", 1},
                                                                   {"SoftmaxCrossEntropyLoss", 1},
                                                                   {"TensorScatter", 2},
                                                                   {"TopKTopP", 1},
                                                                   {"com.microsoft.MatMulNBits", 4},
                                                                   {"ggml.mul_mat_id", 2},
                                                                   {"ggml.ssm_scan", 6}};
  const auto found = inputs.find(op);
  return found == inputs.end() ? std::nullopt : std::optional(found->second);
}

/// The rules cover constant indices, so they are given a copy of the call in which these are.
void check_with_values(oc_call call, size_t position, const void* values) {
  oc_tensor indices = *call.inputs[position];
  indices.values = values;
  std::vector<const oc_tensor*> inputs(call.inputs, call.inputs + call.input_count);
  inputs[position] = &indices;
  call.inputs = inputs.data();
  check_call(sdk::CallView(call));
}

}  // namespace

void check_indices(const sdk::CallView& call, const Download& download) {
  const std::optional<size_t> position = index_input_of(call.op());
  if (!position) return;
  const sdk::TensorView indices = call.input(*position);
  if (!indices || indices.has_values() || indices.element_count() == 0) return;
  if (indices.is_strided() || indices.layout() != OC_NCHW) return;
  std::vector<std::byte> bytes(indices.raw().byte_size);
  download(indices.raw(), bytes.data());
  check_with_values(call.raw(), *position, bytes.data());
}

}  // namespace opconform::lowering
