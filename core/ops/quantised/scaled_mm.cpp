// PyTorch's product of small floats with scales: fp8 by tensor, row or block, the MX formats,
// NVFP4.
#include <algorithm>
#include <cmath>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/weight_product.hpp"

namespace opconform::quantised {
namespace {

constexpr size_t scaled_bias = 4;

// How many lines of a factor share a scale, and how many terms of each. 0 is all of them.
struct Recipe {
  std::string_view name;
  int64_t lines;
  int64_t terms;
};

constexpr auto recipes = std::to_array<Recipe>({{"TensorWise", 0, 0},
                                                {"RowWise", 1, 0},
                                                {"BlockWise1x16", 1, 16},
                                                {"BlockWise1x32", 1, 32},
                                                {"BlockWise1x128", 1, 128},
                                                {"BlockWise128x128", 128, 128}});

int64_t group_count(int64_t length, int64_t size) {
  return size == 0 ? 1 : (length + size - 1) / size;
}
int64_t group_of(int64_t position, int64_t size) { return size == 0 ? 0 : position / size; }

// A line is a row of mat_a, or a column of mat_b.
Shape scale_shape(const Recipe& recipe, bool is_right, int64_t lines, int64_t depth) {
  const Shape shape{group_count(lines, recipe.lines), group_count(depth, recipe.terms)};
  return is_right ? Shape{shape[1], shape[0]} : shape;
}

// One line, with its scales applied.
struct ScaledLine {
  std::vector<double> values;
  /// Of the sizes of its scales that are not zero, with and without the tensor's.
  double least_scale = 1;
  double largest_scale = 1;
  bool is_finite = true;
};

class ScaledFactor {
 public:
  ScaledFactor(const Call& call, size_t side)
      : is_right_(side == 1),
        codes_(call.input(side)),
        scales_(call.input(2 + side)),
        recipe_(*std::ranges::find(
            recipes, call.text(is_right_ ? "scale_recipe_b" : "scale_recipe_a"), &Recipe::name)),
        tensor_scale_(call.has_input(5 + side) && call.input(5 + side).size() > 0
                          ? call.input(5 + side)[0]
                          : 1) {}

  int64_t lines() const { return codes_.dim(is_right_ ? 1 : 0); }
  int64_t depth() const { return codes_.dim(is_right_ ? 0 : 1); }

  Violation check_scales() const {
    const Shape wanted = scale_shape(recipe_, is_right_, lines(), depth());
    const bool fits = scales_.shape() == wanted || (recipe_.lines == 0 && scales_.size() == 1);
    return unless(fits, "it is {}, not {}", to_string(scales_.shape()), to_string(wanted));
  }

  ScaledLine line(int64_t i) const {
    ScaledLine line;
    const Shape groups = scale_shape(recipe_, false, lines(), depth());
    for (int64_t k = 0; k < depth(); ++k) {
      const double own =
          scales_[at(group_of(i, recipe_.lines), group_of(k, recipe_.terms), groups)];
      line.values.push_back(codes_[at(i, k, {lines(), depth()})] * own * tensor_scale_);
      for (const double scale :
           {std::abs(own), std::abs(tensor_scale_), std::abs(own * tensor_scale_)}) {
        if (scale != 0) line.least_scale = std::min(line.least_scale, scale);
        line.largest_scale = std::max(line.largest_scale, scale);
        line.is_finite = line.is_finite && std::isfinite(scale);
      }
    }
    return line;
  }

 private:
  int64_t at(int64_t line, int64_t term, const Shape& lines_and_terms) const {
    return is_right_ ? term * lines_and_terms[0] + line : line * lines_and_terms[1] + term;
  }

  bool is_right_;
  const Tensor& codes_;
  const Tensor& scales_;
  const Recipe& recipe_;
  double tensor_scale_;
};

Bounded scaled_dot_product(const Arithmetic& arithmetic, const ScaledLine& a, const ScaledLine& b,
                           std::optional<double> bias) {
  const Bounded total = dot_with_bias(arithmetic, a.values, b.values, bias);
  // A scale may be applied to a term or to a sum, which differ if it is not finite.
  if (!a.is_finite || !b.is_finite) return waive(total, Waiver::non_finite);
  // The scales may be multiplied first, or applied one after the other to the sum of the codes.
  constexpr double room_for_codes = 0x1p40;
  if (a.largest_scale * b.largest_scale * room_for_codes > fp32_format.max() ||
      a.least_scale * b.least_scale < fp32_format.min_normal() * room_for_codes)
    return waive(total, Waiver::overflow);
  if (!std::isfinite(total.value)) return total;
  double magnitude = 0;
  for (size_t k = 0; k < a.values.size(); ++k) magnitude += std::abs(a.values[k] * b.values[k]);
  return widened(total, 4 * arithmetic.wide_u() * magnitude);
}

void scaled_mm_forward(const Call& call, Expectation& y) {
  const ScaledFactor a(call, 0);
  const ScaledFactor b(call, 1);
  std::vector<ScaledLine> rows(a.lines());
  for (int64_t row = 0; row < a.lines(); ++row) rows[row] = a.line(row);
  for (int64_t n = 0; n < b.lines(); ++n) {
    const ScaledLine column = b.line(n);
    std::optional<double> bias;
    if (call.has_input(scaled_bias)) bias = call.input(scaled_bias)[n];
    for (int64_t row = 0; row < a.lines(); ++row)
      y[0].set(row * b.lines() + n, scaled_dot_product(call.arithmetic, rows[row], column, bias));
  }
}

void draw_block_scales(Draw& draw, DType dtype, const Shape& shape) {
  Tensor scales({dtype, shape});
  for (int64_t i = 0; i < scales.size(); ++i) scales.set(i, draw.real(0.03, 0.5));
  draw.input_tensor(share(rounded(std::move(scales))));
}

void draw_scaled_mm(Draw& draw) {
  using enum DType;
  const int64_t rows = draw.extent(1);
  const int64_t columns = draw.extent(1);
  const int64_t depth = draw.pick({16, 32, 48, 64, 160});
  const Recipe& left = recipes.at(draw.integer(0, 4));
  const Recipe& right = left.terms == 128 && draw.chance(0.5) ? recipes.back() : left;
  const DType codes = left.terms == 16
                          ? float4_e2m1fn
                          : draw.dtype(left.terms == 32 ? types::small_float : types::float8);
  const DType scales =
      left.terms == 16 ? float8_e4m3fn : (left.terms == 32 ? float8_e8m0fnu : float32);
  // The product of two wide e5m2 values is past the range of float16.
  const DType output = format_of(codes).max() > 30 ? draw.pick({float32, bfloat16})
                                                   : draw.pick({float32, bfloat16, float16});
  draw.attribute("scale_recipe_a", std::string(left.name));
  draw.attribute("scale_recipe_b", std::string(right.name));
  draw.attribute("output_dtype", output);
  draw.input_codes(codes, {rows, depth});
  draw.input_codes(codes, {depth, columns});
  draw_block_scales(draw, scales, scale_shape(left, false, rows, depth));
  draw_block_scales(draw, scales, scale_shape(right, true, columns, depth));
  if (draw.chance(0.3)) {
    draw_block_scales(draw, output, {columns});
  } else {
    draw.input_tensor(nullptr);
  }
  for (int side = 0; left.terms == 16 && side < 2; ++side) draw_block_scales(draw, float32, {});
}

AttributeSpec recipe_attribute(const std::string& name) {
  AttributeSpec spec = required_attribute(name, AttributeKind::text);
  for (const Recipe& recipe : recipes) spec.choices.emplace_back(recipe.name);
  return spec;
}

std::vector<Constraint> scaled_mm_constraints() {
  return {rank_is(0, "mat_a", 2),
          rank_is(1, "mat_b", 2),
          {"mat_b", "mat_a is [M, K], and mat_b is [K, N]",
           [](const Call& call) {
             return unless(call.input(0).dim(1) == call.input(1).dim(0), "they are {} and {}",
                           to_string(call.input(0).shape()), to_string(call.input(1).shape()));
           }},
          {"scale_a", "scale_a has an entry for each part of mat_a that its recipe names",
           [](const Call& call) { return ScaledFactor(call, 0).check_scales(); }},
          {"scale_b", "scale_b has an entry for each part of mat_b that its recipe names",
           [](const Call& call) { return ScaledFactor(call, 1).check_scales(); }},
          has_exact_shape(scaled_bias, "bias", "[N]",
                          [](const Call& call) { return Shape{call.input(1).dim(1)}; }),
          one_element(5, "tensor_scale_a"),
          one_element(6, "tensor_scale_b"),
          {"output_dtype", "output_dtype is floating", [](const Call& call) {
             return unless(is_floating(call.dtype("output_dtype")), "it is {}",
                           name_of(call.dtype("output_dtype")));
           }}};
}

}  // namespace

void add_scaled_mm_ops(std::vector<Op>& ops) {
  constexpr TypeSet scales{DType::float32, DType::float8_e8m0fnu, DType::float8_e4m3fn};
  ops.push_back({
      .name = "torch.scaled_mm",
      .family = "Quantised",
      .summary =
          "(mat_a · scale_a) × (mat_b · scale_b) + bias. A scale has the shape of its matrix, with "
          "each axis cut down to one entry for each block, and is not swizzled. RowWise is by "
          "column for mat_b. The tensor scales are the second entries of PyTorch's lists, as NVFP4 "
          "has them.",
      .conventions = "The last block may be short. A result is not judged if a scale of its row or "
                     "column is not finite, or if their product is outside 2^±86.",
      .allowance = "A sum of exact products, and four roundings of each for the scales.",
      .inputs = {input("mat_a", types::small_float), input("mat_b", types::small_float),
                 input("scale_a", scales), input("scale_b", scales),
                 input("bias", types::floating).assume(DType::bfloat16).optional(),
                 input("tensor_scale_a", {DType::float32}).optional(),
                 input("tensor_scale_b", {DType::float32}).optional()},
      .outputs = {{.name = "y", .is_differentiable = false}},
      .attributes = {recipe_attribute("scale_recipe_a"), recipe_attribute("scale_recipe_b"),
                     attribute("output_dtype", DType::bfloat16)},
      .constraints = scaled_mm_constraints(),
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.dtype("output_dtype"),
                                          {call.input(0).dim(0), call.input(1).dim(1)}}};
          },
      .forward = scaled_mm_forward,
      .draw = draw_scaled_mm,
  });
}

}  // namespace opconform::quantised
