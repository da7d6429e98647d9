// EyeLike: a diagonal of ones.
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

void eye_forward(const Call& call, Expectation& y) {
  const int64_t columns = call.input(0).dim(1);
  const int64_t diagonal = call.integer("k");
  for (int64_t i = 0; i < y[0].size(); ++i) {
    if (i % columns - i / columns != diagonal) continue;
    y[0].values().is_floating() ? y[0].set_exact(i, 1) : y[0].set_integer(i, 1);
  }
}

void draw_eye(Draw& draw) {
  using enum DType;
  if (draw.chance(0.7)) draw.attribute("k", draw.integer(-5, 5));
  if (draw.chance(0.4))
    draw.attribute("dtype", draw.pick({float32, float16, int64, uint8, boolean}));
  draw.input(draw.shape(2, 2));
}

}  // namespace

void add_eye_like_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "EyeLike",
      .family = "Movement",
      .summary = "A matrix of the input's shape, with 1 at each [i, i + k] and 0 elsewhere.",
      .conventions =
          "The input's values have no effect. A diagonal outside the matrix gives zeros.",
      .allowance = "None.",
      .inputs = {input("input", types::any)},
      .outputs = {{"output"}},
      .attributes = {derived_attribute(
                         "dtype", AttributeKind::dtype, "the input's",
                         [](const Call& call) -> AttributeValue { return call.input(0).dtype(); }),
                     attribute("k", 0)},
      .constraints = {rank_is(0, "input", 2)},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.dtype("dtype"), call.input(0).shape()}};
          },
      .forward = eye_forward,
      .draw = draw_eye,
  });
}

}  // namespace opconform::movement
