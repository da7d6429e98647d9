// ggml's products with weights in its block formats. Shapes are written outermost axis first, which
// is the reverse of ggml's own order.
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/weight_product.hpp"

namespace opconform::quantised {
namespace {

const BlockFormat& format_of_weights(const Call& call) {
  return *find_block_format(call.text("type"));
}

WeightRow row_of_blocks(const Call& call, int64_t row) {
  const Tensor& bytes = call.input(0);
  const auto blocks = std::span(bytes.integers()).subspan(row * bytes.dim(-1), bytes.dim(-1));
  return {call.arithmetic, weights_in(format_of_weights(call), blocks)};
}

Violation check_row_of_blocks(const Call& call) {
  const BlockFormat& format = format_of_weights(call);
  const int64_t depth = call.input(1).dim(-1);
  const int64_t bytes = call.input(0).dim(-1);
  return unless(
      depth > 0 && depth % format.elements == 0 && bytes == depth / format.elements * format.bytes,
      "a row has {} bytes for K = {}, and a block {} bytes for {}", bytes, depth, format.bytes,
      format.elements);
}

// Draws the type, and the weights as input 0. Gives the depth.
int64_t draw_block_weights(Draw& draw, const Shape& rows) {
  const BlockFormat& format = block_formats().at(draw.integer(0, std::ssize(block_formats()) - 1));
  const int64_t blocks = draw.integer(1, format.elements == 32 ? 4 : 1);
  Tensor bytes({DType::uint8, concatenate(rows, {blocks * format.bytes})});
  draw_blocks(format, draw.stream(), bytes);
  draw.attribute("type", std::string(format.name));
  draw.input_tensor(share(std::move(bytes)));
  return blocks * format.elements;
}

Op block_product(const std::string& name, const std::string& weights) {
  AttributeSpec type = required_attribute("type", AttributeKind::text);
  for (const BlockFormat& format : block_formats()) type.choices.emplace_back(format.name);
  return {.name = name,
          .family = "Quantised",
          .conventions =
              "A row of b with an infinity is not judged, nor a row of weights whose scales are "
              "not finite.",
          .allowance =
              "A sum of products with weights that are decoded and may be stored, and one of "
              "their offsets.",
          .inputs = {input(weights, {DType::uint8}), input("b", types::floating).factor()},
          .outputs = {{.name = "y", .is_differentiable = false}},
          .attributes = {type}};
}

// ---- mul_mat

// The matrix of a that serves this one of b.
int64_t weights_for(const Shape& a, const Shape& b, int64_t matrix) {
  int64_t found = 0;
  int64_t stride = 1;
  for (int64_t axis = std::ssize(b) - 3; axis >= 0; matrix /= b[axis--]) {
    found += matrix % b[axis] / (b[axis] / a[axis]) * stride;
    stride *= a[axis];
  }
  return found;
}

void mul_mat_forward(const Call& call, Expectation& y) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Activations activations(call, b);
  const int64_t rows = b.dim(-2);
  const int64_t columns = a.dim(-2);
  for (int64_t first = 0; first * columns < y[0].size(); first += rows) {
    const int64_t matrix = weights_for(a.shape(), b.shape(), first / rows);
    for (int64_t column = 0; column < columns; ++column) {
      const WeightRow weights = row_of_blocks(call, matrix * columns + column);
      for (int64_t row = first; row < first + rows; ++row)
        y[0].set(row * columns + column, activations.times(row, weights));
    }
  }
}

Violation check_repeats(const Call& call) {
  const Shape& a = call.input(0).shape();
  const Shape& b = call.input(1).shape();
  bool fits = a.size() == b.size();
  for (size_t axis = 0; fits && axis + 2 < a.size(); ++axis)
    fits = a[axis] > 0 && b[axis] % a[axis] == 0;
  return unless(fits, "they are {} and {}", to_string(a), to_string(b));
}

Op mul_mat() {
  Op op = block_product("ggml.mul_mat", "a");
  op.summary =
      "b × aᵀ, where a is [..., N, the bytes of K weights] in blocks of the given type, and b is "
      "[..., M, K]. Along a leading axis, each matrix of a serves a run of neighbours in b.";
  op.constraints = {
      rank_between(0, "a", 2, 4),
      {"b", "b has the rank of a, and its leading axes are multiples of a's", check_repeats},
      {"a", "a row of a is the whole blocks of K weights", check_row_of_blocks}};
  op.infer = [](const Call& call) {
    Shape shape = call.input(1).shape();
    shape.back() = call.input(0).dim(-2);
    return std::vector{TensorType{call.input(1).dtype(), shape}};
  };
  op.forward = mul_mat_forward;
  op.draw = [](Draw& draw) {
    Shape leading = draw.integers(draw.pick({0, 0, 1, 2}), 1, 2);
    const int64_t depth = draw_block_weights(draw, concatenate(leading, {draw.extent(1)}));
    for (int64_t& length : leading) length *= draw.integer(1, 2);
    draw.input(concatenate(leading, {draw.integer(1, 4), depth}));
  };
  return op;
}

// ---- mul_mat_id

void mul_mat_id_forward(const Call& call, Expectation& y) {
  const Tensor& b = call.input(1);
  const Tensor& ids = call.input(2);
  const Activations activations(call, b);
  const int64_t columns = call.input(0).dim(1);
  for (int64_t choice = 0; choice < ids.size(); ++choice) {
    const int64_t row = choice / ids.dim(1) * b.dim(1) + choice % ids.dim(1) % b.dim(1);
    for (int64_t column = 0; column < columns; ++column) {
      const WeightRow weights = row_of_blocks(call, ids.integer(choice) * columns + column);
      y[0].set(choice * columns + column, activations.times(row, weights));
    }
  }
}

Violation check_choices(const Call& call) {
  const Tensor& b = call.input(1);
  const Tensor& ids = call.input(2);
  const bool fits =
      ids.rank() == 2 && ids.dim(0) == b.dim(0) && (b.dim(1) == 1 || b.dim(1) == ids.dim(1));
  return unless(fits, "they are {} and {}", to_string(b.shape()), to_string(ids.shape()));
}

// ggml sizes its lists of an expert's tokens by this.
Violation check_experts(const Call& call) {
  const Tensor& ids = call.input(2);
  for (int64_t i = 0; i < ids.size(); ++i) {
    const int64_t expert = ids.integer(i);
    if (expert < 0 || expert >= call.input(0).dim(0)) return fmt::format("it has {}", expert);
    for (int64_t j = i - i % ids.dim(1); j < i; ++j) {
      if (ids.integer(j) == expert) return fmt::format("a token has {} twice", expert);
    }
  }
  return std::nullopt;
}

void draw_mul_mat_id(Draw& draw) {
  const int64_t experts = draw.integer(1, 5);
  const int64_t chosen = draw.integer(1, std::min<int64_t>(experts, 3));
  const int64_t tokens = draw.integer(1, 4);
  const int64_t depth = draw_block_weights(draw, {experts, draw.integer(1, 6)});
  draw.input({tokens, draw.chance(0.5) ? 1 : chosen, depth});
  Shape ids;
  for (int64_t token = 0; token < tokens; ++token)
    ids = concatenate(ids, slice(draw.permutation(experts), 0, chosen));
  draw.input_of({tokens, chosen}, ids);
}

Op mul_mat_id() {
  Op op = block_product("ggml.mul_mat_id", "as");
  op.summary =
      "y[t, s] = b[t, s] × as[ids[t, s]]ᵀ, where as is [experts, N, the bytes of K weights] in "
      "blocks of the given type. b is [T, S, K], or [T, 1, K] for one row that serves all of a "
      "token's experts.";
  op.conventions += " An expert that no token selects is not read.";
  op.inputs.push_back(input("ids", {DType::int32}));
  op.constraints = {rank_is(0, "as", 3),
                    rank_is(1, "b", 3),
                    {"as", "a row of as is the whole blocks of K weights", check_row_of_blocks},
                    {"ids", "ids is [T, S], for b of [T, S, K] or [T, 1, K]", check_choices},
                    {"ids", "a token selects different experts, of those in as", check_experts}};
  op.infer = [](const Call& call) {
    return std::vector{TensorType{call.input(1).dtype(),
                                  concatenate(call.input(2).shape(), {call.input(0).dim(1)})}};
  };
  op.forward = mul_mat_id_forward;
  op.draw = draw_mul_mat_id;
  return op;
}

}  // namespace

void add_block_product_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {mul_mat(), mul_mat_id()});
}

}  // namespace opconform::quantised
