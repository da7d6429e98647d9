#include "core/record/recorded_case.hpp"

#include <charconv>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "core/runner/trial.hpp"

namespace opconform {
namespace {

bool is_random(const Values& values) {
  return !std::holds_alternative<source::Listed>(values.source) &&
         !std::holds_alternative<source::Fill>(values.source) &&
         !std::holds_alternative<source::Ramp>(values.source);
}

Values listed_values(TensorPtr tensor) { return {source::Listed{std::move(tensor)}}; }

// The decimal of fewest digits that is the same float32.
double shortest_decimal(double value) {
  if (!std::isfinite(value)) return value;
  const std::string text = fmt::format("{}", static_cast<float>(value));
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

Values drawn_values(const Tensor& drawn) {
  Tensor tensor = drawn;
  if (tensor.is_floating() && tensor.dtype() != DType::float64) {
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, shortest_decimal(tensor[i]));
  }
  return listed_values(share(std::move(tensor)));
}

// As float64, since an .npy file of the tensor's own dtype would round them.
Values reference_values(const Tensor& tensor) {
  return listed_values(share(
      tensor.is_floating() ? Tensor({DType::float64, tensor.shape()}, tensor.reals()) : tensor));
}

TensorSpec& listed_output(Case& spec, const Wire& wire) {
  for (OutputSpec& output : spec.outputs) {
    if (output.wire == wire) return output.tensor;
  }
  if (spec.is_graph) return add_graph_output(spec, wire);
  add_output(spec, wire.position, {});
  return spec.outputs.back().tensor;
}

// Whether the filled-in values serve at this precision too, and leave a backend half of its rule.
// Where the original did not leave that much either, the whole rule will do.
bool serves_at(const Case& recorded, const Case& original, Precision precision) {
  const auto is_fair = [&](Case spec, double share) {
    for (Tolerance& rule : spec.tolerances) {
      for (double* term : {&rule.abs, &rule.rel, &rule.rel_max, &rule.ulp}) *term *= share;
    }
    try {
      Trial(spec, precision, 0).check_rule_is_fair();
      return true;
    } catch (const CaseError&) {
      return false;
    }
  };
  return is_fair(recorded, 0.5) || (!is_fair(original, 0.5) && is_fair(recorded, 1));
}

}  // namespace

Case with_inputs_spelt_out(Case spec, Precision precision, uint64_t seed) {
  const Case original = spec;
  const Trial trial(original, precision, seed);
  spec.sums = original.sum_bound();
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i]) continue;
    Values& values = spec.inputs[i]->values;
    if (values.is_sweep()) spec.inputs[i]->shape = trial.instance().inputs()[i]->shape();
    if (is_random(values)) values = drawn_values(*trial.instance().inputs()[i]);
    // Decimal places matter in expected values only, and would keep a large input out of a file.
    if (auto* listed = std::get_if<source::Listed>(&values.source)) listed->decimals = 0;
  }
  for (size_t node = 0; node < spec.nodes.size(); ++node) {
    const Attributes& made = trial.instance().nodes()[node].attributes;
    for (auto& [name, tensor] : spec.nodes[node].tensor_attributes) {
      if (is_random(tensor.values))
        tensor.values = drawn_values(*std::get<TensorPtr>(made.at(name)));
    }
  }
  const std::vector<Operands>& incoming = trial.incoming_gradients().outputs;
  for (size_t node = 0; node < incoming.size(); ++node) {
    for (size_t i = 0; i < incoming[node].size(); ++i) {
      if (!incoming[node][i]) continue;
      std::optional<Values>& gradient = listed_output(spec, {node, i}).gradient;
      if (!gradient || is_random(*gradient)) gradient = drawn_values(*incoming[node][i]);
    }
  }
  return spec;
}

Case with_expected_values(Case spec, Precision precision) {
  const Case original = spec;
  Trial trial(original, precision, 0);
  // In a graph, a count may hang on how the nodes before it round.
  if (trial.is_random() || (spec.is_graph && trial.has_data_shapes())) return spec;
  for (const Final& final : reference_finals(trial.oracle(), &trial.incoming_gradients())) {
    if (final.typed) continue;
    const Tensor& expected = final.reference->values();
    if (!final.wire.node) {
      spec.inputs[final.wire.position]->gradient = reference_values(expected);
      continue;
    }
    TensorSpec& output = listed_output(spec, final.wire);
    output.values = reference_values(expected);
    output.shape = expected.shape();
    if (!expected.lod().empty()) output.lod = expected.lod();
  }
  return spec;
}

std::vector<Case> recorded_cases(const Case& spec, uint64_t seed) {
  const std::vector<Precision> precisions = spec.run_precisions();
  const Case spelt = with_inputs_spelt_out(spec, precisions.front(), seed);
  std::vector<Case> cases{with_expected_values(spelt, precisions.front())};
  for (const Precision precision : std::span(precisions).subspan(1)) {
    if (serves_at(cases.front(), spelt, precision)) continue;
    std::erase(cases.front().precisions, precision);
    // An incoming gradient has the shape that the data gives at this precision.
    const bool has_own_shapes = Trial(spec, precision, seed).has_data_shapes();
    Case& alone = cases.emplace_back(at_one_precision(
        has_own_shapes ? with_inputs_spelt_out(spec, precision, seed) : spelt, precision));
    alone.name += "/" + std::string(name_of(precision));
  }
  return cases;
}

Case at_one_precision(Case spelt, Precision precision) {
  spelt.precisions = {precision};
  // Under a rule the typed values are what a backend is held to. Otherwise they only check the
  // reference, and did that at the finest precision.
  if (spelt.tolerance(precision).is_derived()) {
    for (OutputSpec& output : spelt.outputs) output.tensor.values = {};
    for (auto& input : spelt.inputs) {
      if (input && input->gradient) input->gradient.emplace();
    }
  }
  return with_expected_values(std::move(spelt), precision);
}

}  // namespace opconform
