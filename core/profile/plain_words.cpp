#include "core/profile/plain_words.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/profile/words.hpp"

namespace opconform {
namespace {

using Sentences = std::vector<std::string>;

// "a, b and c"
std::string listed(const std::vector<std::string>& items) {
  if (items.size() == 1) return items.front();
  return fmt::format("{} and {}", fmt::join(std::span(items).first(items.size() - 1), ", "),
                     items.back());
}

std::string format_in_words(const FloatFormat& format) {
  const std::string_view name = profile_words::format_name(format);
  if (!name.empty()) return std::string(name);
  return fmt::format("{} significant bits with the range of {}", format.digits,
                     profile_words::range_name(format));
}

std::string_view rounding_in_words(Rounding rounding) {
  constexpr auto phrases = std::to_array<std::string_view>(
      {"rounded to nearest", "rounded to nearest with ties away from zero", "truncated",
       "rounded either way"});
  return profile_words::word_for(rounding, phrases);
}

std::string operands_in_words(const OperandFormat& operands) {
  if (operands.format == fp64_format) return "Operands are used as they are.";
  return fmt::format("Operands may be converted to {}, {}.", format_in_words(operands.format),
                     rounding_in_words(operands.rounding));
}

std::string accumulator_in_words(const Accumulator& accumulator) {
  std::string text = fmt::format("Sums are held in {}, {}", format_in_words(accumulator.format),
                                 rounding_in_words(accumulator.rounding));
  if (accumulator.block > 1)
    text += fmt::format(" after each block of {} terms", accumulator.block);
  if (accumulator.promote_every > 0)
    text += fmt::format(", and added to an fp32 sum every {} terms", accumulator.promote_every);
  return text + '.';
}

std::string convolution_in_words(ConvolutionMethod method) {
  constexpr auto phrases = std::to_array<std::string_view>(
      {"are direct sums", "may use Winograd's F(2, 3)", "may use Winograd's F(4, 3)",
       "may use Winograd's F(6, 3)", "may use an FFT"});
  return fmt::format("Convolutions {}.", profile_words::word_for(method, phrases));
}

void tell_flag(std::optional<bool> flag, const char* if_on, const char* if_off, Sentences& told) {
  if (flag) told.emplace_back(*flag ? if_on : if_off);
}

// The sentence for those that are on, and that for those that are off. Each has one "{}".
template <typename Key, size_t Count>
void tell_switches(const std::map<Key, bool>& switches,
                   const std::array<std::string_view, Count>& names, const char* if_on,
                   const char* if_off, Sentences& told) {
  for (const bool side : {true, false}) {
    std::vector<std::string> items;
    for (const auto& [key, is_on] : switches) {
      if (is_on == side) items.emplace_back(profile_words::word_for(key, names));
    }
    if (items.empty()) continue;
    told.push_back(fmt::format(fmt::runtime(side ? if_on : if_off),
                               items.size() == Count ? "all" : listed(items)));
  }
}

void tell_stored(const std::map<Stored, bool>& stored, Sentences& told) {
  constexpr auto subjects = std::to_array<std::string_view>(
      {"Each intermediate result", "A normalisation's mean or deviation", "Each partial sum",
       "A sampling position", "A product that awaits its bias"});
  for (const auto& [what, is_stored] : stored) {
    told.push_back(fmt::format("{} {} rounded to the tensors' type.",
                               profile_words::word_for(what, subjects),
                               is_stored ? "may be" : "is not"));
  }
}

std::string budget_in_words(const Budget& budget) {
  if (budget.abs == 0) return fmt::format("{:g} ulp", budget.ulp);
  if (budget.ulp == 0) return fmt::format("{:g} (absolute)", budget.abs);
  return fmt::format("{:g} ulp plus {:g}", budget.ulp, budget.abs);
}

// Functions with one budget are named together, the smallest budget first.
void tell_budgets(const std::map<Function, Budget>& budgets, Sentences& told) {
  std::map<std::pair<double, double>, std::vector<std::string>> groups;
  for (const auto& [function, budget] : budgets)
    groups[{budget.abs, budget.ulp}].emplace_back(name_of(function));
  for (const auto& [sizes, names] : groups) {
    const Budget budget{.ulp = sizes.second, .abs = sizes.first};
    told.push_back(listed(names) + (budget == Budget{}
                                        ? " must keep to the usual allowance."
                                        : " may be off by " + budget_in_words(budget) + '.'));
  }
}

}  // namespace

std::string scope_in_words(const ProfileRule& rule) {
  std::string text = rule.ops.empty() ? "All ops" : listed(rule.ops);
  std::vector<std::string> precisions;
  precisions.reserve(rule.dtypes.size());
  for (const DType dtype : rule.dtypes)
    precisions.emplace_back(profile_words::precision_name(dtype));
  if (!precisions.empty()) text += " in " + listed(precisions);
  if (rule.direction)
    text += *rule.direction == Direction::forward ? ", forward only" : ", gradients only";
  return text;
}

std::vector<std::string> effects_in_words(const ProfileRule& rule) {
  Sentences told;
  if (rule.compute) told.push_back("Arithmetic is in " + format_in_words(*rule.compute) + '.');
  if (rule.operands) told.push_back(operands_in_words(*rule.operands));
  if (rule.accumulator) told.push_back(accumulator_in_words(*rule.accumulator));
  tell_flag(rule.flushes_subnormals, "Subnormal values may be flushed to zero.",
            "Subnormal values are kept.", told);
  tell_flag(rule.saturates, "An overflow may give the largest finite value.",
            "An overflow gives an infinity.", told);
  tell_flag(rule.is_finite_only, "There need be no NaN or infinity.",
            "NaN and infinities are kept.", told);
  tell_stored(rule.stored, told);
  tell_flag(rule.int8_activations, "Activations may be quantised to int8.",
            "Activations are not quantised.", told);
  tell_flag(rule.int8_weights, "Weights may be quantised to int8.", "Weights are not quantised.",
            told);
  if (rule.convolution) told.push_back(convolution_in_words(*rule.convolution));
  tell_budgets(rule.functions, told);
  tell_switches(rule.leniencies, profile_words::leniencies, "Leniencies granted: {}.",
                "Leniencies refused: {}.", told);
  tell_switches(rule.conventions, profile_words::conventions, "Conventions that bind: {}.",
                "Conventions left open: {}.", told);
  tell_switches(rule.properties, profile_words::properties, "Properties promised: {}.",
                "Properties checked, and not promised: {}.", told);
  if (told.empty()) told.emplace_back("Nothing changes.");
  return told;
}

}  // namespace opconform
