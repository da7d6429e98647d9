// An activation of one input, times a second input.
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/inner_call.hpp"
#include "core/ops/elementwise/elements.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

void gated_unit_backward(const Call& call, const Call& gate, const Tensor& dy, Expectation& dx) {
  const std::vector<Bounded> values = inner_results(call, gate);
  const std::vector<Bounded> slopes = inner_slopes(call, gate);
  for (int64_t i = 0; i < dy.size(); ++i) {
    const Bounded incoming = call.read(dy[i]);
    const Bounded d_gate = incoming * call.read(call.input(1)[i]);
    // Automatic differentiation adds two multiples of it, which may have opposite signs.
    dx[0].set(i, waive_if(std::isinf(d_gate.value), d_gate * slopes[i], Waiver::non_finite));
    dx[1].set(i, incoming * values[i]);
  }
}

Op gated_unit(const std::string& name, const std::string& activation, AttributeSpec option,
              Leniency leniency) {
  const auto gate = [activation](const Call& call) {
    return inner_call(call, activation, call.attributes, {call.inputs[0]});
  };
  return {
      .name = name,
      .family = "Activation",
      .summary = activation + "(A) · B.",
      .conventions = "As for " + activation + ". A's gradient is not judged if dy · B is infinite.",
      .allowance = "That of " + activation + " or of its slope, and the products.",
      .leniencies = {leniency},
      .inputs = {input("A", types::floating).differentiable(),
                 input("B", types::floating).like(0).differentiable()},
      .outputs = {{"Y"}},
      .attributes = {std::move(option)},
      .constraints = {has_exact_shape(1, "B", "of the shape of A",
                                      [](const Call& call) { return call.input(0).shape(); })},
      .infer = like_first_input,
      .forward =
          [gate](const Call& call, Expectation& y) {
            const std::vector<Bounded> values = inner_results(call, gate(call));
            for (int64_t i = 0; i < y[0].size(); ++i)
              y[0].set(i, values[i] * call.read(call.input(1)[i]));
          },
      .backward = [gate](const Call& call, const Operands& dy,
                         Expectation& dx) { gated_unit_backward(call, gate(call), *dy[0], dx); },
      .draw =
          [has_alpha = activation == "Swish"](Draw& draw) {
            if (has_alpha && draw.chance(0.6)) draw.attribute("alpha", draw.real(0.2, 2.5));
            draw.flags_and_choices();
            const Shape shape = draw.shape();
            draw.input(shape, {-4, 4});
            draw.input(shape);
          },
  };
}

}  // namespace

void add_gated_unit_ops(std::vector<Op>& ops) {
  ops.push_back(gated_unit("SwiGLU", "Swish", attribute("alpha", 1.0F), Leniency::sigmoid_tail));
  ops.push_back(gated_unit("GeGLU", "Gelu", choice_attribute("approximate", {"none", "tanh"}),
                           Leniency::gelu_tail));
}

}  // namespace opconform::elementwise
