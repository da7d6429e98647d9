// Ops on the bits of integers.
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

OutputTypes bits_type(const CallView& call) {
  const Dims shape = broadcast(call.input(0).shape(), call.input(1).shape());
  return elementwise(call, call.input(0).dtype(), shape);
}

Op on_bits(Expr (*combine)(const Expr&, const Expr&)) {
  return {bits_type,
          [combine](Context& c) { c.map(c.output(0), combine(c.input(0), c.input(1))); }};
}

/// A product or a quotient with a power of two. A count outside the table reads 0, and both
/// operations then give 0.
void shift_bits(Context& c) {
  const Tensor& x = c.input(0);
  std::vector<uint64_t> powers(8 * sdk::size_of(x.dtype));
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = uint64_t{1} << i;
  const Expr power = gather(c.table({std::ssize(powers)}, OC_UINT64, powers.data()), c.input(1));
  if (c.call().text("direction") == "LEFT") return c.map(c.output(0), x * power);
  // The complement of a negative number is not negative, and shifts in zeros.
  const Expr sign_bits = -(x < 0);
  c.map(c.output(0), bit_xor(bit_xor(x, sign_bits) / power, sign_bits));
}

}  // namespace

void add_bit_ops(Catalogue& ops) {
  ops["BitwiseAnd"] = on_bits(bit_and);
  ops["BitwiseOr"] = on_bits(bit_or);
  ops["BitwiseXor"] = on_bits(bit_xor);
  ops["BitwiseNot"] = pointwise([](const Expr& x, const CallView&) { return -1 - x; }, nullptr);
  ops["BitShift"] = {bits_type, shift_bits};
  // `lower` gives it both operands as unsigned integers.
  ops["BitCast"] = {[](const CallView& call) {
                      return OutputTypes{{call.dtype("to"), call.input(0).shape(), {}}};
                    },
                    [](Context& c) { c.map(c.output(0), c.input(0)); }};
}

}  // namespace opconform::lowering
