// Walking a graph of ops forward and backward. Who computes each node is up to a Stepper.
#pragma once

#include <functional>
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
  /// The first output of a node that both have, in different shapes.
  std::optional<Wire> first_unlike(const WireValues& other) const;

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
Tensor rounded_sum(const Tensor& a, const Tensor& b);

/// Carries gradients back to the wanted inputs, a node at a time, and visits only the nodes on the
/// way. Refers to the nodes and the values.
class BackwardWalk {
 public:
  using Add = std::function<Tensor(const Tensor&, const Tensor&)>;

  BackwardWalk(const std::vector<Node>& nodes, const WireValues& values, WireValues incoming,
               const std::vector<bool>& wanted_inputs);

  /// Moves on to the next node, if there is one. `step` and `carry` are about that node.
  std::optional<size_t> next_node();
  BackwardStep step() const;
  /// `add` makes the gradient of a tensor that was used twice.
  void carry(const Operands& outgoing, const Add& add);
  /// An input that no gradient has reached gets null.
  Operands input_gradients() const;

 private:
  const std::vector<Node>& nodes_;
  const WireValues& values_;
  WireValues gradients_;
  std::vector<std::vector<bool>> wanted_;
  size_t node_;
};

WireValues run_forward(const std::vector<Node>& nodes, Operands inputs, Stepper& stepper);

/// A whole BackwardWalk.
Operands run_backward(const std::vector<Node>& nodes, const WireValues& values,
                      WireValues gradients, const std::vector<bool>& wanted_inputs,
                      Stepper& stepper);

}  // namespace opconform
