#include "core/ops/elementwise/unary_table.hpp"

#include <algorithm>

#include "core/ops/conventions.hpp"

namespace opconform::elementwise {
namespace {

Point with_attributes(const Call& call) {
  std::vector<Bounded> reals;
  for (const AttributeSpec& spec : call.op->attributes) {
    if (spec.kind != AttributeKind::real) continue;
    // Attributes are float32 whatever the storage type, so a 16-bit compute type rounds them.
    const double value = call.real(spec.name);
    const bool fits = !std::isfinite(value) || call.arithmetic.compute.round(value) == value;
    reals.push_back(fits ? Bounded(value, 0, &call.arithmetic) : constant(call.arithmetic, value));
  }
  reals.resize(2);
  return {.alpha = reals[0], .beta = reals[1]};
}

// A table is measured at the default attributes, and larger ones scale its error.
double table_scale(const Call& call) {
  double scale = 1;
  for (const AttributeSpec& spec : call.op->attributes) {
    if (spec.kind != AttributeKind::real) continue;
    scale *= std::max(std::abs(call.real(spec.name) / std::get<float>(*spec.default_value)), 1.0);
  }
  return scale;
}

std::optional<Function> function_with_budget(const UnaryRow& row, const Call& call) {
  const std::optional<Function> function = find_function(row.name);
  return function && call.arithmetic.budgets[*function] != Budget{} ? function : std::nullopt;
}

// The row's value, with the budget that a profile gives to the op as a whole.
auto value_formula(const UnaryRow& row, const Call& call) {
  const std::optional<Function> function = function_with_budget(row, call);
  return [&row, &call, function, scale = function ? table_scale(call) : 1](const Point& point) {
    Answer answer = row.exact != nullptr ? Answer(row.exact(point.x.value)) : row.value(point);
    if (!function) return answer;
    answer.value.arithmetic = &call.arithmetic;
    answer.value = within_budget(*function, answer.value, scale);
    return answer;
  };
}

// Several times as fast as carrying a bound of zero through each element.
bool can_map_exactly(const UnaryRow& row, const Call& call) {
  const Tensor& x = call.input(0);
  return row.exact != nullptr && x.is_floating() && x.size() > 0 &&
         !function_with_budget(row, call) &&
         std::ranges::none_of(x.reals(), [](double value) { return std::isnan(value); });
}

void unary_forward(const UnaryRow& row, const Call& call, Expected& y) {
  const Tensor& x = call.input(0);
  if (can_map_exactly(row, call)) {
    std::vector<double> values(x.size());
    std::ranges::transform(x.reals(), values.begin(), row.exact);
    return y.set_all_exact(std::move(values));
  }
  Point point = with_attributes(call);
  const auto value = value_formula(row, call);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.is_floating()) {
      point.x = call.read(x[i]);
      store(y, i, value(point));
      if (row.without_nan != nullptr && std::isnan(y.values()[i]))
        depart_to_any(Convention::nan_in_extremes, row.without_nan(point), i, y);
    } else {
      y.set_integer(i, row.integer(x.integer(i), x.dtype()));
    }
  }
}

// Outside the domain, or at a NaN, a gradient is a number or NaN by the formula that a backend
// happens to use. So is a limit at infinity that the usual formula meets as ∞ · 0.
bool depends_on_formula(const Point& point, double gradient) {
  if (std::isnan(point.y.value)) return !std::isnan(gradient);
  return std::isinf(point.x.value) && std::isnan(gradient);
}

// An infinite dy may meet a step that has underflowed to 0, or in a formula that forks, a second
// multiple of itself with the other sign.
bool may_give_nan(const UnaryRow& row, Point point) {
  if (!std::isinf(point.dy.value)) return false;
  point.dy.value = 1;
  return row.forks ||
         std::abs(row.gradient(point).value.value) < point.x.arithmetic->compute.min_normal();
}

void unary_backward(const UnaryRow& row, const Call& call, const Tensor& dy, Expected& dx) {
  Point point = with_attributes(call);
  const auto value = value_formula(row, call);
  for (int64_t i = 0; i < dx.size(); ++i) {
    point.x = call.read(call.input(0)[i]);
    point.y = reread(value(point).value);
    point.dy = call.read(dy[i]);
    const Answer answer = row.gradient(point);
    store(dx, i, answer);
    if (std::isinf(answer.value.value) && may_give_nan(row, point))
      dx.also_accept(i, std::nan(""), std::nan(""));
    if (depends_on_formula(point, answer.value.value))
      dx.waive(i, std::isfinite(point.x.value) ? Waiver::undefined : Waiver::non_finite);
  }
}

void draw_row(const UnaryRow& row, Draw& draw) {
  for (const AttributeSpec& spec : row.attributes) {
    if (spec.kind != AttributeKind::real || draw.chance(0.3)) continue;
    // Away from zero, which Celu divides by.
    draw.attribute(spec.name, draw.chance(0.2) ? draw.real(-2, -0.5) : draw.real(0.1, 2.5));
  }
  draw.flags_and_choices();
  draw_operand(draw, draw.shape(), row.domain);
}

}  // namespace

Op unary_op(const std::string& family, const UnaryRow& row) {
  const Input x = input(row.long_names ? "input" : "X",
                        row.integer != nullptr ? types::numeric : types::floating);
  Op op{
      .name = row.name,
      .family = family,
      .summary = row.summary,
      .conventions = row.conventions,
      .allowance = row.allowance,
      .leniencies = row.leniencies,
      .inputs = {row.gradient != nullptr ? x.differentiable() : x},
      .outputs = {{row.long_names ? "output" : "Y"}},
      .attributes = row.attributes,
      .infer = like_first_input,
      .forward = [row](const Call& call, Expectation& y) { unary_forward(row, call, y[0]); },
      .draw = [row](Draw& draw) { draw_row(row, draw); },
  };
  if (row.gradient != nullptr) {
    op.backward = [row](const Call& call, const Operands& dy, Expectation& dx) {
      if (dx.has(0)) unary_backward(row, call, *dy[0], dx[0]);
    };
  }
  return op;
}

}  // namespace opconform::elementwise
