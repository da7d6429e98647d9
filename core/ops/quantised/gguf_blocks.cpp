#include "core/ops/quantised/gguf_blocks.hpp"

#include <algorithm>
#include <cmath>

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

Weight centred(double scale, int code, int zero) { return {scale * (code - zero), scale * zero}; }
Weight less_minimum(double scale, int code, double minimum) {
  return {scale * code - minimum, minimum};
}

int five_bits(const Block& b, int at, int i) {
  return b.field(at + 4, 4, 16, i) + 16 * b.field(at, 1, 1, i);
}

// Twelve bytes hold a 6-bit scale and a 6-bit minimum for each 32 codes.
Weight with_scale_and_minimum(const Block& b, int i, int code) {
  const int j = i / 32;
  const auto six_bits = [&](int at, int nibble) {
    if (j < 4) return b.byte(at + j) % 64;
    return b.field(12, 4, 4, j - 4 + 4 * nibble) + 16 * (b.byte(at + j - 4) / 64);
  };
  return less_minimum(b.half(0) * six_bits(4, 0), code, b.half(2) * six_bits(8, 1));
}

Weight two_bit_k(const Block& b, int i) {
  const int both = b.byte(i / 16);
  const int minimum = both / 16;
  return less_minimum(b.half(80) * (both % 16), b.field(16, 2, 32, i), b.half(82) * minimum);
}

Weight three_bit_k(const Block& b, int i) {
  const int scale = b.field(96, 4, 8, i / 16) + 16 * b.field(104, 2, 4, i / 16) - 32;
  return centred(b.half(108) * scale, b.field(32, 2, 32, i) + 4 * b.field(0, 1, 32, i), 4);
}

Weight six_bit_k(const Block& b, int i) {
  const int code = b.field(0, 4, 64, i) + 16 * b.field(128, 2, 32, i);
  return centred(b.half(208) * b.signed_byte(192 + i / 16), code, 32);
}

double nonlinear_level(int code) {
  constexpr std::array levels{-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  return levels.at(code);
}

Weight nonlinear_k(const Block& b, int i) {
  const int scale = b.field(4, 4, 1, i / 32) + 16 * b.field(2, 2, 1, i / 32) - 32;
  return {b.half(0) * scale * nonlinear_level(b.field(8, 4, 16, i))};
}

// E2M1 under a power of two, which has no code for NaN here.
Weight microscaled(const Block& b, int i) {
  constexpr std::array sizes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  const int code = b.field(1, 4, 16, i);
  return {std::ldexp(code < 8 ? sizes.at(code) : -sizes.at(code - 8), b.byte(0) - 127)};
}

template <Weight (*decode)(const Block&, int)>
Weight of_bytes(std::span<const int64_t> bytes, int i) {
  return decode(Block(bytes), i);
}

Weight q4_0(const Block& b, int i) { return centred(b.half(0), b.field(2, 4, 16, i), 8); }
Weight q4_1(const Block& b, int i) {
  return less_minimum(b.half(0), b.field(4, 4, 16, i), -b.half(2));
}
Weight q5_0(const Block& b, int i) { return centred(b.half(0), five_bits(b, 2, i), 16); }
Weight q5_1(const Block& b, int i) {
  return less_minimum(b.half(0), five_bits(b, 4, i), -b.half(2));
}
Weight q8_0(const Block& b, int i) { return {b.half(0) * b.signed_byte(2 + i)}; }
Weight q4_k(const Block& b, int i) { return with_scale_and_minimum(b, i, b.field(16, 4, 32, i)); }
Weight q5_k(const Block& b, int i) {
  return with_scale_and_minimum(b, i, b.field(48, 4, 32, i) + 16 * b.field(16, 1, 32, i));
}
Weight iq4_nl(const Block& b, int i) { return {b.half(0) * nonlinear_level(b.field(2, 4, 16, i))}; }

// The second factor is a minimum, which as in real weights is about half of the range.
double size_of_factor(const BlockFormat& format, size_t position) {
  if (position == 0) return 1 / format.reach;
  return format.elements == 32 ? 0.5 : (format.name == "q2_k" ? 0.5 / 15 : 0.5 / 63);
}

}  // namespace

const std::vector<BlockFormat>& block_formats() {
  static const std::vector<BlockFormat> formats{
      {"q4_0", 32, 18, of_bytes<q4_0>, {0}, 8},
      {"q4_1", 32, 20, of_bytes<q4_1>, {0, 2}, 15},
      {"q5_0", 32, 22, of_bytes<q5_0>, {0}, 16},
      {"q5_1", 32, 24, of_bytes<q5_1>, {0, 2}, 31},
      {"q8_0", 32, 34, of_bytes<q8_0>, {0}, 128},
      {"q2_k", 256, 84, of_bytes<two_bit_k>, {80, 82}, 45},
      {"q3_k", 256, 110, of_bytes<three_bit_k>, {108}, 128},
      {"q4_k", 256, 144, of_bytes<q4_k>, {0, 2}, 945},
      {"q5_k", 256, 176, of_bytes<q5_k>, {0, 2}, 1953},
      {"q6_k", 256, 210, of_bytes<six_bit_k>, {208}, 4096},
      {"iq4_nl", 32, 18, of_bytes<iq4_nl>, {0}, 127},
      {"iq4_xs", 256, 136, of_bytes<nonlinear_k>, {0}, 4064},
      {"mxfp4", 32, 17, of_bytes<microscaled>, {}, 6},
  };
  return formats;
}

const BlockFormat* find_block_format(std::string_view name) {
  const auto found = std::ranges::find(block_formats(), name, &BlockFormat::name);
  return found != block_formats().end() ? &*found : nullptr;
}

std::vector<Weight> weights_in(const BlockFormat& format, std::span<const int64_t> bytes) {
  std::vector<Weight> weights;
  weights.reserve(bytes.size() / format.bytes * format.elements);
  for (; !bytes.empty(); bytes = bytes.subspan(format.bytes)) {
    for (int i = 0; i < format.elements; ++i) weights.push_back(format.weight(bytes, i));
  }
  return weights;
}

void draw_blocks(const BlockFormat& format, RandomStream& random, Tensor& bytes) {
  for (int64_t i = 0; i < bytes.size(); ++i) bytes.set_integer(i, random.integer(0, 255));
  int64_t octave = 0;
  for (int64_t start = 0; start < bytes.size(); start += format.bytes) {
    octave = (octave + random.integer(1, 2)) % 3;
    if (format.factors.empty()) bytes.set_integer(start, 127 - 2 - octave);
    // Real scales have either sign, and a minimum that of its scale or the other, by format.
    double sign = random.integer(0, 1) == 0 ? 1 : -1;
    for (size_t k = 0; k < format.factors.size(); ++k) {
      const double size = std::ldexp(random.uniform(1, 1.33), -static_cast<int>(octave));
      const auto half = static_cast<int64_t>(to_fp16_bits(sign * size * size_of_factor(format, k)));
      bytes.set_integer(start + format.factors[k], half % 256);
      bytes.set_integer(start + format.factors[k] + 1, half / 256);
      if (format.elements == 32) sign = -sign;
    }
  }
}

}  // namespace opconform::quantised
