#include "core/runner/weakness.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "core/cases/labels.hpp"
#include "core/ops/evaluate.hpp"
#include "core/tensor/random.hpp"
#include "core/verify/evidence.hpp"

namespace opconform {
namespace {

constexpr int64_t most_elements = int64_t{1} << 18;
// Fewer may well be equal by chance.
constexpr int64_t fewest_for_constant = 4;
// Log or Sqrt of the default data gives about a half, which should not escape by luck.
constexpr double most_nan_share = 1.0 / 3;
// A NaN or an infinity is put in to see where it goes, which takes only some elements that it
// spares.
constexpr double most_nan_share_if_given = 4.0 / 5;

bool draws_from_unit_range(const Values& values) {
  const auto* range = std::get_if<source::Uniform>(&values.source);
  return values.is_automatic() || (range != nullptr && range->low > -2 && range->high < 2);
}

// Indices, lengths and zero points are small for reasons of their own.
bool is_data(const Case& spec, size_t input) {
  return std::ranges::any_of(spec.nodes, [&](const NodeSpec& reader) {
    const Node& node = reader.node;
    for (size_t i = 0; node.definition != nullptr && i < node.inputs.size(); ++i) {
      const Input& declared = *node.definition->input_at(i);
      const bool takes_bytes = declared.same_dtype_as || declared.types.has(DType::uint8);
      if (node.inputs[i] == Wire{std::nullopt, input} && takes_bytes) return true;
    }
    return false;
  });
}

std::optional<Weakness> few_integers(const Instance& instance, size_t input) {
  const TensorPtr& tensor = instance.inputs()[input];
  if (!tensor || tensor->is_floating() || is_small(tensor->dtype()) ||
      tensor->dtype() == DType::boolean || tensor->size() < 2)
    return std::nullopt;
  const TensorSpec& spec = *instance.spec().inputs[input];
  if (!draws_from_unit_range(spec.values) || !is_data(instance.spec(), input)) return std::nullopt;
  const DType dtype = tensor->dtype();
  return Weakness{
      Weakness::Kind::few_integers, spec.place,
      fmt::format(R"(this {} input is drawn from only {}; write "random": {{"integers": [{}]}})",
                  name_of(dtype), is_unsigned(dtype) ? "0 and 1" : "-1, 0 and 1",
                  is_unsigned(dtype) ? "0, 255" : "-128, 127")};
}

// Gives the correctly rounded reference at each node, and verifies it as a backend's would be.
class PerfectBackend : public Stepper {
 public:
  explicit PerfectBackend(Oracle& oracle) : oracle_(oracle) {}

  Operands forward(size_t node, const Operands& inputs) override {
    const Call call = oracle_.call(node, inputs);
    return give(*oracle_.outputs(node, call), call.wanted_outputs,
                [&](size_t i) { return output_label(spec(), node, i); });
  }

  Operands backward(size_t node, const BackwardStep& step) override {
    const Call call = oracle_.call(node, step.inputs);
    return give(*oracle_.gradients(node, call, step.output_gradients), step.wanted,
                [&](size_t i) { return "gradient of " + input_label(spec(), node, i); });
  }

  const Judgement& judgement() const { return judgement_; }

 private:
  const Case& spec() const { return oracle_.instance().spec(); }

  template <typename Label>
  Operands give(const Expectation& expected, const std::vector<bool>& wanted, const Label& label) {
    Operands got(wanted.size());
    std::vector<std::string> labels(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i]) continue;
      got[i] = share(rounded(expected[i].values()));
      labels[i] = label(i);
    }
    judgement_.merge(verify(pair_up(expected, got, labels), {.strict = spec().strict}));
    return got;
  }

  Oracle& oracle_;
  Judgement judgement_;
};

// An input of one element is a parameter, such as a bound or an exponent, and so is one that
// decides a shape. They and the indices say what a case is about, where data could be any other.
bool is_free(const Instance& instance, size_t input) {
  const TensorPtr& tensor = instance.inputs()[input];
  if (!tensor || tensor->size() < 2) return false;
  for (const Node& node : instance.nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == Wire{std::nullopt, input} && node.definition->input_at(i)->is_geometry)
        return false;
    }
  }
  return tensor->is_floating() || tensor->dtype() == DType::boolean ||
         is_data(instance.spec(), input);
}

// Values far apart reach both sides of a threshold. A few repeated ones are for tests of equality
// and of class.
enum class Probe { spread, repeated };

Tensor drawn_for(Probe probe, const TensorType& type, RandomStream& random) {
  constexpr std::array repeated{0.0, 1.0, infinity, -infinity,
                                std::numeric_limits<double>::quiet_NaN()};
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!tensor.is_floating()) {
      const bool is_bit = probe == Probe::repeated || type.dtype == DType::boolean;
      tensor.set_integer(i, is_bit ? random.integer(0, 1) : random.integer(-100, 100));
    } else if (probe == Probe::repeated) {
      tensor.set(i, repeated.at(random.integer(0, std::ssize(repeated) - 1)));
    } else {
      tensor.set(i, (i % 2 == 0 ? 1 : -1) * std::exp2(random.uniform(-4, 12)));
    }
  }
  return rounded(std::move(tensor));
}

bool has_two_numbers(const Tensor& tensor) {
  std::optional<Scalar> first;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnan(tensor[i])) continue;
    if (first && scalar_at(tensor, i) != *first) return true;
    first = scalar_at(tensor, i);
  }
  return false;
}

// No data helps ArgMax over an axis of length 1, an empty sum, or x to the power 0.
bool other_data_would_vary(Trial& trial, const Wire& wire) {
  const Instance& instance = trial.instance();
  RandomStream random(0, "probe");
  for (const Probe probe : {Probe::spread, Probe::repeated, Probe::spread, Probe::repeated}) {
    Operands inputs = instance.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_free(instance, i)) inputs[i] = share(drawn_for(probe, inputs[i]->type(), random));
    }
    Oracle oracle = trial.oracle().fresh();
    PerfectBackend backend(oracle);
    try {
      if (has_two_numbers(*run_forward(instance.nodes(), inputs, backend).at(wire))) return true;
    } catch (const InvalidCall&) {
      return true;  // The op is particular about its data, so the author is the better judge.
    }
  }
  return false;
}

bool is_given_non_finite(const Instance& instance) {
  return std::ranges::any_of(instance.inputs(), [](const TensorPtr& tensor) {
    return tensor &&
           !std::ranges::all_of(tensor->reals(), [](double x) { return std::isfinite(x); });
  });
}

std::optional<Weakness> mostly_nan(Trial& trial, const Wire& wire, const Tensor& output) {
  const int64_t nans =
      std::ranges::count_if(output.reals(), [](double x) { return std::isnan(x); });
  const bool is_given = is_given_non_finite(trial.instance());
  const double most = is_given ? most_nan_share_if_given : most_nan_share;
  if (static_cast<double>(nans) <= most * static_cast<double>(output.size())) return std::nullopt;
  if (is_given && !other_data_would_vary(trial, wire)) return std::nullopt;
  return Weakness{
      Weakness::Kind::mostly_nan, trial.spec().place,
      fmt::format("{} is NaN in {} of {} elements; {}", final_label(trial.spec(), wire), nans,
                  output.size(),
                  is_given ? "give fewer NaNs and infinities, so that some results are spared"
                           : R"(keep the inputs within the op's domain, as with )"
                             R"("random": {"uniform": [0.1, 0.9]})")};
}

std::optional<Weakness> constant(Trial& trial, const Wire& wire, const Tensor& output) {
  if (output.size() < fewest_for_constant) return std::nullopt;
  const Scalar first = scalar_at(output, 0);
  for (int64_t i = 1; i < output.size(); ++i) {
    if (scalar_at(output, i) != first) return std::nullopt;
  }
  if (!other_data_would_vary(trial, wire)) return std::nullopt;
  return Weakness{Weakness::Kind::constant, trial.spec().place,
                  fmt::format(R"({} is constant: every element is {}; give inputs that vary )"
                              R"(across the op's range, as with "random": {{"uniform": [-4, 4]}})",
                              final_label(trial.spec(), wire), to_string(first, first))};
}

std::optional<Weakness> unless_conclusive(const Judgement& judgement, const Place& place,
                                          const char* advice) {
  if (judgement.verdict() != Verdict::inconclusive) return std::nullopt;
  return Weakness{Weakness::Kind::inconclusive, place,
                  fmt::format("it will be inconclusive: {}; {}", judgement.message(), advice)};
}

std::optional<Weakness> too_little_checked(Trial& trial, const Pass& perfect) {
  const Instance& instance = trial.instance();
  const Case& spec = trial.spec();
  if (!instance.tolerance().is_derived()) {
    Judgement judgement = trial.verify_by_rule(perfect, false);
    judgement.merge(trial.verify_by_rule(perfect, true));
    return unless_conclusive(judgement, spec.tolerance_place,
                             R"(choose data for which the op is defined, and a tolerance well )"
                             R"(below the results' size, or leave "tolerance" out)");
  }
  PerfectBackend backend(trial.oracle());
  const WireValues values = run_forward(instance.nodes(), instance.inputs(), backend);
  if (spec.has_gradients()) {
    run_backward(instance.nodes(), values, trial.incoming_gradients(), instance.wanted_gradients(),
                 backend);
  }
  if (trial.is_random())
    return unless_conclusive(backend.judgement(), spec.place, "draw more elements");
  return unless_conclusive(backend.judgement(), spec.place,
                           "choose data for which the op is defined, and on which its steps "
                           "neither cancel nor overflow");
}

int64_t element_total(const WireValues& values) {
  int64_t total = 0;
  const auto add = [&](const Operands& tensors) {
    for (const TensorPtr& tensor : tensors) total += tensor ? tensor->size() : 0;
  };
  add(values.inputs);
  std::ranges::for_each(values.outputs, add);
  return total;
}

bool is_quick(Trial& trial) {
  if (element_total({trial.instance().inputs()}) > most_elements) return false;
  // A graph has been computed by now, to check it.
  const Handover handover = trial.spec().is_graph ? Handover::rounded : Handover::types_only;
  const Pass pass = reference_pass(trial.oracle(), handover, &trial.incoming_gradients());
  return element_total(pass.values) <= most_elements;
}

}  // namespace

std::vector<Weakness> weaknesses_of(Trial& trial) {
  const Case& spec = trial.spec();
  std::vector<Weakness> found;
  const auto note = [&](std::optional<Weakness> weakness) {
    if (weakness) found.push_back(std::move(*weakness));
  };
  if (!trial.has_values()) return found;
  const bool is_meant = std::ranges::count(spec.tags, degenerate_tag) > 0;
  for (size_t i = 0; !is_meant && i < spec.inputs.size(); ++i)
    note(few_integers(trial.instance(), i));
  if (spec.has_vendor_op() || !is_quick(trial)) return found;

  const Pass perfect =
      reference_pass(trial.oracle(), Handover::rounded, &trial.incoming_gradients());
  for (const Wire& wire : trial.instance().final_outputs(perfect.values)) {
    if (is_meant) break;
    note(mostly_nan(trial, wire, *perfect.values.at(wire)));
    note(constant(trial, wire, *perfect.values.at(wire)));
  }
  note(too_little_checked(trial, perfect));
  return found;
}

}  // namespace opconform
