// Random ops. Each draw is a hash of the seed and of its element's number, so a device needs no
// state, and a kernel gives the same sample on every run.
#include <bit>
#include <numbers>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

Expr low_word(const Expr& x) { return bit_and(x, 0xFFFFFFFF); }

/// MurmurHash3's finaliser, which permutes the 32-bit numbers.
Expr scrambled(Expr x) {
  x = low_word(bit_xor(x, x / (1 << 16)) * 0x85EBCA6B);
  x = low_word(bit_xor(x, x / (1 << 13)) * 0xC2B2AE35);
  return bit_xor(x, x / (1 << 16));
}

uint32_t seed_of(const CallView& call) {
  if (!call.has("seed")) return 0;
  if (call.op() == "Dropout") return static_cast<uint32_t>(call.integer("seed"));
  return std::bit_cast<uint32_t>(call.real("seed"));
}

/// One of 2^23 even steps inside (0, 1), for each element of the first output.
Expr unit_draw(const Context& c, uint32_t stream = 0) {
  const uint32_t key = seed_of(c.call()) + (stream + 1) * 0x6A09E667U;
  const Expr bits = scrambled(bit_xor(scrambled(position(c.output(0))), key));
  return (bits / (1 << 9) + 0.5) * 0x1p-23;
}

oc_dtype drawn_dtype(const CallView& call) {
  return call.has("dtype") ? call.dtype("dtype") : call.input(0).dtype();
}

OutputTypes drawn_type(const CallView& call) {
  return {{drawn_dtype(call), call.has("shape") ? call.integers("shape") : call.input(0).shape()}};
}

/// By Box and Muller's method.
void random_normal(Context& c) {
  const Expr angle = 2 * std::numbers::pi * unit_draw(c, 1);
  const Expr standard = sqrt(-2 * log(unit_draw(c))) * apply(Opcode::cos, angle);
  c.map(c.output(0), c.call().real("mean") + c.call().real("scale") * standard);
}

void random_uniform(Context& c) {
  const Expr share = unit_draw(c);
  c.map(c.output(0), c.call().real("low") * (1 - share) + c.call().real("high") * share);
}

void bernoulli(Context& c) { c.map(c.output(0), unit_draw(c) < c.input(0)); }

OutputTypes multinomial_type(const CallView& call) {
  return {{drawn_dtype(call), {call.input(0).dim(0), call.integer("sample_size")}}};
}

/// Over [row, sample, class]: the first class whose running weight passes the draw. Rounding must
/// lead neither to a class of no weight nor past the last one.
void multinomial(Context& c) {
  const Tensor x = c.input(0).unsqueezed(1);
  const Tensor y = c.output(0).unsqueezed(2);
  const Dims rows{x.dim(0), 1, 1};
  const Tensor weights = c.evaluate(x.shape, exp(x - c.reduced(rows, x.shape, x, Fold::maximum)));
  const Tensor running = c.temporary(x.shape);
  c.scan(running, 2, weights, Fold::sum);
  const Expr label = coordinate(2, 3);
  const Tensor last = c.reduced(rows, x.shape, where(weights > 0, label, 0), Fold::maximum);
  const Tensor draws = c.evaluate(c.output(0).shape, unit_draw(c)).unsqueezed(2);
  const Expr passes = (running > draws * running.sliced(2, x.dim(2) - 1, 1)) & (weights > 0);
  c.reduce(with(y.shape, 2, x.dim(2)), {{y, where(passes, label, last), Fold::minimum}});
}

/// 0 outside training.
Expr dropout_ratio(const Context& c) {
  return where(c.input(2).reshaped({}), c.input(1) ? Expr(c.input(1).reshaped({})) : 0.5, 0);
}

Expr dropped_out(const Expr& x, const Expr& is_kept, const Expr& ratio) {
  return where(ratio == 0, x, where(is_kept, x / (1 - ratio), 0));
}

void dropout(Context& c) {
  const Expr ratio = dropout_ratio(c);
  const Expr is_kept = unit_draw(c) > ratio;
  c.map({{c.output(0), dropped_out(c.input(0), is_kept, ratio)}, {c.output(1), is_kept}});
}

void dropout_backward(Context& c) {
  const Expr is_kept = c.output(1) ? Expr(c.output(1)) : c.output(0) != 0;
  c.map(c.input_gradient(0), dropped_out(c.output_gradient(0), is_kept, dropout_ratio(c)));
}

OutputTypes dropout_types(const CallView& call) {
  return {same_shape(call)[0], {OC_BOOL, call.input(0).shape()}};
}

}  // namespace

void add_random_ops(Catalogue& ops) {
  ops["RandomNormal"] = ops["RandomNormalLike"] = {drawn_type, random_normal};
  ops["RandomUniform"] = ops["RandomUniformLike"] = {drawn_type, random_uniform};
  ops["Bernoulli"] = {drawn_type, bernoulli};
  ops["Multinomial"] = {multinomial_type, multinomial};
  ops["Dropout"] = {dropout_types, dropout, dropout_backward};
}

}  // namespace opconform::lowering
