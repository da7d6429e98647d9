#include "core/profile/read_rule.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/names.hpp"
#include "core/ops/registry.hpp"
#include "core/profile/words.hpp"

namespace opconform {
namespace {

namespace words = profile_words;
using WordList = std::span<const std::string_view>;

// "Toward_Zero" is "toward-zero".
bool spells(std::string typed, std::string_view word) {
  std::ranges::replace(typed, '_', '-');
  return equal_ignoring_case(typed, word);
}

size_t position_of(const std::string& typed, WordList known, std::string_view kind,
                   const Field& at) {
  const auto found = std::ranges::find_if(known, [&](auto word) { return spells(typed, word); });
  if (found == known.end()) at.fail(unknown_word(kind, typed, {known.begin(), known.end()}));
  return found - known.begin();
}

template <typename Enum>
Enum read_word(const Field& field, WordList known, std::string_view kind) {
  return static_cast<Enum>(position_of(field.string(), known, kind, field));
}

// An empty list would match everything, which is never what was meant.
std::vector<Field> read_selector(const Field& field) {
  std::vector<Field> items = field.one_or_list();
  if (items.empty()) field.fail("this cannot be empty; leave it out to mean all");
  return items;
}

DType parse_floating(const std::string& word) {
  std::vector<std::string> known;
  for (const DType dtype : all_dtypes) {
    if (is_wide_float(dtype)) known.emplace_back(words::precision_name(dtype));
  }
  const std::optional<DType> dtype = find_dtype(word);
  if (dtype && is_wide_float(*dtype)) return *dtype;
  if (!dtype && !spells(word, "tf32"))
    throw std::invalid_argument(unknown_word("precision", word, known));
  throw std::invalid_argument(
      fmt::format("a precision is the floating type of a call's tensors: "
                  "{}, and not {}",
                  fmt::join(known, ", "), word));
}

int64_t read_count(const Field& field, int64_t least, int64_t most) {
  const int64_t count = field.integer();
  if (count < least || count > most)
    field.fail(fmt::format("this must be from {} to {}, not {}", least, most, count));
  return count;
}

FloatFormat read_named_format(const Field& field) {
  const std::optional<DType> dtype = find_dtype(field.string());
  const std::string name = dtype ? std::string(words::precision_name(*dtype)) : field.string();
  const size_t position = position_of(name, words::names_in(words::formats), "format", field);
  return words::formats.at(position).format;
}

FloatFormat read_format(const Field& field) {
  if (field.value().string() != nullptr) return read_named_format(field);
  if (field.value().object() == nullptr)
    field.fail_expecting(R"(a format such as "tf32" or {"digits": 14, "range": "fp32"})");
  field.allow_keys({"digits", "range"});
  return {static_cast<int>(read_count(field.require("digits"), 2, fp64_format.digits)),
          read_named_format(field.require("range")).max_exponent};
}

// A format alone stands for itself, rounded to nearest.
bool is_bare_format(const Field& field) {
  return field.value().object() == nullptr || field.find("digits");
}

Rounding read_rounding(const Field& parent) {
  const auto field = parent.find("rounding");
  return field ? read_word<Rounding>(*field, words::roundings, "rounding") : Rounding::nearest_even;
}

OperandFormat read_operands(const Field& field) {
  if (field.value().string() != nullptr && spells(field.string(), "exact")) return {fp64_format};
  if (is_bare_format(field)) return {read_format(field)};
  field.allow_keys({"format", "rounding"});
  return {read_format(field.require("format")), read_rounding(field)};
}

Accumulator read_accumulator(const Field& field) {
  if (is_bare_format(field)) return {read_format(field)};
  field.allow_keys({"format", "rounding", "block", "promote_every"});
  Accumulator accumulator{read_format(field.require("format")), read_rounding(field)};
  if (const auto block = field.find("block"))
    accumulator.block = read_count(*block, 1, most_accumulator_terms);
  if (const auto every = field.find("promote_every")) {
    accumulator.promote_every = read_count(*every, 0, most_accumulator_terms);
    if (accumulator.promote_every != 0 && accumulator.promote_every < accumulator.block) {
      every->fail(fmt::format("a sum cannot be promoted inside a block, which has {} terms",
                              accumulator.block));
    }
  }
  return accumulator;
}

// A list of what is on, or an object that says of each whether it is.
template <typename Key>
std::map<Key, bool> read_switches(const Field& field, WordList known, std::string_view kind) {
  std::map<Key, bool> switches;
  if (field.value().object() == nullptr) {
    for (const Field& item : field.one_or_list())
      switches[read_word<Key>(item, known, kind)] = true;
    return switches;
  }
  for (const auto& [name, value] : field.members()) {
    const auto key = static_cast<Key>(position_of(name, known, kind, value));
    if (!switches.emplace(key, value.boolean()).second) value.fail("this is given twice");
  }
  return switches;
}

// A name overrides "all", wherever that stands.
template <typename Key>
std::map<Key, bool> read_switches_or_all(const Field& field, WordList names,
                                         std::string_view kind) {
  if (field.value().object() == nullptr)
    field.fail_expecting(fmt::format(R"(an object such as {{"{}": false}})", names.front()));
  std::vector<std::string_view> known(names.begin(), names.end());
  known.emplace_back("all");
  const auto given = read_switches<size_t>(field, known, kind);
  std::map<Key, bool> switches;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto found = given.find(given.contains(i) ? i : names.size());
    if (found != given.end()) switches[static_cast<Key>(i)] = found->second;
  }
  return switches;
}

double read_error(const std::optional<Field>& field) {
  if (!field) return 0;
  if (!std::isfinite(field->real()) || field->real() < 0)
    field->fail("a budget must be finite, and 0 or more");
  return std::abs(field->real());
}

std::map<Function, Budget> read_budgets(const Field& field) {
  std::map<Function, Budget> budgets;
  for (const auto& [name, value] : field.members()) {
    const auto function =
        static_cast<Function>(position_of(name, function_names, "function", value));
    if (value.value().object() == nullptr || value.members().empty())
      value.fail(R"(a budget needs "ulp" or "abs", as in {"ulp": 4})");
    value.allow_keys({"ulp", "abs"});
    const Budget budget{read_error(value.find("ulp")), read_error(value.find("abs"))};
    if (!budgets.emplace(function, budget).second) value.fail("this is given twice");
  }
  return budgets;
}

std::optional<bool> read_flag(const std::optional<Field>& field) {
  return field ? std::optional(field->boolean()) : std::nullopt;
}

void read_scope(const Field& field, ProfileRule& rule) {
  if (const auto precisions = field.find("precision")) {
    for (const Field& item : read_selector(*precisions))
      rule.dtypes.push_back(item.parsed(parse_floating));
  }
  if (const auto ops = field.find("ops")) {
    for (const Field& item : read_selector(*ops)) rule.ops.push_back(item.parsed(parse_op).name);
  }
  if (const auto direction = field.find("direction"))
    rule.direction = read_word<Direction>(*direction, words::directions, "direction");
  if (const auto note = field.find("note")) rule.note = note->string();
}

void read_arithmetic(const Field& field, ProfileRule& rule) {
  if (const auto compute = field.find("compute")) rule.compute = read_format(*compute);
  if (const auto operands = field.find("operands")) rule.operands = read_operands(*operands);
  if (const auto sums = field.find("accumulator")) rule.accumulator = read_accumulator(*sums);
  rule.flushes_subnormals = read_flag(field.find("flushes_subnormals"));
  rule.saturates = read_flag(field.find("saturates"));
  rule.is_finite_only = read_flag(field.find("finite_only"));
  if (const auto stores = field.find("stores"))
    rule.stored = read_switches<Stored>(*stores, words::stored, "stored value");
  if (const auto int8 = field.find("int8")) {
    for (const auto& [factor, is_on] : read_switches<size_t>(*int8, words::int8_factors, "factor"))
      (factor == 0 ? rule.int8_activations : rule.int8_weights) = is_on;
  }
  if (const auto method = field.find("convolution"))
    rule.convolution = read_word<ConvolutionMethod>(*method, words::convolutions, "method");
}

bool has_gradients(const Op& op) { return static_cast<bool>(op.backward); }
// Weights that come quantised are not declared as a factor, and Einsum declares both as one.
bool has_two_factors(const Op& op) {
  return op.is_product() && std::ranges::count_if(op.inputs, &Input::is_factor) <= 2;
}
bool is_convolution(const Op& op) {
  return has_two_factors(op) && op.find_attribute("dilations") != nullptr;
}

void require_an_op(const ProfileRule& rule, bool (*fits)(const Op&), const Field& at,
                   std::string_view what) {
  const auto is_fit = [&](const std::string& name) { return fits(*find_op(name)); };
  if (!rule.ops.empty() && std::ranges::none_of(rule.ops, is_fit))
    at.fail(fmt::format("none of the rule's ops {}", what));
}

// What could have no effect is refused, as its author believes that it has one.
void refuse_nonsense(const Field& field, const ProfileRule& rule) {
  if (rule.direction == Direction::backward)
    require_an_op(rule, has_gradients, field.require("direction"), "has gradients");
  if (rule.convolution.value_or(ConvolutionMethod::direct) != ConvolutionMethod::direct)
    require_an_op(rule, is_convolution, field.require("convolution"), "is a floating convolution");
  if (rule.int8_activations.value_or(false) || rule.int8_weights.value_or(false)) {
    require_an_op(rule, has_two_factors, field.require("int8"),
                  "multiplies floating activations by weights");
  }
  if (rule.is_finite_only.value_or(false) && !rule.saturates.value_or(true))
    field.require("saturates").fail(R"(a backend that is "finite_only" must saturate)");
}

}  // namespace

ProfileRule read_rule(const Field& field) {
  field.allow_keys({"precision", "ops", "direction", "note", "compute", "operands", "accumulator",
                    "flushes_subnormals", "saturates", "finite_only", "stores", "int8",
                    "convolution", "functions", "leniencies", "conventions", "properties"});
  ProfileRule rule;
  read_scope(field, rule);
  read_arithmetic(field, rule);
  if (const auto functions = field.find("functions")) rule.functions = read_budgets(*functions);
  if (const auto granted = field.find("leniencies"))
    rule.leniencies = read_switches_or_all<Leniency>(*granted, words::leniencies, "leniency");
  if (const auto binding = field.find("conventions"))
    rule.conventions = read_switches_or_all<Convention>(*binding, words::conventions, "convention");
  if (const auto promised = field.find("properties"))
    rule.properties = read_switches_or_all<Property>(*promised, words::properties, "property");
  refuse_nonsense(field, rule);
  return rule;
}

}  // namespace opconform
