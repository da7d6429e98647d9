// The block formats of GGUF files, as ONNX's DequantizePacked reads them.
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/gguf_blocks.hpp"

namespace opconform::quantised {
namespace {

constexpr std::string_view gguf_prefix = "gguf:";

const BlockFormat& block_format_of(const Call& call) {
  return *find_block_format(call.text("format").substr(gguf_prefix.size()));
}

void dequantize_packed_forward(const Call& call, Expectation& y) {
  // Of ONNX's float32 steps, only the last one rounds.
  const std::vector<Weight> weights = weights_in(block_format_of(call), call.input(0).integers());
  for (int64_t i = 0; i < y[0].size(); ++i) y[0].set_exact(i, fp32_format.round(weights[i].value));
}

Violation check_whole_blocks(const Call& call) {
  const Shape& shape = call.integers("shape");
  if (Violation problem = shape_problem(shape)) return problem;
  const int elements = block_format_of(call).elements;
  return unless(!shape.empty() && shape.back() % elements == 0, "it is {}, and a block has {}",
                to_string(shape), elements);
}

void draw_dequantize_packed(Draw& draw) {
  const BlockFormat& format = block_formats().at(draw.integer(0, std::ssize(block_formats()) - 1));
  Shape shape = draw.integers(draw.integer(1, 2), 1, 2);
  const int64_t blocks = element_count(shape);
  shape.back() *= format.elements;
  draw.attribute("format", fmt::format("{}{}", gguf_prefix, format.name));
  draw.attribute("shape", shape);
  if (draw.chance(0.3))
    draw.attribute("output_dtype", draw.pick({DType::float16, DType::bfloat16}));
  draw.input({blocks * format.bytes}, {0, 255});
}

}  // namespace

void add_block_format_ops(std::vector<Op>& ops) {
  AttributeSpec format = required_attribute("format", AttributeKind::text);
  for (const BlockFormat& each : block_formats())
    format.choices.push_back(fmt::format("{}{}", gguf_prefix, each.name));
  ops.push_back({
      .name = "DequantizePacked",
      .family = "Quantised",
      .summary = "The values that the bytes x hold in one of GGUF's block formats, in the given "
                 "shape. ONNX has more formats than are listed here.",
      .conventions = "A value is rounded to float32, and then to output_dtype.",
      .allowance = "None.",
      .inputs = {input("x", {DType::uint8})},
      .outputs = {{"y"}},
      .attributes = {format, attribute("output_dtype", DType::float32),
                     required_attribute("shape", AttributeKind::integers)},
      .constraints = {{"shape", "the last axis of shape is whole blocks", check_whole_blocks},
                      has_exact_shape(0, "x", "a vector of just those blocks",
                                      [](const Call& call) {
                                        const BlockFormat& used = block_format_of(call);
                                        const int64_t count = element_count(call.integers("shape"));
                                        return Shape{count / used.elements * used.bytes};
                                      }),
                      {"output_dtype", "output_dtype is floating",
                       [](const Call& call) {
                         const DType dtype = call.dtype("output_dtype");
                         return unless(is_floating(dtype), "it is {}", name_of(dtype));
                       }}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.dtype("output_dtype"), call.integers("shape")}};
          },
      .forward = dequantize_packed_forward,
      .draw = draw_dequantize_packed,
  });
}

}  // namespace opconform::quantised
