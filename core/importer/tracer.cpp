#include "core/importer/tracer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/importer/errors.hpp"
#include "core/model/replay.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::importer {
namespace {

// Shape arithmetic and position tables are computed; layers and their weights are not.
constexpr int64_t max_computed_elements = 1 << 16;

bool is_small(const TensorType& type) { return element_count(type.shape) <= max_computed_elements; }

bool are_all_known(const Step& step) {
  return std::ranges::all_of(step.inputs,
                             [](const ValuePtr& value) { return !value || value->is_known(); });
}

Origin origin_of_results(const Step& step) {
  Origin origin = Origin::weights;
  for (const ValuePtr& value : step.inputs) {
    if (value) origin = std::max(origin, value->origin);
  }
  return reads_only_shape(*step.op) ? std::min(origin, Origin::shapes) : origin;
}

TensorPtr filled_with(int value, const TensorType& type) {
  const auto count = static_cast<size_t>(element_count(type.shape));
  if (is_floating(type.dtype)) return share({type, std::vector<double>(count, value)});
  return share({type, Integers(count, value)});
}

[[noreturn]] void refuse_unknown_shape(const Op& op) {
  throw FollowsLeftOut(
      fmt::format("the shapes of {} depend on values that are not known", op.name));
}

}  // namespace

GraphValues Tracer::apply(const Step& step) {
  fix_geometry(step);
  const bool is_known = are_all_known(step);
  if (step.op->has_data_shapes() && !is_known) refuse_unknown_shape(*step.op);
  Call call = step.op->has_data_shapes() ? known_call(step) : typed_call(step);
  // A graph cannot show a count or a draw, so the steps after one are given this very result.
  const bool is_forced = step.op->has_data_shapes() || (call.is_random() && is_known);
  if (is_forced) call = known_call(step);
  const bool is_fixed = is_forced || reads_only_shape(*step.op) || is_shape_arithmetic(step, call);
  const Operands fixed =
      is_fixed ? model::rounded_outputs(call) : Operands(call.output_types.size());

  model::TracedStep traced{.op = step.op, .attributes = step.attributes};
  traced.layer = trace_.layers.size();
  for (const ValuePtr& value : step.inputs)
    traced.inputs.push_back(value ? std::optional(id_of(value)) : std::nullopt);
  Pending* pending = is_known && !is_fixed ? &pending_.emplace_back(Pending{step}) : nullptr;
  GraphValues outputs;
  for (size_t i = 0; i < call.output_types.size(); ++i) {
    if (pending != nullptr) pending->cells.emplace_back();
    outputs.push_back(call.wants_output(i) ? add_result(call.output_types[i],
                                                        origin_of_results(step), fixed[i], pending)
                                           : nullptr);
    traced.outputs.push_back(outputs.back() ? outputs.back()->id : std::nullopt);
  }
  trace_.steps.push_back(std::move(traced));
  return outputs;
}

void Tracer::fix_geometry(const Step& step) {
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Input* declared = step.op->input_at(i);
    const ValuePtr& value = step.inputs[i];
    if (!value || declared == nullptr || !declared->is_geometry) continue;
    if (!value->is_known()) refuse_unknown_shape(*step.op);
    const model::TensorId id = id_of(value);
    trace_.tensors[id].load = [tensor = value->load()] { return tensor; };
  }
}

// Constraints also read values: zeros do for an index, and ones for a scale or a length.
Call Tracer::typed_call(const Step& step) {
  for (const int filler : {0, 1}) {
    Operands inputs;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const ValuePtr& value = step.inputs[i];
      const Input* declared = step.op->input_at(i);
      const bool is_real = value && (is_at_hand(value) || (declared && declared->is_geometry));
      inputs.push_back(is_real ? value->load()
                       : value ? filled_with(filler, value->type)
                               : nullptr);
    }
    try {
      return check_call(*step.op, step.attributes, std::move(inputs), step.listed_outputs);
    } catch (const InvalidCall&) {
      if (filler == 1 && !are_all_known(step)) throw;
    }
  }
  return known_call(step);
}

bool Tracer::is_at_hand(const ValuePtr& value) {
  const model::TensorId id = id_of(value);
  return value->origin != Origin::data && is_small(value->type) && trace_.tensors[id].is_fixed();
}

bool Tracer::is_shape_arithmetic(const Step& step, const Call& call) {
  return std::ranges::all_of(call.output_types, is_small) &&
         std::ranges::all_of(step.inputs,
                             [&](const ValuePtr& value) { return !value || is_at_hand(value); });
}

ValuePtr Tracer::add_result(const TensorType& type, Origin origin, TensorPtr fixed,
                            Pending* pending) {
  GraphValue value{.type = type, .origin = origin, .id = trace_.tensors.size()};
  if (fixed) value.load = [tensor = std::move(fixed)] { return tensor; };
  trace_.tensors.push_back({"", type, origin, trace_.steps.size(), value.load});
  if (pending != nullptr) {
    const auto cell = std::make_shared<Cell>();
    pending->cells.back() = cell;
    value.load = [this, cell] {
      if (!cell->tensor && cell->failure.empty()) catch_up();
      if (!cell->tensor) throw NotImportable(cell->failure);
      return cell->tensor;
    };
  }
  return std::make_shared<GraphValue>(std::move(value));
}

// All of them and in order, so that no step is computed twice, and each frees its operands.
void Tracer::catch_up() {
  for (; !pending_.empty(); pending_.pop_front()) {
    const Pending& next = pending_.front();
    if (std::ranges::all_of(next.cells, &std::weak_ptr<Cell>::expired)) continue;
    Operands outputs(next.cells.size());
    std::string failure;
    try {
      outputs = model::rounded_outputs(known_call(next.step));
    } catch (const InvalidCall& error) {
      failure = std::string("an earlier node cannot run on the model's inputs: ") + error.what();
    } catch (const NotImportable& error) {
      failure = error.what();
    }
    for (size_t i = 0; i < next.cells.size(); ++i) {
      if (const std::shared_ptr<Cell> cell = next.cells[i].lock()) *cell = {outputs[i], failure};
    }
  }
}

void Tracer::end_layer(model::Layer layer) {
  layer.first_step = trace_.layers.empty() ? 0 : trace_.layers.back().end_step;
  if (layer.is_left_out()) trace_.steps.resize(layer.first_step);
  layer.end_step = trace_.steps.size();
  if (layer.is_left_out() || layer.end_step > layer.first_step)
    trace_.layers.push_back(std::move(layer));
}

void Tracer::name(const ValuePtr& value, const std::string& name) {
  const model::TensorId id = id_of(value);
  if (trace_.tensors[id].name.empty()) trace_.tensors[id].name = name;
}

model::TensorId Tracer::id_of(const ValuePtr& value) {
  if (value->id) return *value->id;
  const auto [source, is_new] = sources_.emplace(value, trace_.tensors.size());
  if (is_new) trace_.tensors.push_back({"", value->type, value->origin, {}, value->load});
  return source->second;
}

model::Trace Tracer::take(std::vector<model::ModelOutput> outputs) {
  trace_.outputs = std::move(outputs);
  return std::move(trace_);
}

}  // namespace opconform::importer
