// Codes that are packed into bits, and the block formats of GGUF files.
#include <cmath>
#include <map>

#include <opconform/sdk/errors.hpp>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/quantised.hpp"

namespace opconform::lowering {
namespace {

// ---- Pack and Unpack

/// 1, base, base^2 and so on.
Dims powers_of(int64_t base, int64_t count) {
  Dims powers{1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * base);
  return powers;
}

/// Groups of `digits` codes, each a number of `bits` bits.
struct CodeGroups {
  explicit CodeGroups(const CallView& call)
      : radix(call.has("bits") ? int64_t{1} << call.integer("bits") : call.integer("radix")),
        digits(call.has("bits") ? 1 : call.integer("group_size")) {
    for (int64_t rest = powers_of(radix, digits + 1).back() - 1; rest > 0; rest /= 2) ++bits;
  }

  int64_t radix;
  int64_t digits;
  int64_t bits = 0;
};

int64_t word_bits(oc_dtype dtype) { return 8 * sdk::size_of(dtype); }

/// The rows of [outer, length, inner] are streams of digits in `base`, with `held` of them in each
/// element. Writes the same streams to `to`, with `wanted` in each element.
void regroup(Context& c, const Tensor& to, int64_t wanted, const Tensor& from, int64_t held,
             int64_t base) {
  const Expr digit = coordinate(1, 4) * wanted + coordinate(2, 4);
  const Expr element = digit / held;
  const Expr source =
      gather(from, position(from.sliced(1, 0, 1).unsqueezed(1)) + element * from.stride(1));
  const Expr value = source / gather(c.table(powers_of(base, held)), digit % held) % base;
  const Tensor weights = c.table(powers_of(base, wanted)).unsqueezed(1);
  const Dims loop{to.dim(0), to.dim(1), wanted, to.dim(2)};
  c.sum(to.unsqueezed(2), loop, where(element < from.dim(1), value * weights, 0));
}

Tensor along_axis(const Context& c, const Tensor& x) {
  return x.reshaped(around(x.shape, axis_of(c.call())));
}

Tensor group_numbers(Context& c, const Tensor& codes, const CodeGroups& groups) {
  return c.temporary(with(codes.shape, 1, ceil_div(codes.dim(1), groups.digits)), OC_INT64);
}

Op pack_op() {
  return {
      [](const CallView& call) {
        const CodeGroups groups(call);
        const oc_dtype word = call.dtype("output_type");
        const Dims shape = call.input(0).shape();
        const int64_t bits = ceil_div(shape[axis_of(call)], groups.digits) * groups.bits;
        return OutputTypes{{word, with(shape, axis_of(call), ceil_div(bits, word_bits(word))), {}}};
      },
      [](Context& c) {
        const CodeGroups groups(c.call());
        const Tensor codes = along_axis(c, c.input(0));
        const Tensor numbers = group_numbers(c, codes, groups);
        regroup(c, numbers, groups.digits, codes, 1, groups.radix);
        regroup(c, along_axis(c, c.output(0)), word_bits(c.output(0).dtype), numbers, groups.bits,
                2);
      }};
}

Op unpack_op() {
  return {[](const CallView& call) {
            const int64_t count = host_integers(call.input(1)).at(0);
            return OutputTypes{{OC_UINT8, with(call.input(0).shape(), axis_of(call), count), {}}};
          },
          [](Context& c) {
            const CodeGroups groups(c.call());
            const Tensor codes = along_axis(c, c.output(0));
            const Tensor numbers = group_numbers(c, codes, groups);
            regroup(c, numbers, groups.bits, along_axis(c, c.input(0)), word_bits(c.input(0).dtype),
                    2);
            regroup(c, codes, 1, numbers, groups.digits, groups.radix);
          }};
}

// ---- DequantizePacked

/// Where the fields of a block's elements lie, which the host works out: `place` gives the first
/// bit for each element. Each field is then one step, with the same program for all formats.
class BlockReader {
 public:
  using Place = std::function<int64_t(int64_t element)>;

  BlockReader(Context& c, Tensor bytes, Dims blocks_and_elements)
      : c_(c), bytes_(std::move(bytes)), shape_(std::move(blocks_and_elements)) {}

  /// A field that lies within one byte.
  Expr bits(int64_t width, const Place& place) const {
    Dims bytes;
    Dims divisors;
    for (int64_t i = 0; i < shape_[1]; ++i) {
      bytes.push_back(place(i) / 8);
      divisors.push_back(int64_t{1} << (place(i) % 8));
    }
    const Expr start = coordinate(0, 2) * (bytes_.count() / shape_[0]);
    const Expr byte = gather(bytes_, start + c_.table(bytes));
    return c_.evaluate(shape_, to_real(byte / c_.table(divisors) % (int64_t{1} << width)));
  }

  /// From byte `at` on, consecutive elements lie in `run` consecutive bytes, and the next ones in
  /// the next bits of those. Each `shared` elements have one field.
  Expr planes(int64_t at, int64_t width, int64_t run, int64_t shared = 1) const {
    return bits(width, [=](int64_t i) {
      const int64_t bit = i / shared / run * width;
      return 8 * (at + bit / 8 * run + i / shared % run) + bit % 8;
    });
  }

  Expr signed_bytes(int64_t at, int64_t shared) const {
    const Expr byte = planes(at, 8, 1, shared);
    return kept(where(byte < 128, byte, byte - 256));
  }

  Expr half(int64_t at) const {
    const auto field = [&](int64_t first, int64_t width) {
      return bits(width, [=](int64_t) { return 8 * at + first; });
    };
    const Expr fraction = field(0, 8) + 256 * field(8, 2);
    const Expr exponent = field(10, 5);
    const Expr size =
        where(exponent == 31, where(fraction == 0, infinity, std::nan("")),
              (fraction + 1024 * (exponent > 0)) * power_of_two(max(exponent, 1), -25));
    return kept(where(field(15, 1), -size, size));
  }

  /// 2^(exponent + offset), for exponents below 256.
  Expr power_of_two(const Expr& exponent, int offset) const {
    std::vector<float> powers(256);
    for (int i = 0; i < 256; ++i) powers[i] = std::ldexp(1.0F, i + offset);
    return looked_up(powers, exponent);
  }

  Expr looked_up(const std::vector<float>& levels, const Expr& code) const {
    return kept(gather(c_.table(levels), code));
  }

  Expr kept(const Expr& value) const { return c_.evaluate(shape_, value); }

 private:
  Context& c_;
  Tensor bytes_;
  Dims shape_;
};

/// Of q4_k and q5_k. The last four of the eight 6-bit scales and minima come in two parts.
Expr k_scaled(const BlockReader& b, const Expr& code) {
  const auto six_bits = [&](int64_t at, int64_t nibble) {
    const Expr low = b.bits(
        4, [=](int64_t i) { return i < 128 ? 8 * (at + i / 32) : 8 * (8 + i / 32) + 4 * nibble; });
    return b.kept(
        low + 16 * b.bits(2, [=](int64_t i) { return 8 * (at + i / 32 % 4) + (i < 128 ? 4 : 6); }));
  };
  return b.half(0) * six_bits(4, 0) * code - b.half(2) * six_bits(8, 1);
}

Expr nonlinear_levels(const BlockReader& b, int64_t at) {
  return b.looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                     b.planes(at, 4, 16));
}

struct BlockDecoder {
  int64_t elements = 0;
  Expr (*decode)(const BlockReader&) = nullptr;
};

const std::map<std::string_view, BlockDecoder>& block_decoders() {
  using R = const BlockReader&;
  static const std::map<std::string_view, BlockDecoder> decoders{
      {"q4_0", {32, [](R b) { return b.half(0) * (b.planes(2, 4, 16) - 8); }}},
      {"q4_1", {32, [](R b) { return b.half(0) * b.planes(4, 4, 16) + b.half(2); }}},
      {"q5_0",
       {32, [](R b) { return b.half(0) * (b.planes(6, 4, 16) + 16 * b.planes(2, 1, 1) - 16); }}},
      {"q5_1",
       {32,
        [](R b) { return b.half(0) * (b.planes(8, 4, 16) + 16 * b.planes(4, 1, 1)) + b.half(2); }}},
      {"q8_0", {32, [](R b) { return b.half(0) * b.signed_bytes(2, 1); }}},
      {"q2_k",
       {256,
        [](R b) {
          const auto nibble = [&](int64_t bit) {
            return b.bits(4, [=](int64_t i) { return i / 16 * 8 + bit; });
          };
          return b.half(80) * nibble(0) * b.planes(16, 2, 32) - b.half(82) * nibble(4);
        }}},
      {"q3_k",
       {256,
        [](R b) {
          const Expr scale = b.planes(96, 4, 8, 16) + 16 * b.planes(104, 2, 4, 16) - 32;
          return b.half(108) * scale * (b.planes(32, 2, 32) - 4 * (1 - b.planes(0, 1, 32)));
        }}},
      {"q4_k", {256, [](R b) { return k_scaled(b, b.planes(16, 4, 32)); }}},
      {"q5_k",
       {256, [](R b) { return k_scaled(b, b.planes(48, 4, 32) + 16 * b.planes(16, 1, 32)); }}},
      {"q6_k",
       {256,
        [](R b) {
          const Expr code = b.planes(0, 4, 64) + 16 * b.planes(128, 2, 32) - 32;
          return b.half(208) * b.signed_bytes(192, 16) * code;
        }}},
      {"iq4_nl", {32, [](R b) { return b.half(0) * nonlinear_levels(b, 2); }}},
      {"iq4_xs",
       {256,
        [](R b) {
          const Expr scale = b.planes(4, 4, 1, 32) + 16 * b.planes(2, 2, 1, 32) - 32;
          return b.half(0) * scale * nonlinear_levels(b, 8);
        }}},
      {"mxfp4",
       {32,
        [](R b) {
          // Twice the values, under half the scale, which keeps the largest scale finite.
          return b.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
                             b.planes(1, 4, 16)) *
                 b.power_of_two(b.planes(0, 8, 1, 32), -128);
        }}},
  };
  return decoders;
}

void dequantize_packed(Context& c) {
  std::string_view format = c.call().text("format");
  if (format.starts_with("gguf:")) format.remove_prefix(5);
  decode_blocks(c, format, c.input(0), c.output(0));
}

}  // namespace

void decode_blocks(Context& c, std::string_view format, const Tensor& bytes, const Tensor& to) {
  const auto found = block_decoders().find(format);
  if (found == block_decoders().end())
    throw sdk::Unsupported("unknown format " + std::string(format));
  const Dims shape{to.count() / found->second.elements, found->second.elements};
  c.map(to.reshaped(shape), found->second.decode(BlockReader(c, bytes, shape)));
}

void add_packed_ops(Catalogue& ops) {
  ops["Pack"] = pack_op();
  ops["Unpack"] = unpack_op();
  ops["DequantizePacked"] = {
      [](const CallView& call) {
        return OutputTypes{{call.dtype("output_dtype"), call.integers("shape"), {}}};
      },
      dequantize_packed};
}

}  // namespace opconform::lowering
