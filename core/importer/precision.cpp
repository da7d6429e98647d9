#include "core/importer/precision.hpp"

#include <numeric>

#include <fmt/format.h>

#include "core/cases/instance.hpp"
#include "core/importer/step.hpp"
#include "core/model/replay.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::importer {
namespace {

// Checks every node. It computes all but the last, which in a model's case is the only one.
class CallCollector : public Stepper {
 public:
  explicit CallCollector(const std::vector<Node>& nodes) : nodes_(nodes) {}

  Operands forward(size_t index, const Operands& inputs) override {
    const Node& node = nodes_[index];
    calls.push_back(check_call(*node.definition, node.attributes, inputs, node.listed_outputs));
    return calls.size() < nodes_.size() ? model::rounded_outputs(calls.back()) : Operands{};
  }
  Operands backward(size_t /*node*/, const BackwardStep& /*step*/) override { return {}; }

  std::vector<Call> calls;

 private:
  const std::vector<Node>& nodes_;
};

std::vector<Call> calls_at(const Case& spec, Precision precision) {
  const Instance instance(spec, precision, 0);
  CallCollector collector(instance.nodes());
  run_forward(instance.nodes(), instance.inputs(), collector);
  return std::move(collector.calls);
}

bool is_float32(const TensorPtr& tensor) { return tensor && tensor->dtype() == DType::float32; }

bool is_free(const Call& call, size_t i) {
  const Input& declared = *call.op->input_at(i);
  return is_float32(call.inputs[i]) && !declared.is_geometry && !declared.default_dtype();
}

// The output types once the free operands are float16, or nothing if the op refuses that.
std::optional<std::vector<TensorType>> narrowed_outputs(Call call) {
  const auto narrow = [](TensorPtr& tensor) {
    tensor = share({{DType::float16, tensor->shape()}, tensor->reals()});
  };
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (is_free(call, i)) narrow(call.inputs[i]);
  }
  for (auto& [name, value] : call.attributes) {
    auto* tensor = std::get_if<TensorPtr>(&value);
    if (tensor != nullptr && is_float32(*tensor)) narrow(*tensor);
  }
  try {
    return check_call(*call.op, call.attributes, call.inputs, call.wanted_outputs).output_types;
  } catch (const InvalidCall&) {
    return std::nullopt;
  }
}

// The sets of float32 tensors that must share a dtype. A node stands for its free operands and the
// outputs that take their type.
class TypeSets {
 public:
  TypeSets(const Case& spec, const std::vector<Call>& calls)
      : input_count_(spec.inputs.size()), parent_(1 + input_count_ + calls.size()) {
    std::iota(parent_.begin(), parent_.end(), 0);
    for (size_t i = 0; i < calls.size(); ++i) join_operands(i, spec.nodes[i].node, calls[i]);
    pin_what_decides_shapes(spec, calls);
  }

  bool input_follows(size_t input) { return root(1 + input) != root(pinned); }
  bool node_follows(size_t node) { return root(of_node(node)) != root(pinned); }

 private:
  static constexpr size_t pinned = 0;

  size_t of_node(size_t node) const { return 1 + input_count_ + node; }

  size_t of_wire(const Wire& wire) const {
    if (!wire.node) return 1 + wire.position;
    const auto& types = narrowed_[*wire.node];
    return types && types->at(wire.position).dtype != DType::float32 ? of_node(*wire.node) : pinned;
  }

  size_t root(size_t member) {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }

  void join(size_t a, size_t b) {
    const size_t other = root(b);
    parent_[root(a)] = other;
  }

  void join_operands(size_t index, const Node& node, const Call& call) {
    narrowed_.push_back(narrowed_outputs(call));
    if (!narrowed_.back()) join(of_node(index), pinned);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i] || !is_float32(call.inputs[i])) continue;
      join(of_wire(*node.inputs[i]), is_free(call, i) ? of_node(index) : pinned);
    }
  }

  void pin_what_decides_shapes(const Case& spec, const std::vector<Call>& calls) {
    std::vector<bool> decides(calls.size());
    for (size_t index = calls.size(); index-- > 0;) {
      const Node& node = spec.nodes[index].node;
      if (reads_only_shape(*node.definition)) continue;
      if (node.definition->has_data_shapes()) decides[index] = true;
      if (decides[index]) join(of_node(index), pinned);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const std::optional<Wire>& wire = node.inputs[i];
        if (wire && wire->node && (decides[index] || node.definition->input_at(i)->is_geometry)) {
          decides[*wire->node] = true;
        }
      }
    }
  }

  size_t input_count_;
  std::vector<size_t> parent_;
  std::vector<std::optional<std::vector<TensorType>>> narrowed_;
};

Case with_free_tensors(Case spec, const std::vector<Call>& calls) {
  TypeSets sets(spec, calls);
  const auto release = [](TensorSpec& tensor) {
    if (tensor.dtype == DType::float32) tensor.dtype.reset();
  };
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (spec.inputs[i] && sets.input_follows(i)) release(*spec.inputs[i]);
  }
  for (size_t i = 0; i < spec.nodes.size(); ++i) {
    if (!sets.node_follows(i)) continue;
    for (auto& [name, tensor] : spec.nodes[i].tensor_attributes) release(tensor);
  }
  return spec;
}

}  // namespace

void add_note(Case& spec, const std::string& sentence) {
  spec.note += (spec.note.empty() ? "" : " ") + sentence;
}

Call follow_precision(Case& spec) {
  std::vector<Call> calls = calls_at(spec, Precision::fp32);
  Case freed = with_free_tensors(spec, calls);
  for (const Precision precision : freed.run_precisions()) {
    try {
      if (precision != Precision::fp32) calls_at(freed, precision);
    } catch (const InvalidCall& error) {
      add_note(spec,
               fmt::format("Kept in float32, since in {}: {}.", name_of(precision), error.what()));
      return std::move(calls.back());
    }
  }
  spec = std::move(freed);
  return std::move(calls.back());
}

}  // namespace opconform::importer
