#include "core/cases/instance.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/cases/sweep_inputs.hpp"
#include "core/cases/values.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

// The listed values themselves, if nothing would change them. A model's weights are too large to
// copy.
TensorPtr ready_made(const Values& values, const TensorType& type) {
  const auto* listed = std::get_if<source::Listed>(&values.source);
  if (listed == nullptr || !values.patches.empty() || listed->values->type() != type ||
      !is_floating(type.dtype)) {
    return nullptr;
  }
  const FloatFormat format = format_of(type.dtype);
  const auto is_rounded = [&](double value) { return format.round(value) == value; };
  return std::ranges::all_of(listed->values->reals(), is_rounded) ? listed->values : nullptr;
}

}  // namespace

Instance::Instance(const Case& spec, Precision precision, uint64_t seed, Inputs inputs)
    : spec_(&spec), precision_(precision), seed_(seed), rounding_(inputs) {
  for (const std::optional<TensorSpec>& input : spec.inputs) {
    const std::string stream = fmt::format("input {}\ndata", inputs_.size());
    inputs_.push_back(input ? make(input->values, type_of(*input), stream) : nullptr);
  }
  for (const NodeSpec& node : spec.nodes) {
    nodes_.push_back(node.node);
    for (const auto& [name, tensor] : node.tensor_attributes) {
      const std::string stream = fmt::format("attribute {} {}\ndata", nodes_.size() - 1, name);
      nodes_.back().attributes.emplace(name, make(tensor.values, type_of(tensor), stream));
    }
  }
}

std::vector<bool> Instance::wanted_gradients() const {
  std::vector<bool> wanted;
  for (const auto& input : spec_->inputs) wanted.push_back(input && input->gradient);
  return wanted;
}

std::vector<Wire> Instance::final_outputs(const WireValues& values) const {
  WireValues unread = values;
  for (const Node& node : nodes_) {
    for (const std::optional<Wire>& wire : node.inputs) {
      if (wire && spec_->find_output(*wire) == nullptr) unread.set(*wire, nullptr);
    }
  }
  std::vector<Wire> finals;
  for (size_t node = 0; node < unread.outputs.size(); ++node) {
    for (size_t i = 0; i < unread.outputs[node].size(); ++i) {
      if (unread.outputs[node][i]) finals.push_back({node, i});
    }
  }
  return finals;
}

WireValues Instance::incoming_gradients(const WireValues& values) const {
  const bool any_stated = std::any_of(spec_->outputs.begin(), spec_->outputs.end(),
                                      [](const auto& output) { return output.tensor.gradient; });
  WireValues gradients;
  for (const Wire& wire : final_outputs(values)) {
    const Tensor& output = *values.at(wire);
    const OutputSpec* listed = spec_->find_output(wire);
    const std::optional<Values> stated = listed ? listed->tensor.gradient : std::nullopt;
    if (stated && !takes_gradient(wire, output)) {
      stated->place.fail(
          fmt::format("this output ({}) takes no gradient", name_of(output.dtype())));
    }
    if (!stated && (any_stated || !takes_gradient(wire, output))) continue;
    const std::string stream = fmt::format("output {} {}\ngradient", *wire.node, wire.position);
    gradients.set(wire, make(stated.value_or(Values{}), output.type(), stream));
  }
  return gradients;
}

Operands Instance::vendor_outputs(size_t node, const Operands& inputs) const {
  Operands outputs(nodes_[node].listed_outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OutputSpec* listed = spec_->find_output({node, i});
    if (listed == nullptr) continue;
    TensorType type = type_of(listed->tensor);
    type.layout = listed->tensor.layout.value_or(inherited_layout(inputs, type.shape));
    outputs[i] = typed_values(listed->tensor.values, type);
  }
  return outputs;
}

TensorType Instance::type_of(const TensorSpec& tensor) const {
  const DType dtype = tensor.dtype.value_or(dtype_of(precision_));
  return {dtype, tensor.values.is_sweep() ? Shape{sweep_length(dtype)} : tensor.shape.value(),
          tensor.lod.value_or(Lod{}), tensor.layout.value_or(Layout::nchw)};
}

TensorPtr Instance::make(const Values& values, const TensorType& type,
                         const std::string& stream) const {
  if (TensorPtr tensor = ready_made(values, type)) return tensor;
  Tensor tensor = make_tensor(values, type, RandomStream(seed_, spec_->name + "\n" + stream));
  if (rounding_ == Inputs::rounded) tensor.round();
  return share(std::move(tensor));
}

bool Instance::takes_gradient(const Wire& wire, const Tensor& output) const {
  const Op* op = nodes_[*wire.node].definition;
  return is_wide_float(output.dtype()) &&
         (op == nullptr || op->output_at(wire.position)->is_differentiable);
}

TensorPtr typed_values(const Values& values, const TensorType& type) {
  if (values.is_automatic()) return nullptr;
  return share(make_tensor(values, type, RandomStream(0, "")));
}

void check_output_type(const TensorSpec& stated, const TensorType& given) {
  const auto differ = [&](std::string_view what, std::string_view typed, std::string_view right) {
    stated.place.fail(
        fmt::format("the {} is typed as {}, but the op gives {}", what, typed, right));
  };
  if (stated.dtype && *stated.dtype != given.dtype) {
    differ("dtype", name_of(*stated.dtype), name_of(given.dtype));
  }
  if (stated.shape && *stated.shape != given.shape) {
    differ("shape", to_string(*stated.shape), to_string(given.shape));
  }
  if (stated.layout && *stated.layout != given.layout) {
    differ("layout", name_of(*stated.layout), name_of(given.layout));
  }
  if (stated.lod && *stated.lod != given.lod) {
    differ("LoD", to_string(*stated.lod), to_string(given.lod));
  }
}

}  // namespace opconform
