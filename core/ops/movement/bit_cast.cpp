// BitCast: the same bits under another dtype.
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

Violation check_same_width(const Call& call) {
  const DType from = call.input(0).dtype();
  const DType to = call.dtype("to");
  return unless(bits_of(from) == bits_of(to), "{} has {} bits, and {} has {}", name_of(from),
                bits_of(from), name_of(to), bits_of(to));
}

void bit_cast_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  Tensor result(y[0].values().type());
  const uint64_t mask = UINT64_MAX >> (64 - bits_of(x.dtype()));
  for (int64_t i = 0; i < x.size(); ++i) {
    const uint64_t bits = x.is_floating() ? row_of(x.dtype()).encoding.encode(x[i])
                                          : static_cast<uint64_t>(x.integer(i)) & mask;
    if (result.is_floating()) {
      result.set(i, row_of(result.dtype()).encoding.decode(bits));
    } else {
      result.set_integer(i, static_cast<int64_t>(bits));
    }
    y[0].copy(i, result, i);
    if (result.dtype() == DType::boolean && bits > 1) y[0].waive(i, Waiver::undefined);
  }
  y[0].specify_sign_of_zero();
}

// Without float64, which in a drawn call stands for the run's precision.
void draw_bit_cast(Draw& draw) {
  using enum DType;
  const int width = draw.pick({4, 8, 8, 16, 16, 32, 32, 64});
  const auto draw_dtype = [&] {
    if (width == 4) return draw.pick({int4, uint4, float4_e2m1fn});
    if (width == 8) return draw.dtype(types::float8 | TypeSet{int8, uint8});
    if (width == 16) return draw.pick({float16, bfloat16, int16, uint16});
    return width == 32 ? draw.pick({float32, float32, int32, uint32}) : draw.pick({int64, uint64});
  };
  Tensor x({draw_dtype(), draw.shape()});
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.is_floating()) {
      x.set(i, draw.real(-9, 9));
    } else {
      x.set_integer(i, draw.integer(INT64_MIN, INT64_MAX));
    }
  }
  draw.attribute("to", draw_dtype());
  draw.input_tensor(share(rounded(std::move(x))));
}

}  // namespace

void add_bit_cast_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "BitCast",
      .family = "Movement",
      .summary = "The bits of each element, read as the dtype to. The input does not follow the "
                 "run's precision, and is float32 unless the case says otherwise.",
      .conventions =
          "Bits that make a NaN may give any NaN. A bool from a byte above 1 is not judged.",
      .allowance = "None: bits are copied.",
      .inputs = {input("input", types::any_or_small).assume(DType::float32)},
      .outputs = {{"output"}},
      .attributes = {with_small_types(required_attribute("to", AttributeKind::dtype))},
      .constraints = {{"to", "to is as wide as the input's dtype", check_same_width}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.dtype("to"), call.input(0).shape()}};
          },
      .forward = bit_cast_forward,
      .draw = draw_bit_cast,
  });
}

}  // namespace opconform::movement
