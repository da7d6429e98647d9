#include "plugins/lowering/ops/nibble_weights.hpp"

#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering {
namespace {

struct NibbleBlock {
  float scale = 0;
  float minimum = 0;
  /// As in NibbleProduct::codes.
  std::array<uint8_t, NibbleProduct::block / 2> pairs{};
};

using BlockAt = std::function<NibbleBlock(int64_t row, int64_t block)>;

void append_nibble_product(Context& c, const Tensor& a, const Tensor& y, const BlockAt& block_at) {
  constexpr int64_t panel = NibbleProduct::panel;
  constexpr int64_t pairs = NibbleProduct::block / 2;
  const int64_t blocks = a.dim(1) / NibbleProduct::block;
  const int64_t tiles = ceil_div(y.dim(1), panel) * blocks;
  std::vector<uint8_t> codes(tiles * pairs * panel);
  std::vector<float> factors(tiles * 2 * panel);
  for (int64_t row = 0; row < y.dim(1); ++row) {
    for (int64_t b = 0; b < blocks; ++b) {
      const NibbleBlock block = block_at(row, b);
      const int64_t tile = row / panel * blocks + b;
      factors[2 * tile * panel + row % panel] = block.scale;
      factors[(2 * tile + 1) * panel + row % panel] = block.minimum;
      for (int64_t j = 0; j < pairs; ++j)
        codes[(tile * pairs + j) * panel + row % panel] = block.pairs.at(j);
    }
  }
  NibbleProduct step{a.dim(0),
                     y.dim(1),
                     a.dim(1),
                     c.plain_input(a),
                     c.table({std::ssize(codes)}, OC_UINT8, codes.data()).buffer,
                     c.table(factors).buffer};
  c.plain_step(y, [&](BufferId result) {
    step.y = result;
    return step;
  });
}

bool is_plain_constant(const sdk::TensorView& operand) {
  return operand.has_values() && operand.layout() == OC_NCHW;
}

const uint8_t* bytes_of(const sdk::TensorView& operand) {
  return static_cast<const uint8_t*>(operand.raw().values);
}

float real_at(const sdk::TensorView& operand, int64_t i) {
  return static_cast<float>(widen(operand.dtype(), operand.raw().values, i));
}

float nbits_zero_point(const sdk::TensorView& zeros, int64_t row, int64_t block, int64_t blocks) {
  if (!zeros) return 8;
  if (zeros.dtype() != OC_UINT8) return real_at(zeros, row * blocks + block);
  const uint8_t pair = bytes_of(zeros)[row * ceil_div(blocks, 2) + block / 2];
  return static_cast<float>(block % 2 == 0 ? pair % 16 : pair / 16);
}

}  // namespace

bool multiply_by_nbits_nibbles(Context& c, const Tensor& a, const Tensor& y) {
  const sdk::CallView& call = c.call();
  const int64_t size = call.integer("block_size");
  const bool is_constant = is_plain_constant(call.input(1)) && is_plain_constant(call.input(2)) &&
                           (!call.input(3) || is_plain_constant(call.input(3)));
  if (!c.fusions().nibble_product || !is_constant || call.input(4) || call.integer("bits") != 4 ||
      size < NibbleProduct::block || a.dim(1) % NibbleProduct::block != 0)
    return false;
  const int64_t blocks = call.input(1).dim(1);
  append_nibble_product(c, a, y, [&](int64_t row, int64_t b) {
    const int64_t first = b * NibbleProduct::block;
    NibbleBlock block{real_at(call.input(2), row * blocks + first / size)};
    block.minimum = block.scale * nbits_zero_point(call.input(3), row, first / size, blocks);
    std::copy_n(bytes_of(call.input(1)) + (row * blocks * size + first) / 2, block.pairs.size(),
                block.pairs.begin());
    return block;
  });
  return true;
}

bool multiply_by_ggml_nibbles(Context& c, const Tensor& a, const Tensor& y) {
  const sdk::TensorView weights = c.call().input(0);
  const bool has_minimum = c.call().text("type") == "q4_1";
  if (!c.fusions().nibble_product || !is_plain_constant(weights) ||
      !(has_minimum || c.call().text("type") == "q4_0"))
    return false;
  const int64_t header = has_minimum ? 4 : 2;
  append_nibble_product(c, a, y, [&](int64_t row, int64_t b) {
    const uint8_t* bytes = bytes_of(weights) + row * weights.dim(-1) + b * (header + 16);
    NibbleBlock block{static_cast<float>(widen(OC_FLOAT16, bytes, 0))};
    block.minimum =
        has_minimum ? -static_cast<float>(widen(OC_FLOAT16, bytes, 1)) : 8 * block.scale;
    // ggml has the first 16 terms in the low bits, and the others in the high ones.
    for (int64_t j = 0; j < 8; ++j) {
      const uint8_t even = bytes[header + 2 * j];
      const uint8_t odd = bytes[header + 2 * j + 1];
      block.pairs.at(j) = even % 16 + odd % 16 * 16;
      block.pairs.at(8 + j) = even / 16 + odd / 16 * 16;
    }
    return block;
  });
  return true;
}

}  // namespace opconform::lowering
