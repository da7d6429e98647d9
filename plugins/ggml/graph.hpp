// A call as a graph of ggml's.
#pragma once

#include <vector>

#include <ggml.h>
#include <opconform/sdk/call.hpp>

namespace opconform::ggml {

struct Graph {
  /// One for each input of the call, with the same bytes: those that a view spans.
  std::vector<ggml_tensor*> inputs;
  /// The numbers of all rows, where they are read by get_rows. Else null.
  ggml_tensor* all_rows = nullptr;
  /// Holds the outputs of the call, one after the other.
  ggml_tensor* output = nullptr;
};

/// The tensors have no memory yet. Throws sdk::Unsupported for a call that is not mapped.
Graph graph_of(const sdk::CallView& call, ggml_context* context);

}  // namespace opconform::ggml
