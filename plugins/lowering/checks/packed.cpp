// Ops on codes that are packed into bits or blocks.
#include <bit>

#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

struct GroupOfCodes {
  int64_t codes = 0;
  int64_t bits = 0;
};

GroupOfCodes group_of_codes(Call c) {
  c.require(c.has("bits") != c.has("radix") && c.has("radix") == c.has("group_size"),
            "either bits, or radix and group_size, must be given");
  c.integer_in("bits", 1, 8);
  if (c.has("bits")) return {1, c.integer("bits")};
  c.integer_in("radix", 2, 256);
  c.integer_in("group_size", 1, 62);
  const int64_t numbers = capped_product(Dims(c.integer("group_size"), c.integer("radix")));
  c.require(numbers < unbounded, "a group does not fit 63 bits");
  return {c.integer("group_size"), 64 - std::countl_zero(static_cast<uint64_t>(numbers - 1))};
}

void pack(Call c) {
  c.axis();
  group_of_codes(c);
  c.dtype_in("output_type", "u8|u32");
}

void unpack(Call c) {
  const int64_t axis = c.axis();
  const GroupOfCodes group = group_of_codes(c);
  const int64_t bits = ceil_div(c.scalar(1, 0), group.codes) * group.bits;
  c.shape_is(0, with(c.shape(0), axis, ceil_div(bits, sdk::bits_of(c.input(0).dtype()))));
}

struct BlockSize {
  std::string_view format;
  int64_t elements = 0;
  int64_t bytes = 0;
};

constexpr BlockSize block_sizes[] = {
    {"q4_0", 32, 18},   {"q4_1", 32, 20},   {"q5_0", 32, 22},   {"q5_1", 32, 24},
    {"q8_0", 32, 34},   {"q2_k", 256, 84},  {"q3_k", 256, 110}, {"q4_k", 256, 144},
    {"q5_k", 256, 176}, {"q6_k", 256, 210}, {"iq4_nl", 32, 18}, {"iq4_xs", 256, 136},
    {"mxfp4", 32, 17},
};

int64_t bytes_of_row(Call c, std::string_view format, int64_t length) {
  for (const BlockSize& block : block_sizes) {
    if (block.format != format) continue;
    c.require(length % block.elements == 0, "a row is not whole blocks");
    return length / block.elements * block.bytes;
  }
  c.fail("there is no block format " + std::string(format));
}

void dequantize_packed(Call c) {
  constexpr std::string_view prefix = "gguf:";
  c.require(c.text("format").starts_with(prefix), "format is not one of GGUF's");
  c.dtype_in("output_dtype", "float");
  c.list("shape", any_length, 0);
  Dims shape = c.integers("shape");
  c.require(!shape.empty(), "shape has no axis");
  shape.back() = bytes_of_row(c, c.text("format").substr(prefix.size()), shape.back());
  c.shape_is(0, {capped_product(shape)});
}

void matmul_nbits(Call c) {
  c.integer_in("K N", 1);
  c.integer_in("accuracy_level", 0, 4);
  const int64_t bits = c.integer("bits");
  const int64_t block = c.integer("block_size");
  c.require(bits == 2 || bits == 4 || bits == 8, "bits is not 2, 4 or 8");
  c.require(block >= 16 && std::has_single_bit(static_cast<uint64_t>(block)),
            "block_size is not a power of two from 16 on");
  const int64_t depth = c.integer("K");
  const int64_t columns = c.integer("N");
  const int64_t blocks = ceil_div(depth, block);
  c.require(c.dim(0, -1) == depth, "the last axis of A is not K");
  c.shape_is(1, {columns, blocks, block / 8 * bits});
  c.shape_is(2, {columns, blocks});
  if (c.given(3)) {
    const bool is_packed = c.input(3).dtype() == OC_UINT8;
    c.require(is_packed || c.input(3).dtype() == c.input(0).dtype(),
              "zero_points is neither uint8 nor of the dtype of A");
    c.shape_is(3, {columns, is_packed ? ceil_div(blocks * bits, 8) : blocks});
  }
  c.shape_is(4, {depth});
  c.known_entries_in(4, 0, blocks - 1);
  c.shape_is(5, {columns});
}

void ggml_rows(Call c) {
  c.require(c.dim(1, -1) > 0, "the rows are empty");
  c.require(c.dim(0, -1) == bytes_of_row(c, c.text("type"), c.dim(1, -1)),
            "a row of weights is not as long as a row of b");
}

void ggml_mul_mat(Call c) {
  c.rank_in(0, 2, 4);
  c.rank_is(1, c.rank(0));
  for (int64_t axis = 0; axis < c.rank(0) - 2; ++axis) {
    c.require(c.dim(0, axis) > 0 && c.dim(1, axis) % c.dim(0, axis) == 0,
              "a leading axis of b is no multiple of that of a");
  }
  ggml_rows(c);
}

void ggml_mul_mat_id(Call c) {
  c.rank_is(0, 3);
  c.rank_is(1, 3);
  ggml_rows(c);
  c.shape_is(2, {c.dim(1, 0), c.dim(1, 1) == 1 ? any_length : c.dim(1, 1)});
  c.known_entries_in(2, 0, c.dim(0, 0) - 1);
  const Dims ids = c.known_entries(2);
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    c.require(!contains(part(ids, i - i % c.dim(2, 1), i), ids[i]), "a token has an expert twice");
  }
}

/// Factor 0 has its lines on axis 0, and factor 1 on axis 1.
void scales_of_factor(Call c, size_t factor, std::string_view attribute) {
  c.choice(attribute,
           "TensorWise RowWise BlockWise1x16 BlockWise1x32 BlockWise1x128 BlockWise128x128");
  const std::string_view recipe = c.text(attribute);
  if (recipe == "TensorWise") return c.one_element({2 + factor});
  const int64_t lines =
      ceil_div(c.input(factor).dim(factor), recipe == "BlockWise128x128" ? 128 : 1);
  const int64_t run = recipe.ends_with("16") ? 16 : recipe.ends_with("32") ? 32 : 128;
  const int64_t runs = recipe == "RowWise" ? 1 : ceil_div(c.dim(0, 1), run);
  c.shape_is(2 + factor, factor == 0 ? Dims{lines, runs} : Dims{runs, lines});
}

void scaled_mm(Call c) {
  c.rank_is(0, 2);
  c.shape_is(1, {c.dim(0, 1), any_length});
  scales_of_factor(c, 0, "scale_recipe_a");
  scales_of_factor(c, 1, "scale_recipe_b");
  c.shape_is(4, {c.dim(1, 1)});
  c.one_element({5, 6});
  c.dtype_in("output_dtype", "float");
}

constexpr Rule packed_table[] = {
    {"Pack", "u8", pack},
    {"Unpack", "u8|u32 i64", unpack},
    {"DequantizePacked", "u8", dequantize_packed},
    {"com.microsoft.MatMulNBits", "float u8 0 float|u8? i32? 0?", matmul_nbits},
    {"ggml.mul_mat", "u8 float", ggml_mul_mat},
    {"ggml.mul_mat_id", "u8 float i32", ggml_mul_mat_id},
    {"torch.scaled_mm", "minifloat minifloat f32|scale8 f32|scale8 float? f32? f32?", scaled_mm},
};

}  // namespace

Rules packed_rules() { return packed_table; }

}  // namespace opconform::lowering::checks
