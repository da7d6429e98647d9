// ONNX Runtime's product with weights of 2, 4 or 8 bits.
#include <bit>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/weight_product.hpp"

namespace opconform::quantised {
namespace {

enum NBitsInput : size_t {
  nbits_codes = 1,
  nbits_scales,
  nbits_zero_points,
  nbits_groups,
  nbits_bias
};

struct NBits {
  NBits(int64_t k, int64_t n, int64_t width, int64_t block_size)
      : depth(k), columns(n), bits(width), block(block_size), blocks((k + block - 1) / block) {}
  explicit NBits(const Call& call)
      : NBits(call.integer("K"), call.integer("N"), call.integer("bits"),
              call.integer("block_size")) {}

  int64_t block_bytes() const { return block * bits / 8; }
  /// Those of each column start on a new byte.
  int64_t zero_point_bytes() const { return (blocks * bits + 7) / 8; }
  /// Number i of those from byte `start` on. The first is in the lowest bits.
  double code(const Tensor& bytes, int64_t start, int64_t i) const {
    return static_cast<double>(bytes.integer(start + i * bits / 8) >> (i * bits % 8) &
                               ((1 << bits) - 1));
  }

  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block;
  int64_t blocks;
};

double zero_point_of(const Call& call, const NBits& form, int64_t column, int64_t block) {
  if (!call.has_input(nbits_zero_points)) return 1 << (form.bits - 1);
  const Tensor& zeros = call.input(nbits_zero_points);
  if (zeros.is_floating()) return zeros[column * form.blocks + block];
  return form.code(zeros, column * form.zero_point_bytes(), block);
}

std::vector<Weight> column_weights(const Call& call, const NBits& form, int64_t column) {
  std::vector<Weight> weights(form.depth);
  for (int64_t k = 0; k < form.depth; ++k) {
    const int64_t block =
        call.has_input(nbits_groups) ? call.input(nbits_groups).integer(k) : k / form.block;
    const double scale = call.input(nbits_scales)[column * form.blocks + block];
    const double zero = zero_point_of(call, form, column, block);
    const double code =
        form.code(call.input(nbits_codes), column * form.blocks * form.block_bytes(), k);
    weights[k] = {(code - zero) * scale, zero * scale};
  }
  return weights;
}

Downcast downcast_of(const Call& call) {
  const int64_t level = call.integer("accuracy_level");
  if (level == 4) return {.int8_block = call.integer("block_size")};
  if (level < 2) return {};
  return {level == 2 ? fp16_format : bf16_format};
}

void matmul_nbits_forward(const Call& call, Expectation& y) {
  const NBits form(call);
  const Activations activations(call, call.input(0), downcast_of(call));
  for (int64_t column = 0; column < form.columns; ++column) {
    const WeightRow weights(call.arithmetic, column_weights(call, form, column));
    std::optional<double> bias;
    if (call.has_input(nbits_bias)) bias = call.input(nbits_bias)[column];
    for (int64_t row = 0; row < y[0].size() / form.columns; ++row)
      y[0].set(row * form.columns + column, activations.times(row, weights, bias));
  }
}

// Older exporters write it as one vector.
Violation check_table(const Tensor& table, int64_t rows, int64_t columns) {
  const bool fits = table.shape() == Shape{rows, columns} || table.shape() == Shape{rows * columns};
  return unless(fits, "it is {}, not [{}, {}]", to_string(table.shape()), rows, columns);
}

Violation check_nbits_zero_points(const Call& call) {
  if (!call.has_input(nbits_zero_points)) return std::nullopt;
  const NBits form(call);
  const Tensor& zeros = call.input(nbits_zero_points);
  if (!zeros.is_floating()) return check_table(zeros, form.columns, form.zero_point_bytes());
  if (zeros.dtype() != call.input(0).dtype())
    return fmt::format("it has {}", name_of(zeros.dtype()));
  return check_table(zeros, form.columns, form.blocks);
}

Violation check_nbits_groups(const Call& call) {
  if (!call.has_input(nbits_groups)) return std::nullopt;
  const NBits form(call);
  const Tensor& groups = call.input(nbits_groups);
  if (groups.shape() != Shape{form.depth})
    return fmt::format("it is {}", to_string(groups.shape()));
  for (const int64_t group : groups.integers()) {
    if (group < 0 || group >= form.blocks) return fmt::format("it has {}", group);
  }
  return std::nullopt;
}

Constraint integer_is(const std::string& name, const std::string& words, bool (*holds)(int64_t)) {
  return {name, name + " is " + words, [=](const Call& call) {
            return unless(holds(call.integer(name)), "it is {}", call.integer(name));
          }};
}

std::vector<Constraint> nbits_constraints() {
  return {at_least("K", 1),
          at_least("N", 1),
          integer_is("bits", "2, 4 or 8",
                     [](int64_t bits) { return bits == 2 || bits == 4 || bits == 8; }),
          integer_is("block_size", "a power of two from 16 on",
                     [](int64_t size) {
                       return size >= 16 && size <= max_elements &&
                              std::has_single_bit(static_cast<uint64_t>(size));
                     }),
          integer_is("accuracy_level", "from 0 to 4",
                     [](int64_t level) { return level >= 0 && level <= 4; }),
          {"A", "the last axis of A is K",
           [](const Call& call) {
             const Tensor& a = call.input(0);
             return unless(a.rank() > 0 && a.dim(-1) == call.integer("K"), "it is {}",
                           to_string(a.shape()));
           }},
          has_exact_shape(nbits_codes, "B", "[N, blocks, block_size · bits / 8]",
                          [](const Call& call) {
                            const NBits form(call);
                            return Shape{form.columns, form.blocks, form.block_bytes()};
                          }),
          {"scales", "scales is [N, blocks]",
           [](const Call& call) {
             return check_table(call.input(nbits_scales), call.integer("N"), NBits(call).blocks);
           }},
          {"zero_points",
           "zero_points is [N, ⌈blocks · bits / 8⌉] of uint8, or [N, blocks] of A's dtype",
           check_nbits_zero_points},
          {"g_idx", "g_idx names a block for each of the K rows", check_nbits_groups},
          has_exact_shape(nbits_bias, "bias", "[N]",
                          [](const Call& call) { return Shape{call.integer("N")}; })};
}

void draw_nbits_zero_points(Draw& draw, const NBits& form) {
  if (draw.chance(0.4)) return draw.input_tensor(nullptr);
  if (is_floating(draw.next_dtype()))
    return draw.input({form.columns, form.blocks}, {0, (1 << form.bits) - 1.0});
  draw.input({form.columns, form.zero_point_bytes()}, {0, 255});
}

void draw_matmul_nbits(Draw& draw) {
  const int64_t block = draw.pick({16, 32, 32, 64, 128});
  const int64_t depth = block * draw.integer(1, 3) - (draw.chance(0.3) ? draw.integer(1, 15) : 0);
  const int64_t columns = draw.extent(1);
  const NBits form(depth, columns, draw.pick({2, 4, 4, 4, 8}), block);
  draw.attribute("K", form.depth);
  draw.attribute("N", form.columns);
  draw.attribute("bits", form.bits);
  draw.attribute("block_size", form.block);
  if (draw.chance(0.2)) draw.attribute("accuracy_level", draw.integer(1, 4));
  draw.input(concatenate(draw.integers(draw.integer(0, 2), 1, 3), {form.depth}));
  draw.input({form.columns, form.blocks, form.block_bytes()}, {0, 255});
  const double step = 1.0 / (1 << form.bits);
  draw.input({form.columns, form.blocks}, {step / 2, step * 4});
  draw_nbits_zero_points(draw, form);
  if (draw.chance(0.1)) {
    draw.input({form.depth}, {0, static_cast<double>(form.blocks - 1)});
  } else {
    draw.input_tensor(nullptr);
  }
  if (draw.chance(0.4)) draw.input({form.columns});
}

}  // namespace

void add_matmul_nbits_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "com.microsoft.MatMulNBits",
      .family = "Quantised",
      .summary =
          "A × Wᵀ + bias, where W[n, k] = (code - zero point) · scale. B holds the codes, lowest "
          "bits first, in blocks of block_size along K. The zero point is 2^(bits - 1) unless it "
          "is given.",
      .conventions =
          "Codes past K in the last block are not read. A row of A with an infinity is not "
          "judged, nor a column whose scales are not finite.",
      .allowance =
          "A sum of products with weights that are decoded and may be stored, and one of the "
          "zero points. accuracy_level 2, 3 and 4 add the rounding of A to float16, to bfloat16, "
          "and to int8 by block.",
      .inputs = {input("A", types::floating).factor(), input("B", {DType::uint8}),
                 input("scales", types::floating).like(0),
                 input("zero_points", types::floating | TypeSet{DType::uint8}).optional(),
                 input("g_idx", {DType::int32}).optional(),
                 input("bias", types::floating).like(0).optional()},
      .outputs = {{.name = "Y", .is_differentiable = false}},
      .attributes = {required_attribute("K", AttributeKind::integer),
                     required_attribute("N", AttributeKind::integer), attribute("bits", 4),
                     required_attribute("block_size", AttributeKind::integer),
                     attribute("accuracy_level", 0)},
      .constraints = nbits_constraints(),
      .infer =
          [](const Call& call) {
            Shape shape = call.input(0).shape();
            shape.back() = call.integer("N");
            return std::vector{TensorType{call.input(0).dtype(), shape}};
          },
      .forward = matmul_nbits_forward,
      .draw = draw_matmul_nbits,
  });
}

}  // namespace opconform::quantised
