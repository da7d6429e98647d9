// Walking a graph of ops forward and backward. Who computes each node is up to a Stepper.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// Where a tensor comes from: an input of the graph, or an output of a node.
struct Wire {
  std::optional<size_t> node;
  size_t position = 0;

  bool operator==(const Wire&) const = default;
};

struct Node {
  std::string op;
  /// Null for a vendor's op.
  const Op* definition = nullptr;
  Attributes attributes;
  /// Each comes from the graph's inputs or an earlier node.
  std::vector<std::optional<Wire>> inputs;
  std::vector<bool> listed_outputs;
};

/// A tensor, or null, for every wire.
struct WireValues {
  TensorPtr at(const Wire& wire) const;
  void set(const Wire& wire, TensorPtr tensor);
  Operands inputs_of(const Node& node) const;

  Operands inputs;
  std::vector<Operands> outputs;
};

struct BackwardStep {
  Operands inputs;
  Operands outputs;
  Operands output_gradients;
  std::vector<bool> wanted;
};

class Stepper {
 public:
  virtual ~Stepper() = default;
  virtual Operands forward(size_t node, const Operands& inputs) = 0;
  /// Gives the wanted gradients, by input position.
  virtual Operands backward(size_t node, const BackwardStep& step) = 0;
  /// The gradient of a tensor that was used twice. By default the sum, rounded to its dtype.
  virtual Tensor add_gradients(const Tensor& a, const Tensor& b);
};

Tensor elementwise_sum(const Tensor& a, const Tensor& b);

WireValues run_forward(const std::vector<Node>& nodes, Operands inputs, Stepper& stepper);

/// Carries `gradients` back to the wanted inputs, and steps only the nodes on the way. An input
/// that no gradient reaches gets null.
Operands run_backward(const std::vector<Node>& nodes, const WireValues& values,
                      WireValues gradients, const std::vector<bool>& wanted_inputs,
                      Stepper& stepper);

}  // namespace opconform
