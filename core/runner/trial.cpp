#include "core/runner/trial.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "core/cases/labels.hpp"
#include "core/cases/values.hpp"
#include "core/runner/bad_call.hpp"
#include "core/verify/agreement.hpp"
#include "core/verify/evidence.hpp"

namespace opconform {
namespace {

bool has_typed_values(const Case& spec) {
  const auto typed_gradient = [](const auto& input) {
    return input && input->gradient && !input->gradient->is_automatic();
  };
  const auto typed_output = [](const OutputSpec& output) {
    return !output.tensor.values.is_automatic();
  };
  return std::ranges::any_of(spec.inputs, typed_gradient) ||
         std::ranges::any_of(spec.outputs, typed_output);
}

int64_t elements_on_wires(const WireValues& values) {
  int64_t count = 0;
  const auto add = [&](const Operands& tensors) {
    for (const TensorPtr& tensor : tensors) count += tensor ? element_count(tensor->shape()) : 0;
  };
  add(values.inputs);
  std::ranges::for_each(values.outputs, add);
  return count;
}

bool is_for_blocks(const Case& spec, Precision precision, const TrialKinds& kinds) {
  int64_t count = 0;
  for (const auto& input : spec.inputs) count += input ? element_count(input->shape.value()) : 0;
  return kinds.large_from && count >= *kinds.large_from && !spec.must_be_refused &&
         can_run_in_blocks(spec, precision);
}

// Typed values often come from a framework that uses the unstable formulas.
Arithmetic with_all_leniencies(const Call& call) {
  Arithmetic arithmetic = call.arithmetic;
  arithmetic.leniencies = LeniencySet::all();
  return arithmetic;
}

// The typed elements that no reading of the reference has cleared so far.
class Suspects {
 public:
  Suspects(const Case& spec, const std::vector<Final>& finals) : spec_(spec), finals_(finals) {
    for (const Final& final : finals) {
      std::vector<int64_t>& all = indices_.emplace_back(final.typed ? final.typed->size() : 0);
      std::iota(all.begin(), all.end(), 0);
    }
  }

  /// Returns whether none is left.
  bool clear(const std::vector<Final>& reading) {
    std::vector<Tolerance> tolerances;
    for (const Precision precision : spec_.run_precisions())
      tolerances.push_back(spec_.tolerance(precision));
    for (size_t k = 0; k < finals_.size(); ++k) {
      const Final& final = finals_[k];
      if (indices_[k].empty() || reading[k].reference->shape() != final.typed->shape()) continue;
      const TypedValues typed{*final.typed, typed_decimals(*final.source), tolerances,
                              spec_.strict};
      indices_[k] = disagreeing(typed, *reading[k].reference, std::move(indices_[k]));
    }
    return std::ranges::all_of(indices_, [](const auto& left) { return left.empty(); });
  }

  void refuse() const {
    for (size_t k = 0; k < finals_.size(); ++k) {
      if (indices_[k].empty()) continue;
      const Tensor& typed = *finals_[k].typed;
      const int64_t i = indices_[k].front();
      const Scalar said = scalar_at(typed, i);
      const Scalar right = scalar_at(finals_[k].reference->values(), i);
      const std::string at = typed.rank() > 1 ? " " + to_string(coordinates(typed.shape(), i)) : "";
      finals_[k].source->place.fail(fmt::format(
          "element {}{}: typed {}, reference {} ({} of {} typed values disagree with the "
          "reference)",
          i, at, to_string(said, right), to_string(right, said), indices_[k].size(), typed.size()));
    }
  }

 private:
  const Case& spec_;
  const std::vector<Final>& finals_;
  std::vector<std::vector<int64_t>> indices_;
};

}  // namespace

Trial::Trial(const Case& spec, Precision precision, uint64_t seed, const TrialKinds& kinds)
    : seed_(seed),
      is_large_(is_for_blocks(spec, precision, kinds)),
      instance_(spec, precision, seed, is_large_ ? Inputs::hollow : Inputs::rounded),
      oracle_(instance_) {
  if (spec.must_be_refused) {
    if (!kinds.bad_calls)
      spec.place.fail("a call that must be refused has no results for this command");
    rule_broken_by(instance_);
    return;
  }
  // In a graph, one node's values may decide whether the next is valid.
  Pass pass = reference_pass(oracle_, spec.is_graph ? Handover::rounded : Handover::types_only);
  incoming_ = std::move(pass.incoming);
  element_count_ = elements_on_wires(pass.values) * (spec.has_gradients() ? 2 : 1);
  for (size_t i = 0; i < instance_.nodes().size() && !is_random_; ++i) {
    const Node& node = instance_.nodes()[i];
    is_random_ = node.definition != nullptr && node.definition->is_random != nullptr &&
                 oracle_.call(i, pass.values.inputs_of(node)).is_random();
  }
}

LargeCall& Trial::large() { return large_ ? *large_ : large_.emplace(oracle_); }

bool Trial::has_data_shapes() const {
  return std::ranges::any_of(instance_.nodes(), [](const Node& node) {
    return node.definition != nullptr && node.definition->has_data_shapes();
  });
}

void Trial::check_typed_values() {
  if (!has_typed_values(spec())) return;
  if (is_random_)
    spec().place.fail("its results are random, so they cannot be typed; leave them out");
  Suspects suspects(spec(), finals());
  if (suspects.clear(finals())) return;
  if (spec().is_graph && suspects.clear(reference_finals(oracle_, &incoming_, true))) return;
  Oracle lenient(instance_, with_all_leniencies);
  if (suspects.clear(reference_finals(lenient, &incoming_, spec().is_graph))) return;
  try {
    const Instance as_typed(spec(), instance_.precision(), seed_, Inputs::as_typed);
    Oracle oracle(as_typed, with_all_leniencies);
    if (suspects.clear(reference_finals(oracle, nullptr, spec().is_graph))) return;
  } catch (const CaseError&) {
    // Unrounded inputs may break a constraint that the rounded ones meet. Then they clear nothing.
  }
  suspects.refuse();
}

void Trial::check_rule_is_fair() {
  if (instance_.tolerance().is_derived()) return;
  if (is_random_) {
    spec().tolerance_place.fail(
        R"(random results are judged by their distribution; leave "tolerance" out)");
  }
  Pass perfect = reference_pass(oracle_, Handover::rounded, &incoming_);
  for (const Final& final : finals()) {
    if (spec().has_vendor_op() && !final.wire.node)
      perfect.gradients[final.wire.position] = share(rounded(*final.typed));
  }
  Judgement judgement = verify_by_rule(perfect, false);
  judgement.merge(verify_by_rule(perfect, true));
  if (judgement.faults.empty()) return;
  const Fault& fault = judgement.faults.front();
  std::string example;
  if (!fault.worst.empty()) {
    const WrongElement& worst = fault.worst.front();
    example = fmt::format("; at {} it gives {}, expected {}, allowed {:.3g}", to_string(worst.at),
                          to_string(worst.got, worst.expected),
                          to_string(worst.expected, worst.got), worst.allowed);
  }
  spec().tolerance_place.fail(
      fmt::format("no backend can be held to this tolerance in {}: the correctly rounded reference "
                  "breaks it on {}: {}{}",
                  name_of(instance_.precision()), fault.tensor, fault.message, example));
}

bool Trial::has_rule_under(const Profile& profile, Direction direction) const {
  if (instance_.tolerance().is_derived()) return false;
  if (!spec().yields_to_profile || profile.rules.empty() || spec().has_vendor_op()) return true;
  bool yields = false;
  Oracle oracle(instance_, [&](const Call& call) {
    yields = yields || is_coarse(arithmetic_for(profile, call, direction), *call.op);
    return call.arithmetic;
  });
  reference_pass(oracle, spec().is_graph ? Handover::rounded : Handover::types_only, &incoming_);
  return !yields;
}

Comparison Trial::compare_by_rule(const Pass& got, bool gradients) {
  Comparison comparison{.balances = balances(gradients)};
  for (const Final& final : finals()) {
    if (final.wire.node.has_value() == gradients) continue;
    // The balances of a single op count its operands' positions.
    const size_t position = spec().is_graph ? comparison.tensors.size() : final.wire.position;
    comparison.tensors.resize(std::max(comparison.tensors.size(), position + 1));
    comparison.tensors[position] = {final_label(spec(), final.wire), final.reference.get(),
                                    got.result(final.wire).get(), final.typed.get()};
  }
  if (spec().is_sweep() && !gradients) comparison.set_swept(*instance_.inputs().front());
  return comparison;
}

Judgement Trial::verify_by_rule(const Pass& got, bool gradients, const Profile& profile) {
  return verify(compare_by_rule(got, gradients),
                {.tolerance = instance_.tolerance(),
                 .strict = spec().strict,
                 .open_conventions = open_conventions_under(profile, gradients)});
}

std::set<Convention> Trial::open_conventions_under(const Profile& profile, bool gradients) {
  const auto is_silent = [](const ProfileRule& rule) { return rule.conventions.empty(); };
  if (std::ranges::all_of(profile.rules, is_silent)) return {};
  const Handover handover = spec().is_graph ? Handover::rounded : Handover::types_only;
  Oracle oracle(instance_);
  const WireValues values = reference_pass(oracle, handover, &incoming_).values;
  std::set<Convention> open;
  for (size_t i = 0; i < instance_.nodes().size(); ++i) {
    const Node& node = instance_.nodes()[i];
    if (node.definition == nullptr) continue;
    const Call call = oracle.call(i, values.inputs_of(node));
    if (gradients) open.merge(open_conventions(profile, call, Direction::backward));
    if (!gradients || spec().is_graph)
      open.merge(open_conventions(profile, call, Direction::forward));
  }
  return open;
}

// Each of several tied elements has its leeway under a rule too, so their total must be checked.
std::vector<Balance> Trial::balances(bool gradients) {
  if (spec().is_graph || spec().has_vendor_op() || (gradients && !spec().has_gradients()))
    return {};
  const Call call = oracle_.call(0, instance_.inputs());
  Operands incoming = incoming_.outputs.empty() ? Operands{} : incoming_.outputs[0];
  incoming.resize(call.wanted_outputs.size());
  return (gradients ? oracle_.gradients(0, call, incoming) : oracle_.outputs(0, call))->balances;
}

const std::vector<Final>& Trial::finals() {
  if (finals_.empty()) finals_ = reference_finals(oracle_, &incoming_);
  return finals_;
}

}  // namespace opconform
