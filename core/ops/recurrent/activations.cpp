#include "core/ops/recurrent/activations.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/ops/draw.hpp"
#include "core/ops/elementwise/sigmoids.hpp"

namespace opconform::recurrent {

struct ActivationRow {
  using Formula = Bounded (*)(const Bounded& x, const Activation& a);

  std::string_view name;
  Formula value = nullptr;
  Formula slope = nullptr;
  /// The defaults of the alpha and the beta that it takes. NaN: there is none.
  std::optional<float> alpha;
  std::optional<float> beta;
};

namespace {

using elementwise::sigmoid_gate;
using elementwise::sigmoid_slope;
using elementwise::tanh_of;
using X = const Bounded&;
using A = const Activation&;

constexpr float no_default = std::numeric_limits<float>::quiet_NaN();

Bounded exactly(double value, X like) { return {value, 0, like.arithmetic}; }

// A comparison with NaN gives either operand.
Bounded selected_by(X x, X y) { return waive_if(std::isnan(x.value), y, Waiver::non_finite); }

Bounded slope_of_sigmoid(X x, A /*a*/) {
  const Bounded y = stored(sigmoid_gate(x));
  return lenient(Leniency::gradient_from_output, sigmoid_slope(x), y * (1 - y));
}

Bounded slope_of_tanh(X x) {
  const Bounded y = stored(tanh_of(x));
  return lenient(Leniency::gradient_from_output, 4 * sigmoid_slope(2 * x), 1 - y * y);
}

Bounded slope_of_hard_sigmoid(X x, A a) {
  const Bounded line = a.alpha * x + a.beta;
  const Bounded slope = line.value > 0 && line.value < 1 ? a.alpha : exactly(0, x);
  const bool is_at_kink = std::min(std::abs(line.value), std::abs(line.value - 1)) <= line.error;
  return selected_by(line, is_at_kink ? widened(slope, std::abs(a.alpha.value)) : slope);
}

Bounded elu(X x, A a) {
  if (x.value >= 0) return x;
  const Bounded stable = elementary(std::expm1, x, {8, 0, Function::exp});
  return a.alpha * lenient(Leniency::exp_minus_one, stable, exp(x) - 1);
}

Bounded softsign_part(X x, X numerator) {
  return waive_if(std::isinf(x.value), numerator / (1 + abs(x)), Waiver::non_finite);
}

const std::array<ActivationRow, 11> activation_rows{{
    {"Sigmoid", [](X x, A) { return sigmoid_gate(x); }, slope_of_sigmoid},
    {"Tanh", [](X x, A) { return tanh_of(x); }, [](X x, A) { return slope_of_tanh(x); }},
    {"Relu", [](X x, A) { return selected_by(x, max(x, 0)); },
     [](X x, A) { return selected_by(x, exactly(x.value > 0 ? 1 : 0, x)); }},
    {"Affine", [](X x, A a) { return a.alpha * x + a.beta; }, [](X, A a) { return a.alpha; },
     no_default, no_default},
    {"LeakyRelu", [](X x, A a) { return x.value < 0 ? a.alpha * x : x; },
     [](X x, A a) { return selected_by(x, x.value > 0 ? exactly(1, x) : a.alpha); }, 0.01F},
    {"ThresholdedRelu",
     [](X x, A a) { return selected_by(x, x.value > a.alpha.value ? x : exactly(0, x)); },
     [](X x, A a) { return selected_by(x, exactly(x.value > a.alpha.value ? 1 : 0, x)); }, 1.0F},
    {"ScaledTanh", [](X x, A a) { return a.alpha * tanh_of(a.beta * x); },
     [](X x, A a) { return a.alpha * a.beta * slope_of_tanh(a.beta * x); }, no_default, no_default},
    {"HardSigmoid", [](X x, A a) { return selected_by(x, min(max(a.alpha * x + a.beta, 0), 1)); },
     slope_of_hard_sigmoid, 0.2F, 0.5F},
    {"Elu", elu,
     [](X x, A a) { return selected_by(x, x.value > 0 ? exactly(1, x) : a.alpha * exp(x)); }, 1.0F},
    {"Softsign", [](X x, A) { return softsign_part(x, x); },
     [](X x, A) { return flushable(softsign_part(x, softsign_part(x, 1))); }},
    {"Softplus", [](X x, A) { return elementwise::softplus_of(x); },
     [](X x, A) { return sigmoid_gate(x); }},
}};

std::vector<std::string> split_names(std::string text) {
  std::erase(text, ' ');
  std::istringstream stream(text + ",");
  std::vector<std::string> names;
  for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
  return names;
}

const ActivationRow* find_activation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* found = std::ranges::find_if(activation_rows, [&](const ActivationRow& row) {
    return std::ranges::equal(row.name, name, {}, lower, lower);
  });
  return found == activation_rows.end() ? nullptr : found;
}

// The alphas or the betas, which only the functions that take one use up.
class Parameters {
 public:
  Parameters(const Call& call, const char* name)
      : call_(call), given_(call.has(name) ? call.reals(name) : std::vector<float>{}) {}

  Bounded next(std::optional<float> usual) {
    if (!usual) return 0;
    return call_.read(used_ < given_.size() ? given_[used_++] : *usual);
  }

 private:
  const Call& call_;
  std::vector<float> given_;
  size_t used_ = 0;
};

Bounded clipped(X x, double clip) {
  if (clip == infinity) return x;
  const Bounded bound = operand(*x.arithmetic, clip);
  return selected_by(x, min(max(x, -bound), bound));
}

}  // namespace

Noisy Activation::value(const Noisy& x) const {
  return x.mapped([&](X at) {
    const Bounded inside = clipped(at, clip);
    return waive(row->value(inside, *this), inside.waiver());
  });
}

Noisy Activation::slope(const Noisy& x) const {
  return x.mapped([&](X at) {
    return selected_by(at, std::abs(at.value) > clip ? exactly(0, at) : row->slope(at, *this));
  });
}

std::vector<Activation> activations_of(const Call& call, std::string_view usual,
                                       int64_t directions) {
  const std::vector<std::string_view> each(directions, usual);
  const std::string names =
      call.has("activations") ? call.text("activations") : fmt::format("{}", fmt::join(each, ","));
  Parameters alphas(call, "activation_alpha");
  Parameters betas(call, "activation_beta");
  std::vector<Activation> all;
  for (const std::string& name : split_names(names)) {
    const ActivationRow* row = find_activation(name);
    all.push_back({row, alphas.next(row->alpha), betas.next(row->beta),
                   call.has("clip") ? call.real("clip") : infinity});
  }
  return all;
}

Violation check_activations(const Call& call) {
  if (!call.has("activations")) return std::nullopt;
  for (const std::string& name : split_names(call.text("activations"))) {
    if (find_activation(name) == nullptr) return fmt::format("there is no function \"{}\"", name);
  }
  for (const Activation& each : activations_of(call, "", 1)) {
    if (!std::isfinite(each.alpha.value) || !std::isfinite(each.beta.value))
      return fmt::format("{} lacks a finite alpha or beta", each.row->name);
  }
  return std::nullopt;
}

int64_t activation_count(const Call& call) {
  return std::ssize(split_names(call.text("activations")));
}

void draw_activations(Draw& draw, int64_t count) {
  std::vector<std::string_view> names;
  std::vector<float> alphas;
  std::vector<float> betas;
  bool has_defaults = true;
  for (int64_t k = 0; k < count; ++k) {
    const ActivationRow& row = activation_rows.at(draw.integer(0, std::ssize(activation_rows) - 1));
    names.push_back(row.name);
    if (row.alpha) alphas.push_back(draw.real(0.1, 0.6));
    if (row.beta) betas.push_back(draw.real(0.3, 0.7));
    has_defaults = has_defaults && !std::isnan(row.alpha.value_or(0));
  }
  draw.attribute("activations", fmt::format("{}", fmt::join(names, ",")));
  if (has_defaults && draw.chance(0.3)) return;
  if (!alphas.empty()) draw.attribute("activation_alpha", alphas);
  if (!betas.empty()) draw.attribute("activation_beta", betas);
}

}  // namespace opconform::recurrent
