// Products whose factors come in 8 bits or fewer, with scales. Each factor is decoded to float32.
#include "plugins/lowering/ops/nibble_weights.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/quantised.hpp"
#include "plugins/lowering/small_types.hpp"

namespace opconform::lowering {
namespace {

Tensor flat_rows(const Tensor& x) { return x.reshaped({x.count() / x.dim(-1), x.dim(-1)}); }

Dims with_last(const Dims& shape, int64_t length) {
  return with(shape, std::ssize(shape) - 1, length);
}

// ---- MatMulNBits

/// [N, K]
Tensor nbits_weights(Context& c) {
  const CallView& call = c.call();
  const int64_t bits = call.integer("bits");
  const Dims shape{call.integer("N"), call.integer("K")};
  const auto codes_by_row = [&](const Tensor& bytes) {
    const int64_t count = bytes.count() * 8 / bits;
    return unpack_codes(c, bytes, bits, count).reshaped({shape[0], count / shape[0]});
  };
  const Expr block = c.input(4) ? Expr(c.input(4)) : coordinate(1, 2) / call.integer("block_size");
  const auto of_block = [&](const Tensor& table) {
    return gather(table, coordinate(0, 2) * (table.count() / shape[0]) + block);
  };
  const Tensor& zeros = c.input(3);
  const Expr zero_point = !zeros ? Expr(int64_t{1} << (bits - 1))
                                 : of_block(zeros.dtype == OC_UINT8 ? codes_by_row(zeros) : zeros);
  return c.evaluate(
      shape, (codes_by_row(c.input(1)).sliced(1, 0, shape[1]) - zero_point) * of_block(c.input(2)));
}

void matmul_nbits(Context& c) {
  const Tensor a = flat_rows(c.input(0));
  const Tensor y = flat_rows(c.output(0));
  const Tensor product = c.input(5) ? c.temporary(y.shape) : y;
  if (!multiply_by_nbits_nibbles(c, a, product))
    return c.matmul(y, a, nbits_weights(c).transposed(), {.bias = c.input(5)});
  if (c.input(5)) c.map(y, product + c.input(5));
}

// ---- ggml

Tensor ggml_weights(Context& c) {
  Tensor weights = c.temporary(with_last(c.input(0).shape, c.input(1).dim(-1)));
  decode_blocks(c, c.call().text("type"), c.input(0), weights);
  return weights;
}

void mul_mat(Context& c) {
  Tensor b = c.input(1);
  Tensor y = c.output(0);
  const bool has_one_matrix = product(part(c.input(0).shape, 0, b.rank() - 2)) == 1;
  if (has_one_matrix && multiply_by_ggml_nibbles(c, flat_rows(b), flat_rows(y))) return;
  // Each leading axis becomes two: the matrix of weights, and its uses.
  Tensor weights = ggml_weights(c);
  for (int64_t axis = b.rank() - 3; axis >= 0; --axis) {
    const Dims halves{weights.dim(axis), b.dim(axis) / weights.dim(axis)};
    b = b.split(axis, halves);
    y = y.split(axis, halves);
    weights = weights.unsqueezed(axis + 1);
  }
  c.matmul(y, b, weights.transposed());
}

// A loop over [token, choice, column, depth].
void mul_mat_id(Context& c) {
  const Tensor weights = ggml_weights(c);
  const Expr weight =
      gather(weights, c.input(2).unsqueezed(2, 2) * weights.stride(0) + position(weights.at(0, 0)));
  c.sum(c.output(0).unsqueezed(3), join({c.output(0).shape, {weights.dim(2)}}),
        c.input(1).unsqueezed(2) * weight);
}

// ---- scaled_mm

/// `codes` and `scales` have a row for each row of mat_a, or for each column of mat_b.
Tensor scaled_lines(Context& c, std::string_view recipe, const Tensor& codes, const Tensor& scales,
                    const Tensor& tensor_scale) {
  const size_t cross = recipe.find('x');
  const auto number_at = [&](size_t at) { return std::stoll(std::string(recipe.substr(at))); };
  Expr index = recipe == "RowWise" ? coordinate(0, 2) * scales.stride(0) : Expr(0);
  if (cross != std::string_view::npos) {
    index = coordinate(0, 2) / number_at(std::string_view("BlockWise").size()) * scales.stride(0) +
            coordinate(1, 2) / number_at(cross + 1) * scales.stride(1);
  }
  const Expr value = codes * gather(scales, index);
  return c.evaluate(codes.shape, tensor_scale ? value * tensor_scale.reshaped({}) : value);
}

void scaled_mm(Context& c) {
  const Tensor& b_scales = c.input(3);
  const Tensor a =
      scaled_lines(c, c.call().text("scale_recipe_a"), c.input(0), c.input(2), c.input(5));
  const Tensor b =
      scaled_lines(c, c.call().text("scale_recipe_b"), c.input(1).transposed(),
                   b_scales.rank() == 2 ? b_scales.transposed() : b_scales, c.input(6));
  c.matmul(c.output(0), a, b.transposed(), {.bias = c.input(4)});
}

}  // namespace

void add_low_bit_product_ops(Catalogue& ops) {
  ops["com.microsoft.MatMulNBits"] = {
      [](const CallView& call) {
        return shaped(call, with_last(call.input(0).shape(), call.integer("N")));
      },
      matmul_nbits};
  ops["ggml.mul_mat"] = {[](const CallView& call) {
                           const Dims shape =
                               with_last(call.input(1).shape(), call.input(0).dim(-2));
                           return OutputTypes{{call.input(1).dtype(), shape, {}}};
                         },
                         mul_mat};
  ops["ggml.mul_mat_id"] = {
      [](const CallView& call) {
        const Dims shape = join({call.input(2).shape(), {call.input(0).dim(1)}});
        return OutputTypes{{call.input(1).dtype(), shape, {}}};
      },
      mul_mat_id};
  ops["torch.scaled_mm"] = {[](const CallView& call) {
                              const Dims shape{call.input(0).dim(0), call.input(1).dim(1)};
                              return OutputTypes{{call.dtype("output_dtype"), shape, {}}};
                            },
                            scaled_mm};
}

}  // namespace opconform::lowering
