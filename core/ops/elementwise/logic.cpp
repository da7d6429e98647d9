// Ops whose output is bool.
#include <compare>

#include "core/ops/constraints.hpp"
#include "core/ops/elementwise/elements.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

using Order = std::partial_ordering;

Order order_at(const Broadcast& a, const Broadcast& b, int64_t i) {
  if (a.tensor.is_floating()) return a[i] <=> b[i];
  if (a.integer(i) == b.integer(i)) return Order::equivalent;
  return integer_less(a.tensor.dtype(), a.integer(i), b.integer(i)) ? Order::less : Order::greater;
}

using Relation = bool (*)(const Broadcast& a, const Broadcast& b, int64_t i);

Op relation(const std::string& name, const std::string& summary, TypeSet types, Relation holds) {
  return {
      .name = name,
      .family = "Broadcasting",
      .summary = summary,
      .conventions = types == types::boolean ? "" : "NaN gives false. The two zeros are equal.",
      .allowance = "Exact.",
      .inputs = {input("A", types), input("B", types).like(0)},
      .outputs = {{"C"}},
      .constraints = {inputs_broadcast()},
      .infer = boolean_output,
      .forward =
          [holds](const Call& call, Expectation& y) {
            const Broadcast a(call, 0);
            const Broadcast b(call, 1);
            for (int64_t i = 0; i < y[0].size(); ++i) y[0].set_integer(i, holds(a, b, i) ? 1 : 0);
          },
      .draw = [](Draw& draw) { draw_broadcast(draw, 2); },
  };
}

void draw_with_non_finite(Draw& draw) {
  draw.flags_and_choices();
  if (!is_floating(draw.next_dtype())) return draw_operand(draw, draw.shape());
  Tensor x({draw.next_dtype(), draw.shape()});
  for (int64_t i = 0; i < x.size(); ++i) {
    x.set(i, draw.pick<double>({std::nan(""), infinity, -infinity, 0, draw.real(-6e4, 6e4)}));
    if (std::isnan(format_of(x.dtype()).round(x[i]))) x.set(i, std::nan(""));
  }
  draw.input_tensor(share(std::move(x)));
}

Op predicate(const std::string& name, const std::string& summary, TypeSet types,
             bool (*holds)(const Call&, double x)) {
  return {
      .name = name,
      .family = "Unary",
      .summary = summary,
      .allowance = "Exact.",
      .inputs = {input("X", types)},
      .outputs = {{"Y"}},
      .infer = boolean_output,
      .forward =
          [holds](const Call& call, Expectation& y) {
            const Tensor& x = call.input(0);
            for (int64_t i = 0; i < x.size(); ++i) y[0].set_integer(i, holds(call, x[i]) ? 1 : 0);
          },
      .draw = draw_with_non_finite,
  };
}

Op is_inf() {
  Op op =
      predicate("IsInf", "Whether x is an infinity of a sign that is to be detected.",
                types::floating | types::float8, [](const Call& call, double x) {
                  return std::isinf(x) && call.flag(x > 0 ? "detect_positive" : "detect_negative");
                });
  op.attributes = {flag_attribute("detect_negative", true),
                   flag_attribute("detect_positive", true)};
  return op;
}

}  // namespace

void add_logic_ops(std::vector<Op>& ops) {
  using In = const Broadcast&;
  ops.insert(ops.end(),
             {relation("Equal", "A = B.", types::any,
                       [](In a, In b, int64_t i) { return std::is_eq(order_at(a, b, i)); }),
              relation("Less", "A < B.", types::numeric,
                       [](In a, In b, int64_t i) { return std::is_lt(order_at(a, b, i)); }),
              relation("LessOrEqual", "A ≤ B.", types::numeric,
                       [](In a, In b, int64_t i) { return std::is_lteq(order_at(a, b, i)); }),
              relation("Greater", "A > B.", types::numeric,
                       [](In a, In b, int64_t i) { return std::is_gt(order_at(a, b, i)); }),
              relation("GreaterOrEqual", "A ≥ B.", types::numeric,
                       [](In a, In b, int64_t i) { return std::is_gteq(order_at(a, b, i)); }),
              relation("And", "Whether both A and B are true.", types::boolean,
                       [](In a, In b, int64_t i) { return a[i] != 0 && b[i] != 0; }),
              relation("Or", "Whether A or B is true.", types::boolean,
                       [](In a, In b, int64_t i) { return a[i] != 0 || b[i] != 0; }),
              relation("Xor", "Whether exactly one of A and B is true.", types::boolean,
                       [](In a, In b, int64_t i) { return a[i] != b[i]; }),
              predicate("Not", "Whether x is false.", types::boolean,
                        [](const Call&, double x) { return x == 0; }),
              predicate("IsNaN", "Whether x is NaN.", types::floating | types::float8,
                        [](const Call&, double x) { return std::isnan(x); }),
              is_inf()});
}

}  // namespace opconform::elementwise
