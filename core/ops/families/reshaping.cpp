// Ops that keep the order of the elements, or read only the shape.
#include <algorithm>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families/families.hpp"
#include "core/ops/families/moving.hpp"

namespace opconform {
namespace {

// ---- ConvertLayout

Layout target_layout(const Call& call) {
  return *std::find_if(all_layouts.begin(), all_layouts.end(),
                       [&](Layout layout) { return name_of(layout) == call.text("to"); });
}

Op convert_layout() {
  AttributeSpec to = required_attribute("to", AttributeKind::text);
  for (const Layout layout : all_layouts) to.choices.emplace_back(name_of(layout));
  Op op{
      .name = "ConvertLayout",
      .summary = "The same logical tensor, with its LoD, in another layout.",
      .conventions = "The filler lanes of a packed output must be zero.",
      .inputs = {input("x", types::any).differentiable()},
      .outputs = {{"y"}},
      .attributes = {to},
      .constraints = {{"to", "x has rank 2 or more, unless to is nchw",
                       [](const Call& call) {
                         const Shape& shape = call.input(0).shape();
                         return unless(fits_layout(shape, target_layout(call)), "its shape is {}",
                                       to_string(shape));
                       }}},
      .infer =
          [](const Call& call) {
            TensorType type = call.input(0).type();
            type.layout = target_layout(call);
            return std::vector{type};
          },
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape(2));
            draw.flags_and_choices();
          },
      .converts_layout = true,
  };
  return moving_op(std::move(op), same_order);
}

// ---- Shape

Shape selected_dims(const Call& call) {
  const Tensor& x = call.input(0);
  const auto bound = [&](const char* name) {
    return std::clamp<int64_t>(from_end(call.integer(name), x.rank()), 0, x.rank());
  };
  return slice(x.shape(), bound("start"), std::max(bound("start"), bound("end")));
}

Op shape() {
  return {
      .name = "Shape",
      .family = "Movement",
      .summary = "The dimensions of data from axis start up to axis end, as int64.",
      .conventions = "A negative start or end counts from the back, and both are then clamped.",
      .allowance = "None.",
      .inputs = {input("data", types::any)},
      .outputs = {{"shape"}},
      .attributes = {attribute("start", 0),
                     derived_attribute(
                         "end", AttributeKind::integer, "the rank",
                         [](const Call& call) -> AttributeValue { return call.input(0).rank(); })},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{DType::int64, {std::ssize(selected_dims(call))}}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            const Shape dims = selected_dims(call);
            for (int64_t i = 0; i < y[0].size(); ++i) y[0].set_integer(i, dims[i]);
          },
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape());
            if (draw.chance(0.5)) draw.attribute("start", draw.integer(-5, 5));
            if (draw.chance(0.5)) draw.attribute("end", draw.integer(-5, 5));
          },
  };
}

}  // namespace

void add_reshaping_ops(std::vector<Op>& ops) {
  ops.push_back(convert_layout());
  ops.push_back(shape());
}

}  // namespace opconform
