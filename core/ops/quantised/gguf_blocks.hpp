// The block formats of GGUF files: reading their values, and drawing their bytes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/tensor/random.hpp"
#include "core/tensor/tensor.hpp"

namespace opconform::quantised {

/// A quantised weight, exactly.
struct Weight {
  double value = 0;
  /// What was taken off the scaled code to give the value. A kernel may sum the two parts apart.
  double offset = 0;
};

struct BlockFormat {
  /// As ggml spells it, in lower case.
  std::string_view name;
  int elements = 0;
  int bytes = 0;
  Weight (*weight)(std::span<const int64_t> block, int i) = nullptr;
  /// Where the block's float16 factors lie. With none, its first byte is a power of two.
  std::vector<int> factors;
  /// About the largest value that a factor of 1 gives.
  double reach = 1;
};

const std::vector<BlockFormat>& block_formats();
/// Null if there is none.
const BlockFormat* find_block_format(std::string_view name);

/// All the weights that these whole blocks hold.
std::vector<Weight> weights_in(const BlockFormat& format, std::span<const int64_t> bytes);

/// Fills a uint8 tensor of whole blocks. Codes are even over all that there are. The factors of
/// neighbouring blocks differ by half or more, and the weights are about 1 at most.
void draw_blocks(const BlockFormat& format, RandomStream& random, Tensor& bytes);

}  // namespace opconform::quantised
