#include "core/fuzz/sketch.hpp"

#include <algorithm>

#include "core/cases/drawn_case.hpp"
#include "core/ops/evaluate.hpp"
#include "core/runner/trial.hpp"

namespace opconform::fuzz {

bool Sketch::is_data(size_t input) const {
  return inputs[input] && !op->input_at(input)->is_geometry;
}

int64_t Sketch::input_elements() const {
  int64_t count = 0;
  for (const TensorPtr& input : inputs) count += input ? input->size() : 0;
  return count;
}

std::optional<Sketch> sketch_of(const Case& spec, uint64_t seed, int64_t most_elements) {
  if (spec.is_graph || spec.has_vendor_op() || spec.has_views()) return std::nullopt;
  const Instance instance(spec, spec.run_precisions().front(), seed);
  const Node& node = instance.nodes().front();
  Sketch sketch{{node.attributes, instance.inputs(), node.listed_outputs}, node.definition};
  sketch.sums = spec.sum_bound();
  sketch.is_strict = spec.strict;
  sketch.roles.resize(sketch.inputs.size());
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    const std::optional<TensorSpec>& input = spec.inputs[i];
    if (!input) continue;
    if (input->dtype == DType::float64) return std::nullopt;  // It would follow the precision.
    sketch.roles[i] = {input->constant, input->gradient.has_value()};
    TensorType type = sketch.inputs[i]->type();
    type.dtype = input->dtype.value_or(DType::float64);
    sketch.inputs[i] = share(retyped(*sketch.inputs[i], std::move(type)));
  }
  return is_valid(sketch, most_elements) ? std::optional(std::move(sketch)) : std::nullopt;
}

Case to_case(const Sketch& sketch, std::string name) {
  Case spec = sample_case(*sketch.op, sketch, std::move(name));
  spec.sums = sketch.sums;
  spec.strict = sketch.is_strict;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i]) continue;
    spec.inputs[i]->constant = sketch.roles[i].is_constant;
    if (sketch.roles[i].has_gradient) spec.inputs[i]->gradient.emplace();
  }
  const std::optional<Call> call = spec.has_gradients() ? checked_call(sketch) : std::nullopt;
  if (!call) return spec;
  spec.outputs.clear();
  for (size_t i = 0; i < call->wanted_outputs.size(); ++i) {
    if (!call->wants_output(i)) continue;
    TensorSpec output;
    if (takes_gradient(*call, i) && sketch.only_differentiated_output.value_or(i) == i) {
      output.gradient = Values{sketch.incoming_gradient};
    }
    add_output(spec, i, std::move(output));
  }
  return spec;
}

std::optional<Call> checked_call(const Sketch& sketch) try {
  return check_call(*sketch.op, sketch.attributes, sketch.inputs, sketch.listed_outputs);
} catch (const InvalidCall&) {
  return std::nullopt;
}

bool is_valid(const Sketch& sketch, int64_t most_elements) {
  const auto is_too_large = [&](const TensorType& type) {
    return element_count(type.shape) > most_elements;
  };
  // The result is undefined, and a backend may as well refuse the call or trap.
  const bool divides = sketch.op->name == "Div" || sketch.op->name == "Mod";
  if (divides && std::ranges::count(sketch.inputs.back()->integers(), 0) > 0) return false;
  for (const TensorPtr& input : sketch.inputs) {
    if (!input) continue;
    const TensorType& type = input->type();
    if (shape_problem(type.shape) || is_too_large(type) || !fits_layout(type.shape, type.layout) ||
        lod_problem(type.lod, type.shape)) {
      return false;
    }
  }
  const std::optional<Call> call = checked_call(sketch);
  if (!call || std::ranges::any_of(call->output_types, is_too_large)) return false;
  // Rounding may take a value out of an op's domain, as it takes a small scale to zero.
  try {
    const Case spec = to_case(sketch, "");
    for (const Precision precision : spec.run_precisions()) {
      const Trial trial(spec, precision, 0);
    }
    return true;
  } catch (const CaseError&) {
    return false;
  }
}

Sketch with_input(Sketch sketch, size_t input, Tensor tensor) {
  sketch.inputs[input] = share(std::move(tensor));
  return sketch;
}

Tensor retyped(const Tensor& tensor, TensorType type) {
  if (!is_floating(type.dtype)) return {std::move(type), tensor.integers()};
  Tensor reals(std::move(type));
  for (int64_t i = 0; i < tensor.size(); ++i) reals.set(i, tensor[i]);
  return reals;
}

Tensor in_layout(const Tensor& tensor, Layout layout) {
  return retyped(tensor, {tensor.dtype(), tensor.shape(), tensor.lod(), layout});
}

}  // namespace opconform::fuzz
