// The block formats of GGUF files, as ONNX's DequantizePacked reads them.
#include <algorithm>
#include <span>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::quantised {
namespace {

class Block {
 public:
  explicit Block(std::span<const int64_t> bytes) : bytes_(bytes) {}

  double half(int at) const { return from_fp16_bits(bytes_[at] | bytes_[at + 1] << 8); }
  int byte(int at) const { return static_cast<int>(bytes_[at]); }
  int signed_byte(int at) const { return static_cast<int8_t>(bytes_[at]); }
  /// Field i of those from byte `at` on. They fill the lowest `width` bits of `run` bytes, then the
  /// next bits of the same bytes, and so on before the next run.
  int field(int at, int width, int run, int i) const {
    const int per_run = run * 8 / width;
    return byte(at + i / per_run * run + i % run) >> (i % per_run / run * width) &
           ((1 << width) - 1);
  }

 private:
  std::span<const int64_t> bytes_;
};

int five_bits(const Block& b, int at, int i) {
  return b.field(at + 4, 4, 16, i) + 16 * b.field(at, 1, 1, i);
}

// Twelve bytes hold a 6-bit scale and a 6-bit minimum for each 32 codes.
double with_scale_and_minimum(const Block& b, int i, int code) {
  const int j = i / 32;
  const auto six_bits = [&](int at, int nibble) {
    if (j < 4) return b.byte(at + j) % 64;
    return b.field(12, 4, 4, j - 4 + 4 * nibble) + 16 * (b.byte(at + j - 4) / 64);
  };
  return b.half(0) * six_bits(4, 0) * code - b.half(2) * six_bits(8, 1);
}

double two_bit_k(const Block& b, int i) {
  const int both = b.byte(i / 16);
  const int minimum = both / 16;
  return b.half(80) * (both % 16) * b.field(16, 2, 32, i) - b.half(82) * minimum;
}

double three_bit_k(const Block& b, int i) {
  const int scale = b.field(96, 4, 8, i / 16) + 16 * b.field(104, 2, 4, i / 16) - 32;
  return b.half(108) * scale * (b.field(32, 2, 32, i) + 4 * b.field(0, 1, 32, i) - 4);
}

double six_bit_k(const Block& b, int i) {
  const int code = b.field(0, 4, 64, i) + 16 * b.field(128, 2, 32, i) - 32;
  return b.half(208) * b.signed_byte(192 + i / 16) * code;
}

double nonlinear_level(int code) {
  constexpr std::array levels{-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  return levels.at(code);
}

double nonlinear_k(const Block& b, int i) {
  const int scale = b.field(4, 4, 1, i / 32) + 16 * b.field(2, 2, 1, i / 32) - 32;
  return b.half(0) * scale * nonlinear_level(b.field(8, 4, 16, i));
}

// E2M1 under a power of two, which has no code for NaN here.
double microscaled(const Block& b, int i) {
  constexpr std::array sizes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  const int code = b.field(1, 4, 16, i);
  return std::ldexp(code < 8 ? sizes.at(code) : -sizes.at(code - 8), b.byte(0) - 127);
}

struct BlockFormat {
  std::string_view name;
  int elements = 0;
  int bytes = 0;
  /// Exact. Of ONNX's float32 steps, only the last one rounds.
  double (*value)(const Block&, int i) = nullptr;
};

using B = const Block&;

constexpr std::array<BlockFormat, 13> block_formats{{
    {"gguf:q4_0", 32, 18, [](B b, int i) { return b.half(0) * (b.field(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](B b, int i) { return b.half(0) * b.field(4, 4, 16, i) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b, int i) { return b.half(0) * (five_bits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b, int i) { return b.half(0) * five_bits(b, 4, i) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b, int i) { return b.half(0) * b.signed_byte(2 + i); }},
    {"gguf:q2_k", 256, 84, two_bit_k},
    {"gguf:q3_k", 256, 110, three_bit_k},
    {"gguf:q4_k", 256, 144,
     [](B b, int i) { return with_scale_and_minimum(b, i, b.field(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176,
     [](B b, int i) {
       return with_scale_and_minimum(b, i, b.field(48, 4, 32, i) + 16 * b.field(16, 1, 32, i));
     }},
    {"gguf:q6_k", 256, 210, six_bit_k},
    {"gguf:iq4_nl", 32, 18,
     [](B b, int i) { return b.half(0) * nonlinear_level(b.field(2, 4, 16, i)); }},
    {"gguf:iq4_xs", 256, 136, nonlinear_k},
    {"gguf:mxfp4", 32, 17, microscaled},
}};

const BlockFormat& block_format_of(const Call& call) {
  return *std::ranges::find(block_formats, call.text("format"), &BlockFormat::name);
}

void dequantize_packed_forward(const Call& call, Expectation& y) {
  const BlockFormat& format = block_format_of(call);
  const std::span bytes(call.input(0).integers());
  for (int64_t i = 0; i < y[0].size(); ++i) {
    const Block block(bytes.subspan(i / format.elements * format.bytes, format.bytes));
    y[0].set_exact(i,
                   fp32_format.round(format.value(block, static_cast<int>(i % format.elements))));
  }
}

Violation check_whole_blocks(const Call& call) {
  const Shape& shape = call.integers("shape");
  if (Violation problem = shape_problem(shape)) return problem;
  const int elements = block_format_of(call).elements;
  return unless(!shape.empty() && shape.back() % elements == 0, "it is {}, and a block has {}",
                to_string(shape), elements);
}

void draw_dequantize_packed(Draw& draw) {
  const BlockFormat& format = block_formats.at(draw.integer(0, std::ssize(block_formats) - 1));
  Shape shape = draw.integers(draw.integer(1, 2), 1, 2);
  const int64_t blocks = element_count(shape);
  shape.back() *= format.elements;
  draw.attribute("format", std::string(format.name));
  draw.attribute("shape", shape);
  if (draw.chance(0.3))
    draw.attribute("output_dtype", draw.pick({DType::float16, DType::bfloat16}));
  draw.input({blocks * format.bytes}, {0, 255});
}

}  // namespace

void add_block_format_ops(std::vector<Op>& ops) {
  AttributeSpec format = required_attribute("format", AttributeKind::text);
  for (const BlockFormat& each : block_formats) format.choices.emplace_back(each.name);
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
