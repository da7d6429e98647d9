// Ops on the bits of integers.
#include <functional>

#include "core/ops/constraints.hpp"
#include "core/ops/elementwise/elements.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

using BitFormula = std::function<uint64_t(uint64_t, uint64_t)>;

void combine_bits(const Call& call, const BitFormula& formula, Expected& y) {
  const Broadcast a(call, 0);
  const Broadcast b(call, 1);
  for (int64_t i = 0; i < y.size(); ++i)
    y.set_integer(i, static_cast<int64_t>(formula(a.integer(i), b.integer(i))));
}

Op bitwise(const std::string& name, const std::string& summary, const BitFormula& formula) {
  return {
      .name = name,
      .family = "Broadcasting",
      .summary = summary,
      .allowance = "Exact.",
      .inputs = {input("A", types::integer), input("B", types::integer).like(0)},
      .outputs = {{"C"}},
      .constraints = {inputs_broadcast()},
      .infer = like_first_input,
      .forward = [formula](const Call& call, Expectation& y) { combine_bits(call, formula, y[0]); },
      .draw = [](Draw& draw) { draw_broadcast(draw, 2); },
  };
}

Op bitwise_not() {
  return {
      .name = "BitwiseNot",
      .family = "Unary",
      .summary = "Each bit inverted.",
      .allowance = "Exact.",
      .inputs = {input("X", types::integer)},
      .outputs = {{"Y"}},
      .infer = like_first_input,
      .forward =
          [](const Call& call, Expectation& y) {
            for (int64_t i = 0; i < y[0].size(); ++i)
              y[0].set_integer(i, ~call.input(0).integer(i));
          },
      .draw = [](Draw& draw) { draw_operand(draw, draw.shape()); },
  };
}

void shift_forward(const Call& call, Expectation& y) {
  const DType dtype = call.input(0).dtype();
  const bool to_left = call.text("direction") == "LEFT";
  const auto shifted = [&](uint64_t x, uint64_t count) -> uint64_t {
    const bool fills_with_ones = !to_left && !is_unsigned(dtype) && static_cast<int64_t>(x) < 0;
    if (count >= static_cast<uint64_t>(bits_of(dtype))) return fills_with_ones ? UINT64_MAX : 0;
    if (to_left) return x << count;
    return fills_with_ones ? static_cast<int64_t>(x) >> count : x >> count;
  };
  combine_bits(call, shifted, y[0]);
}

void draw_shift(Draw& draw) {
  draw.flags_and_choices();
  const auto width = static_cast<double>(bits_of(draw.next_dtype()));
  const Shape full = draw.shape();
  draw_operand(draw, draw.broadcast_from(full));
  draw.input(draw.broadcast_from(full),
             draw.chance(0.2) ? Range{-2, width + 2} : Range{0, width - 1});
}

Op bit_shift() {
  AttributeSpec direction = required_attribute("direction", AttributeKind::text);
  direction.choices = {"LEFT", "RIGHT"};
  return {
      .name = "BitShift",
      .family = "Broadcasting",
      .summary = "X shifted by Y bits. A right shift of a signed type copies the sign bit.",
      .conventions =
          "A count that is negative, or not below the type's width, shifts every bit out: that "
          "gives -1 for a negative X going right, and else 0.",
      .allowance = "Exact.",
      .inputs = {input("X", types::integer), input("Y", types::integer).like(0)},
      .outputs = {{"Z"}},
      .attributes = {direction},
      .constraints = {inputs_broadcast()},
      .infer = like_first_input,
      .forward = shift_forward,
      .draw = draw_shift,
  };
}

}  // namespace

void add_bitwise_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(),
             {bitwise("BitwiseAnd", "The bits that are set in both A and B.", std::bit_and()),
              bitwise("BitwiseOr", "The bits that are set in A or B.", std::bit_or()),
              bitwise("BitwiseXor", "The bits in which A and B differ.", std::bit_xor()),
              bitwise_not(), bit_shift()});
}

}  // namespace opconform::elementwise
