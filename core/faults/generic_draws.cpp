// Faults in how random results are drawn. They keep to values that can be drawn where they can, so
// that it takes a test of the whole sample to show them.
#include <algorithm>
#include <cmath>
#include <functional>

#include "core/faults/generic.hpp"
#include "core/faults/tools.hpp"

namespace opconform::faults {
namespace {

bool is_noise(const Op& op) { return op.name.starts_with("Random"); }
bool has_ratio(const Op& op) { return op.name == "Bernoulli" || op.name == "Dropout"; }
bool draws_at_all(const Op& op) { return op.is_random != nullptr; }
bool has_scale(const Op& op) { return is_noise(op) || op.name == "Multinomial"; }

Corruption with_parameters(const KernelRun& run, double shift, double factor) {
  Attributes attributes = run.call.attributes;
  const auto set = [&](const char* name, double value) {
    attributes[name] = static_cast<float>(value);
  };
  if (run.call.has("scale")) {
    set("mean", run.call.real("mean") + shift * run.call.real("scale"));
    set("scale", factor * run.call.real("scale"));
  } else {
    const double width = run.call.real("high") - run.call.real("low");
    set("low", run.call.real("low") + shift * width);
    set("high", run.call.real("low") + std::min(shift + factor, 1.0) * width);
  }
  return misread(run, attributes, run.call.inputs);
}

// The kernel sees `read` of each probability, logit or ratio.
Corruption with_odds(const KernelRun& run, const std::function<double(double)>& read) {
  const size_t position = run.call.op->name == "Dropout" ? 1 : 0;
  Tensor odds = run.call.has_input(position) ? run.input(position)
                                             : Tensor({DType::float32, {}}, std::vector{0.5});
  for (int64_t i = 0; i < odds.size(); ++i) odds.set(i, read(odds[i]));
  Operands inputs = run.call.inputs;
  inputs[position] = share(std::move(odds));
  return misread(run, run.call.attributes, inputs);
}

Corruption wrong_scale(const KernelRun& run) {
  if (is_noise(*run.call.op)) return with_parameters(run, 0, 0.875);
  return with_odds(run, [](double logit) { return 0.75 * logit; });
}

Corruption wrong_mean(const KernelRun& run) {
  if (is_noise(*run.call.op)) return with_parameters(run, 0.125, 1);
  return with_odds(run, [](double p) { return p + p * (1 - p) / 4; });
}

Corruption inverted_ratio(const KernelRun& run) {
  return with_odds(run, [](double p) { return p == 0 || p == 1 ? p : 1 - p; });
}

// Dropout's outputs stay true to each other, so that the fault lies in the mask alone.
Corruption with_period(const KernelRun& run, int64_t period) {
  const bool is_dropout = run.call.op->name == "Dropout";
  const int64_t row = run.call.op->name == "Multinomial" ? run.right[0]->dim(1) : max_elements;
  Corruption repeated = with_each_result(
      run, [](const Tensor&) { return true; },
      [&](Tensor& y) {
        for (int64_t i = 0; i < y.size(); ++i) {
          if (i % row >= period) y.copy(i, y, i - period);
        }
      });
  if (!is_dropout) return repeated;
  Call followed = run.call;
  followed.given_outputs = std::move(repeated.results);
  return {evaluate(followed)};
}

GenericKind drawing_kind(std::string name, std::string summary, bool (*has_it)(const Op&),
                         Corruption (*corrupt)(const KernelRun&)) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .corrupt =
              [=](const KernelRun& run, const std::string& /*subject*/) {
                const bool strikes =
                    !run.is_backward() && has_it(*run.call.op) && run.call.is_random();
                return strikes ? corrupt(run) : Corruption{};
              },
          .subjects = [=](const Op& op,
                          bool backward) { return GenericKind::Subjects(has_it(op) && !backward); },
          .is_certain = true};
}

}  // namespace

std::vector<GenericKind> kinds_in_draws() {
  return {
      drawing_kind("wrong-scale",
                   "draws spread an eighth too little, or logits count a quarter less", has_scale,
                   wrong_scale),
      drawing_kind(
          "wrong-mean", "draws lie an eighth of their scale too high, or a probability up to 1/16",
          [](const Op& op) { return is_noise(op) || has_ratio(op); }, wrong_mean),
      drawing_kind("inverted-ratio", "a probability p is read as 1 - p", has_ratio, inverted_ratio),
      drawing_kind("constant-draw", "every draw is the first one", draws_at_all,
                   [](const KernelRun& run) { return with_period(run, 1); }),
      drawing_kind("repeated-block", "the draws start again after 3000 elements", draws_at_all,
                   [](const KernelRun& run) { return with_period(run, 3000); })};
}

}  // namespace opconform::faults
