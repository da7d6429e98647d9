#include "core/reference/reference_pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/cases/labels.hpp"
#include "core/ops/evaluate.hpp"
#include "core/reference/noise.hpp"

namespace opconform {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

const Place& place_of(const Case& spec, size_t index, const std::string& subject) {
  const NodeSpec& node = spec.nodes[index];
  if (node.attribute_places.contains(subject)) return node.attribute_places.at(subject);
  for (size_t i = 0; i < node.node.inputs.size(); ++i) {
    const Input* declared = node.node.definition->input_at(i);
    const std::optional<Wire>& wire = node.node.inputs[i];
    if (declared != nullptr && declared->name == subject && wire && !wire->node) {
      return spec.inputs[wire->position]->place;
    }
  }
  return node.place;
}

// A backend that takes the lowest, or the highest, of the answers that one convention rules out.
struct Dissent {
  void apply(const Expected& expected, Tensor& tensor) const {
    std::set<int64_t> changed;
    for (const Departure& departure : expected.departures()) {
      if (departure.convention != convention) continue;
      const int64_t i = departure.answers.index;
      double other = goes_high ? departure.answers.high : departure.answers.low;
      if (departure.waiver && goes_high) other = not_a_number;
      const bool is_first = changed.insert(i).second;
      if (!is_first && (goes_high ? other < tensor[i] : other > tensor[i])) continue;
      if (tensor.is_floating()) {
        tensor.set(i, other);
      } else if (std::abs(other) < 0x1p63) {
        tensor.set_integer(i, static_cast<int64_t>(other));
      }
    }
  }

  Convention convention;
  bool goes_high;
};

class ReferenceStepper : public Stepper {
 public:
  ReferenceStepper(Oracle& oracle, Handover handover, uint64_t noise_seed = 0,
                   std::optional<Dissent> dissent = {})
      : oracle_(oracle),
        spec_(oracle.instance().spec()),
        handover_(handover),
        noise_(noise_seed, "noise"),
        dissent_(dissent) {}

  /// Those on which the nodes' results so far rest. Only a `tainted` pass gathers them.
  const std::set<Convention>& conventions_met() const { return conventions_met_; }

  Operands forward(size_t node, const Operands& inputs) override {
    Operands outputs;
    if (spec_.nodes[node].node.definition == nullptr) {
      outputs = oracle_.instance().vendor_outputs(node, inputs);
      for (TensorPtr& output : outputs) {
        if (output && handover_ == Handover::rounded) output = share(rounded(*output));
      }
      return outputs;
    }
    const Call call = checked_call(node, inputs);
    const ExpectationPtr expected = computes() ? oracle_.outputs(node, call) : nullptr;
    outputs.resize(call.wanted_outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!call.wants_output(i)) continue;
      if (const OutputSpec* stated = spec_.find_output({node, i})) {
        check_output_type(stated->tensor, call.output_types[i]);
        if (stated->tensor.view && call.op->has_data_shapes())
          stated->tensor.place.fail("an output whose shape depends on data takes no view");
      }
      const TensorType& type = call.output_types[i];
      outputs[i] = expected ? hand_over(expected, i)
                            : share(call.has_hollow_input() ? Tensor::hollow(type) : Tensor(type));
    }
    return outputs;
  }

  Operands backward(size_t node, const BackwardStep& step) override {
    // Nothing here knows a vendor's gradient. Its case types what comes of it.
    const bool is_known = computes() && spec_.nodes[node].node.definition != nullptr;
    const ExpectationPtr expected =
        is_known ? oracle_.gradients(node, checked_call(node, step.inputs), step.output_gradients)
                 : nullptr;
    Operands gradients(step.wanted.size());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (step.wanted[i]) gradients[i] = expected ? hand_over(expected, i) : step.inputs[i];
    }
    return gradients;
  }

  Tensor add_gradients(const Tensor& a, const Tensor& b) override {
    return handover_ == Handover::rounded ? Stepper::add_gradients(a, b) : elementwise_sum(a, b);
  }

 private:
  bool computes() const { return handover_ != Handover::types_only; }

  Call checked_call(size_t node, const Operands& inputs) const {
    try {
      return oracle_.call(node, inputs);
    } catch (const InvalidCall& error) {
      const std::string where = spec_.is_graph ? node_label(spec_, node) + ": " : "";
      place_of(spec_, node, error.subject).fail(where + error.what());
    }
  }

  TensorPtr hand_over(const ExpectationPtr& expectation, size_t i) {
    const Expected& expected = (*expectation)[i];
    if (handover_ == Handover::tainted) note_conventions(expected);
    if (dissent_) {
      Tensor other = expected.values();
      dissent_->apply(expected, other);
      return share(std::move(other));
    }
    const bool is_as_it_is = !expected.values().is_floating() &&
                             (handover_ != Handover::noisy || expected.leeway().empty());
    if (handover_ == Handover::unrounded || is_as_it_is) return {expectation, &expected.values()};
    if (handover_ == Handover::noisy) return share(with_noise(expected, noise_));
    Tensor tensor = expected.values();
    if (handover_ == Handover::rounded) tensor.round();
    if (handover_ == Handover::tainted) taint(expected, tensor);
    return share(std::move(tensor));
  }

  void note_conventions(const Expected& expected) {
    for (const Departure& departure : expected.departures()) {
      const bool is_subgradient = departure.convention == Convention::gradient_at_kink ||
                                  departure.convention == Convention::gradient_at_tie;
      if (spec_.strict || !is_subgradient) conventions_met_.insert(departure.convention);
    }
  }

  void taint(const Expected& expected, Tensor& tensor) const {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (expected.is_always_waived(i)) tensor.set(i, not_a_number);
    }
    for (const Leeway& leeway : expected.leeway()) {
      if (leeway.subgradient && !spec_.strict) tensor.set(leeway.index, not_a_number);
    }
  }

  Oracle& oracle_;
  const Case& spec_;
  Handover handover_;
  RandomStream noise_;
  std::optional<Dissent> dissent_;
  std::set<Convention> conventions_met_;
};

void check_gradients_arrived(const Case& spec, const Pass& pass) {
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i] || !spec.inputs[i]->gradient || pass.gradients[i]) continue;
    const Tensor& input = *pass.values.inputs[i];
    std::string cause = "no gradient reaches this input from the outputs";
    if (!spec.is_graph)
      cause = spec.nodes[0].node.op + " has no gradient for " + input_label(spec, 0, i);
    if (!input.is_floating())
      cause = "an input of " + std::string(name_of(input.dtype())) + " has no gradient";
    spec.inputs[i]->gradient->place.fail(cause);
  }
}

// A gradient that was made for one pass must fit the outputs of this one.
void check_incoming_fits(const Case& spec, const Pass& pass) {
  if (const std::optional<Wire> wire = pass.values.first_unlike(pass.incoming)) {
    spec.place.fail("the shape of " + final_label(spec, *wire) +
                    " depends on rounding, so the reference has no one gradient to compare with");
  }
}

Pass run_pass(const Instance& instance, Stepper& stepper, const WireValues* incoming) {
  Pass pass{run_forward(instance.nodes(), instance.inputs(), stepper)};
  if (!instance.spec().has_gradients()) return pass;
  pass.incoming = incoming != nullptr ? *incoming : instance.incoming_gradients(pass.values);
  check_incoming_fits(instance.spec(), pass);
  pass.gradients = run_backward(instance.nodes(), pass.values, pass.incoming,
                                instance.wanted_gradients(), stepper);
  check_gradients_arrived(instance.spec(), pass);
  return pass;
}

struct DissentingPass {
  Convention convention;
  Pass pass;
};

std::vector<DissentingPass> dissenting_passes(const Oracle& source, const Pass& exact,
                                              const std::set<Convention>& conventions) {
  std::vector<DissentingPass> passes;
  for (const Convention convention : conventions) {
    for (const bool goes_high : {false, true}) {
      Oracle oracle = source.fresh();
      ReferenceStepper stepper(oracle, Handover::unrounded, 0, Dissent{convention, goes_high});
      try {
        passes.push_back({convention, run_pass(oracle.instance(), stepper, &exact.incoming)});
      } catch (const CaseError&) {
        // A later node refuses that answer, so no backend that gives it has final results.
      }
    }
  }
  return passes;
}

// A backend may keep a convention in one element and not in the next, so what follows from several
// of them has no list of right values.
void release_dependents(const std::vector<DissentingPass>& passes, const Wire& wire,
                        Expected& expected) {
  for (const auto& [convention, pass] : passes) {
    const Tensor& other = *pass.result(wire);
    for (int64_t i = 0; i < std::min(expected.size(), other.size()); ++i) {
      if (!is_same_value(other[i], expected.values()[i]))
        expected.release(i, convention, Waiver::propagated);
    }
  }
}

// Eight times the rms deviation over 32 runs with noise of each node's allowance.
std::vector<std::vector<double>> fused_allowances(const Oracle& source, const Pass& exact,
                                                  const std::vector<Wire>& wires) {
  constexpr int runs = 32;
  std::vector<std::vector<double>> allowances;
  allowances.reserve(wires.size());
  for (const Wire& wire : wires) allowances.emplace_back(exact.result(wire)->size());
  for (int run = 0; run < runs; ++run) {
    Oracle oracle = source.fresh();
    const Pass noisy = reference_pass(oracle, Handover::noisy, &exact.incoming, run);
    for (size_t k = 0; k < wires.size(); ++k) {
      const Tensor& centre = *exact.result(wires[k]);
      const Tensor& moved = *noisy.result(wires[k]);
      for (int64_t i = 0; i < std::min(centre.size(), moved.size()); ++i) {
        if (std::isfinite(centre[i])) allowances[k][i] += std::pow(moved[i] - centre[i], 2);
      }
    }
  }
  for (std::vector<double>& tensor : allowances) {
    for (double& squares : tensor) squares = 8 * std::sqrt(squares / runs);
  }
  return allowances;
}

std::shared_ptr<Expected> as_expected(const Tensor& values, const Tensor* tainted,
                                      const std::vector<double>* allowances) {
  auto expected = std::make_shared<Expected>(values.type());
  // A NaN in place of a free element may change a count, and then any element may be another.
  const auto is_tainted = [&](int64_t i) {
    return tainted != nullptr && (tainted->shape() != values.shape() || std::isnan((*tainted)[i]));
  };
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!values.is_floating()) {
      expected->copy(i, values, i);
      if (allowances != nullptr && (*allowances)[i] > 0) {
        const double reach = std::ceil((*allowances)[i]);
        expected->also_accept(i, values[i] - reach, values[i] + reach);
      }
      continue;
    }
    expected->set(i, {values[i], allowances != nullptr ? (*allowances)[i] : 0, nullptr});
    if (is_tainted(i) && !std::isnan(values[i])) expected->waive(i, Waiver::propagated);
  }
  return expected;
}

void set_single_op_references(Oracle& oracle, const Pass& pass, std::vector<Final>& finals) {
  const Call call = oracle.call(0, pass.values.inputs);
  for (Final& final : finals) {
    Operands incoming = pass.incoming.outputs.empty() ? Operands{} : pass.incoming.outputs[0];
    incoming.resize(call.wanted_outputs.size());
    const ExpectationPtr expected =
        final.wire.node ? oracle.outputs(0, call) : oracle.gradients(0, call, incoming);
    final.reference = {expected, &(*expected)[final.wire.position]};
  }
}

void set_graph_references(Oracle& oracle, const Pass& pass, bool fused,
                          std::vector<Final>& finals) {
  const Instance& instance = oracle.instance();
  std::vector<Wire> wires;
  wires.reserve(finals.size());
  for (const Final& final : finals) wires.push_back(final.wire);
  const auto allowances =
      fused ? fused_allowances(oracle, pass, wires) : std::vector<std::vector<double>>{};
  ReferenceStepper tainting(oracle, Handover::tainted);
  const Pass tainted = run_pass(instance, tainting, &pass.incoming);
  const auto dissenting = dissenting_passes(oracle, pass, tainting.conventions_met());
  for (size_t k = 0; k < finals.size(); ++k) {
    const Wire& wire = wires[k];
    if (instance.spec().has_vendor_op() && !wire.node) {
      finals[k].reference = as_expected(*finals[k].typed, nullptr, nullptr);
      continue;
    }
    auto expected = as_expected(*pass.result(wire), tainted.result(wire).get(),
                                fused ? &allowances[k] : nullptr);
    release_dependents(dissenting, wire, *expected);
    finals[k].reference = std::move(expected);
  }
}

}  // namespace

TensorPtr Pass::result(const Wire& wire) const {
  return wire.node ? values.at(wire) : gradients.at(wire.position);
}

Pass reference_pass(Oracle& oracle, Handover handover, const WireValues* incoming,
                    uint64_t noise_seed) {
  ReferenceStepper stepper(oracle, handover, noise_seed);
  return run_pass(oracle.instance(), stepper, incoming);
}

std::vector<Final> reference_finals(Oracle& oracle, const WireValues* incoming, bool fused) {
  const Case& spec = oracle.instance().spec();
  const Pass pass = reference_pass(oracle, Handover::unrounded, incoming);
  std::vector<Final> finals;
  for (const Wire& wire : oracle.instance().final_outputs(pass.values)) {
    const OutputSpec* listed = spec.find_output(wire);
    finals.push_back(
        {.wire = wire, .source = listed != nullptr ? &listed->tensor.values : nullptr});
  }
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i] || !spec.inputs[i]->gradient) continue;
    finals.push_back({.wire = {std::nullopt, i}, .source = &*spec.inputs[i]->gradient});
  }
  for (Final& final : finals) {
    if (final.source != nullptr)
      final.typed = typed_values(*final.source, pass.result(final.wire)->type());
  }
  if (!spec.is_graph && !spec.has_vendor_op()) {
    set_single_op_references(oracle, pass, finals);
  } else {
    set_graph_references(oracle, pass, fused, finals);
  }
  return finals;
}

}  // namespace opconform
