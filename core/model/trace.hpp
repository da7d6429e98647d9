// A model as one flat list of the catalogue's ops, for one set of inputs. Its branches have been
// taken, and its loops and functions unrolled.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform::model {

using TensorId = size_t;

/// The most that a tensor's values depend on: the model's file, its inputs' shapes, or their data.
enum class Origin { weights, shapes, data };

struct TracedTensor {
  /// Whether its values are there without running a step.
  bool is_fixed() const { return static_cast<bool>(load); }

  std::string name;
  TensorType type;
  Origin origin = Origin::data;
  std::optional<size_t> producer;
  /// Set for inputs, weights, shape arithmetic and whatever decides a shape. Weights are read from
  /// their file on each call.
  std::function<TensorPtr()> load;
};

struct TracedStep {
  std::vector<bool> listed_outputs() const {
    std::vector<bool> listed;
    for (const std::optional<TensorId>& output : outputs) listed.push_back(output.has_value());
    return listed;
  }

  const Op* op = nullptr;
  Attributes attributes;
  /// By operand position.
  std::vector<std::optional<TensorId>> inputs;
  std::vector<std::optional<TensorId>> outputs;
  size_t layer = 0;
};

/// One run of one node of the model's file. Most are one step.
struct Layer {
  bool is_left_out() const { return !root_cause.empty(); }

  /// As in the file. A node without one has that of its first output.
  std::string name;
  /// The name, after those of the branches, loops and calls that it is in.
  std::string path;
  std::string op;
  size_t first_step = 0;
  size_t end_step = 0;
  /// Why it is left out, or why the node is that it follows.
  std::string root_cause;
  bool follows_left_out = false;
};

struct ModelOutput {
  std::string name;
  /// Absent if it follows a node that is left out.
  std::optional<TensorId> tensor;
};

struct Trace {
  std::vector<TracedTensor> tensors;
  /// Each reads only tensors of earlier ones, and fixed ones.
  std::vector<TracedStep> steps;
  std::vector<Layer> layers;
  std::vector<ModelOutput> outputs;
};

}  // namespace opconform::model
