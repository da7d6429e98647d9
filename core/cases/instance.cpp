#include "core/cases/instance.hpp"

#include <algorithm>

#include <fmt/format.h>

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

std::string stream_of_input(size_t input) { return fmt::format("input {}\ndata", input); }

}  // namespace

bool can_be_hollow(const Case& spec, size_t input) {
  constexpr int64_t least_elements = int64_t{1} << 16;
  const std::optional<TensorSpec>& tensor = spec.inputs[input];
  const Input* declared = spec.nodes.front().node.definition->input_at(input);
  if (!tensor || declared == nullptr || declared->is_geometry || declared->types == types::index)
    return false;
  return element_count(tensor->shape.value()) >= least_elements && tensor->values.is_drawn() &&
         !tensor->constant && !is_small(tensor->dtype.value_or(DType::float32)) &&
         tensor->layout.value_or(Layout::nchw) == Layout::nchw && !tensor->lod;
}

Instance::Instance(const Case& spec, Precision precision, uint64_t seed, Inputs inputs)
    : spec_(&spec), precision_(precision), seed_(seed), holding_(inputs) {
  for (size_t i = 0; i < spec.inputs.size(); ++i)
    inputs_.push_back(spec.inputs[i] ? make_input(i) : nullptr);
  for (const NodeSpec& node : spec.nodes) {
    nodes_.push_back(node.node);
    for (const auto& [name, tensor] : node.tensor_attributes) {
      if (const auto problem = shape_problem(tensor.shape.value())) tensor.place.fail(*problem);
      const std::string stream = fmt::format("attribute {} {}\ndata", nodes_.size() - 1, name);
      nodes_.back().attributes.emplace(name, make(tensor.values, type_of(tensor), stream));
    }
  }
}

PiecewiseDraw Instance::draw_of(size_t input) const {
  return {spec_->inputs[input]->values, inputs_[input]->dtype(),
          random_for(stream_of_input(input))};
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
    const Values source = stated.value_or(Values{});
    gradients.set(wire,
                  make(source, output.type(), stream, broadcast_of(source, output.type(), 1)));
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
    if (const auto problem = shape_problem(type.shape)) listed->tensor.place.fail(*problem);
    check_output_type(listed->tensor, type);
    outputs[i] = typed_values(listed->tensor.values, type);
  }
  return outputs;
}

TensorType Instance::type_of(const TensorSpec& tensor) const {
  const DType dtype = tensor.dtype.value_or(dtype_of(precision_));
  return {dtype, tensor.values.is_sweep() ? Shape{sweep_length(dtype)} : tensor.shape.value(),
          tensor.lod.value_or(Lod{}), tensor.layout.value_or(Layout::nchw)};
}

TensorPtr Instance::make(const Values& values, const TensorType& type, const std::string& stream,
                         const std::optional<View>& view) const {
  if (TensorPtr tensor = view ? nullptr : ready_made(values, type)) return tensor;
  Tensor tensor = make_tensor(values, type, random_for(stream));
  if (holding_ != Inputs::as_typed) tensor.round();
  if (view) share_elements(values, *view, tensor);
  return share(std::move(tensor));
}

TensorPtr Instance::make_input(size_t input) const {
  const TensorSpec& tensor = *spec_->inputs[input];
  const TensorType type = type_of(tensor);
  if (holding_ == Inputs::hollow && can_be_hollow(*spec_, input)) {
    make(tensor.values, {type.dtype, {1}}, "");  // Refuses a source that the dtype cannot hold.
    return share(Tensor::hollow(type));
  }
  if (const auto problem = shape_problem(type.shape))
    tensor.place.fail(*problem + "; only a run of one op on drawn data, in blocks, takes more");
  const bool stays_dense = tensor.view || tensor.constant;
  return make(tensor.values, type, stream_of_input(input),
              stays_dense ? tensor.view : broadcast_of(tensor.values, type, input));
}

// This form alone needs other data than a dense tensor has.
std::optional<View> Instance::broadcast_of(const Values& values, const TensorType& type,
                                           size_t position) const {
  if (spec_->view_form != ViewForm::broadcast || !values.is_drawn()) return std::nullopt;
  return view_in(ViewForm::broadcast, type, position, false);
}

RandomStream Instance::random_for(const std::string& stream) const {
  return {seed_, spec_->name + "\n" + stream};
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
  if (stated.view) check_view(*stated.view, given, true, stated.place);
}

}  // namespace opconform
