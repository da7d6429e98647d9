#include "core/probe/menu.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/probe/experiment.hpp"
#include "core/probe/ladder.hpp"

namespace opconform::probe {
namespace {

Grant storing(Easing kind, Stored what, std::string_view words) {
  ProfileRule rule{.note = fmt::format("Drawn calls pass only if {} in the tensors' type.", words)};
  rule.stored[what] = true;
  return {kind, rule};
}

bool is_held_wider(const Arithmetic& known) { return known.storage.digits < known.compute.digits; }

std::vector<Function> inner_functions(const Subject& subject, const Arithmetic& known) {
  using enum Function;
  const Op& op = *subject.op;
  if (op.name == "Attention") return {exp, div, tanh};
  if (op.name == "Softmax") return {exp, div};
  if (is_one_of(op, {"LogSoftmax", "SoftmaxCrossEntropyLoss", "ReduceLogSumExp", "ReduceLogSum"}))
    return {exp, log, div};
  if (is_one_of(op, {"LogCumSumExp", "Log1p", "Expm1"})) return {exp, log, div};
  if (is_one_of(op, {"LRN", "LpPool", "GlobalLpPool"})) return {pow, sqrt, div};
  if (op.family == "Normalisation" || op.name == "ReduceL2") return {sqrt, div};
  if (op.name == "Pow") return {pow};
  // The slope of a table may be another table.
  const std::optional<Function> own = find_function(op.name);
  if (own && subject.direction == Direction::backward && known.budgets[*own] != Budget{})
    return {exp, div, sqrt, tanh, sigmoid};
  return {};
}

Grant inner_budget(const std::vector<Function>& functions, Budget budget, const Arithmetic& known) {
  ProfileRule rule{.note = fmt::format("Drawn calls need up to {} in the functions inside the op.",
                                       to_string(budget))};
  for (const Function function : functions) {
    // Roots and quotients are computed on the significand, and have no absolute error.
    const bool is_scaled = function == Function::sqrt || function == Function::div;
    const Budget& own = known.budgets[function];
    rule.functions[function] = {std::max(own.ulp, budget.ulp),
                                std::max(own.abs, is_scaled ? 0 : budget.abs)};
  }
  return {Easing::inner_functions, rule};
}

}  // namespace

Grant storing_intermediates() {
  return storing(Easing::intermediates, Stored::intermediates, "intermediate results are held");
}

Grant computing_in(const FloatFormat& storage, const std::optional<Accumulator>& sums) {
  return {Easing::compute,
          {.note = fmt::format("Drawn calls pass only if the op computes {}in the tensors' type.",
                               sums ? "" : "and sums "),
           .compute = storage,
           .accumulator = sums}};
}

std::vector<Grant> narrow_types(const FloatFormat& storage) {
  std::vector<Grant> types;
  for (const FloatFormat& format : {bf16_format, fp16_format, tf32_format}) {
    if (format.digits >= storage.digits) continue;
    types.push_back(
        {Easing::compute,
         {.note = fmt::format("The results of several ops have {} bits.", format.digits),
          .compute = format,
          .operands = OperandFormat{format}}});
  }
  return types;
}

std::vector<Grant> menu_for(const Subject& subject, const Arithmetic& known) {
  const Op& op = *subject.op;
  std::vector<Grant> menu;
  for (const Leniency leniency : op.leniencies) {
    if (known.leniencies.has(leniency)) continue;
    ProfileRule rule{.note =
                         "Drawn calls need a leniency. " + std::string(row_of(leniency).summary)};
    rule.leniencies[leniency] = true;
    menu.push_back({Easing::leniency, rule});
  }
  // A conversion that flushes on a device which otherwise does not has no unit to blame.
  if (!known.flushes_subnormals && op.name != "Cast") {
    menu.push_back(
        {Easing::flush,
         {.note = "Drawn calls pass only if subnormals are flushed.", .flushes_subnormals = true}});
  }
  if (is_held_wider(known)) {
    if (op.family == "Normalisation")
      menu.push_back(storing(Easing::statistics, Stored::statistics, "the statistics are held"));
    if (op.is_product()) {
      menu.push_back(storing(Easing::bias, Stored::product_before_bias,
                             "the product before its bias is held"));
    }
    menu.push_back(storing_intermediates());
    if (op.family == "Sampling")
      menu.push_back(storing(Easing::positions, Stored::positions, "sampling positions are held"));
    if (known.sum_format().format.digits > known.storage.digits)
      menu.push_back(storing(Easing::partial_sums, Stored::partial_sums, "partial sums are held"));
  }
  if (const std::vector<Grant> ladder = inner_ladder(subject, known); !ladder.empty())
    menu.push_back(ladder.back());
  return menu;
}

std::vector<Grant> last_resorts(const Subject& subject, const Arithmetic& known) {
  if (is_held_wider(known))
    return {computing_in(known.storage, known.sum_format()),
            computing_in(known.storage, std::nullopt)};
  if (subject.op->name != "Attention" || known.operands) return {};
  std::vector<Grant> formats;
  for (const FloatFormat& format : {tf32_format, fp16_format, bf16_format}) {
    formats.push_back({Easing::operands,
                       {.note = "Drawn calls pass only if the factors are narrowed.",
                        .operands = OperandFormat{format, Rounding::any}}});
  }
  return formats;
}

std::vector<Grant> inner_ladder(const Subject& subject, const Arithmetic& known) {
  const std::vector<Function> functions = inner_functions(subject, known);
  if (functions.empty()) return {};
  const std::vector<double> ulps = ulp_ladder(known);
  std::vector<Grant> ladder;
  ladder.reserve(ulps.size());
  for (const double ulp : ulps) ladder.push_back(inner_budget(functions, {ulp}, known));
  if (std::ranges::count(functions, Function::exp) == 0) return ladder;
  // For a table of exp over the argument itself, whose tail is not accurate in relative terms.
  for (const double abs : {0x1p-20, 0x1p-18, 0x1p-16, 0x1p-14, 0x1p-12, 0x1p-10})
    ladder.push_back(inner_budget(functions, {ulps.back(), abs}, known));
  return ladder;
}

Profile with_grants(Profile profile, const std::vector<Grant>& grants) {
  for (const Grant& grant : grants) profile.rules.push_back(grant.rule);
  return profile;
}

}  // namespace opconform::probe
