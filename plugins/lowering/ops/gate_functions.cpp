#include "plugins/lowering/ops/gate_functions.hpp"

#include <cctype>

#include <opconform/sdk/errors.hpp>

#include "plugins/lowering/ops/activation.hpp"

namespace opconform::lowering {
namespace {

/// Hands out the entries of a list attribute, and then defaults.
class Supply {
 public:
  Supply(const sdk::CallView& call, std::string_view name)
      : values_(call.has(name) ? call.reals(name) : std::vector<float>()) {}

  float next(float fallback = 0) { return taken_ < values_.size() ? values_[taken_++] : fallback; }

 private:
  std::vector<float> values_;
  size_t taken_ = 0;
};

GateFunction gate_function(const std::string& name, Supply& alphas, Supply& betas) {
  using In = const Expr&;
  if (name == "sigmoid") return {sigmoid, sigmoid_slope};
  if (name == "tanh") return {[](In x) { return tanh(x); }, tanh_slope};
  if (name == "softplus") return {softplus, sigmoid};
  if (name == "softsign") {
    return {[](In x) { return x / (1 + abs(x)); },
            [](In x) { return 1 / (1 + abs(x)) / (1 + abs(x)); }};
  }
  if (name == "relu" || name == "thresholdedrelu") {
    const float edge = name == "relu" ? 0 : alphas.next(1);
    return {[=](In x) { return where(x > edge, x, 0); }, [=](In x) { return x > edge; }};
  }
  if (name == "leakyrelu") {
    const float a = alphas.next(0.01F);
    return {[=](In x) { return where(x < 0, x * a, x); }, [=](In x) { return where(x > 0, 1, a); }};
  }
  if (name == "elu") {
    const float a = alphas.next(1);
    return {[=](In x) { return exponential_unit(x, a); },
            [=](In x) { return exponential_unit_slope(x, a); }};
  }
  const double a = alphas.next(0.2F);
  const double b = betas.next(0.5F);
  if (name == "affine") return {[=](In x) { return a * x + b; }, [=](In) { return Expr(a); }};
  if (name == "scaledtanh") {
    return {[=](In x) { return a * tanh(b * x); }, [=](In x) { return a * b * tanh_slope(b * x); }};
  }
  if (name != "hardsigmoid") throw sdk::Unsupported("unknown activation " + name);
  return {[=](In x) { return clamp(a * x + b, 0, 1); },
          [=](In x) { return where((a * x + b > 0) & (a * x + b < 1), a, 0); }};
}

}  // namespace

std::vector<GateFunction> gate_functions(const sdk::CallView& call, const std::string& usual) {
  Supply alphas(call, "activation_alpha");
  Supply betas(call, "activation_beta");
  const std::string list = call.has("activations") ? std::string(call.text("activations")) : usual;
  std::vector<GateFunction> functions;
  std::string name;
  for (const unsigned char letter : list + ",") {
    if (letter == ',') {
      functions.push_back(gate_function(name, alphas, betas));
      name.clear();
    } else if (letter != ' ') {
      name += static_cast<char>(std::tolower(letter));
    }
  }
  return functions;
}

}  // namespace opconform::lowering
