#include "core/ops/stochastic/drawing.hpp"

#include <algorithm>
#include <bit>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"

namespace opconform::stochastic {

RandomStream stream_of(const Call& call) {
  uint64_t seed = 0;
  if (call.has("seed")) {
    const bool is_whole = call.op->find_attribute("seed")->kind == AttributeKind::integer;
    seed = is_whole ? call.integer("seed") : std::bit_cast<uint64_t>(call.real("seed"));
  }
  return {seed, call.op->name + to_string(call.output_types[0].shape)};
}

// Libraries make a bfloat16 uniform number from 8 random bits. The floor costs a sample of any
// practical size no power, and spares generators with a small state.
double resolution_in(const Call& call, DType dtype) {
  return std::max(format_of(dtype).unit_roundoff(), 0x1p-16) + 4 * call.arithmetic.u();
}

std::optional<Quantiles> coin_quantiles(double probability, double x) {
  if (x == 0 && probability < 1) return Quantiles{0, 1 - probability};
  if (x == 1 && probability > 0) return Quantiles{1 - probability, 1};
  return std::nullopt;
}

DType result_dtype(const Call& call) {
  return call.has("dtype") ? call.dtype("dtype") : call.input(0).dtype();
}

Constraint result_dtype_in(TypeSet allowed) {
  return {"dtype", "the result is " + to_string(allowed), [=](const Call& call) {
            return unless(allowed.has(result_dtype(call)), "it is {}", name_of(result_dtype(call)));
          }};
}

Shape draw_sample_shape(Draw& draw) {
  constexpr int64_t least_elements = 7000;
  Shape shape = draw.shape(0, 5, 1);
  const auto axis = shape.begin() + draw.integer(0, std::ssize(shape));
  shape.insert(axis, least_elements / element_count(shape) + draw.integer(1, 4));
  return shape;
}

void draw_seed(Draw& draw) {
  if (draw.chance(0.5)) draw.attribute("seed", draw.real(0, 1000));
}

Op random_op(Op op) {
  op.family = "Random";
  op.allowance = "It is judged by its distribution. " + op.allowance;
  op.attributes.push_back(optional_attribute("seed", AttributeKind::real));
  op.is_random = [](const Call& /*call*/) { return true; };
  return op;
}

}  // namespace opconform::stochastic
