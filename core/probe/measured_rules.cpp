#include "core/probe/measured_rules.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/probe/ladder.hpp"
#include "core/probe/rules.hpp"

namespace opconform::probe {
namespace {

using Seen = std::vector<std::pair<Subject, const Observation*>>;

// One value that ops have shown, and which of them.
template <typename Value>
struct Vote {
  /// Three ops, or two if no more took part.
  bool is_shared() const { return ops.size() >= std::clamp<size_t>(voters, 2, 3); }
  bool is_consensus() const { return is_shared() && 2 * ops.size() >= voters; }
  std::string names() const { return fmt::format("{}", fmt::join(ops, ", ")); }

  Value value{};
  std::vector<std::string_view> ops;
  size_t voters = 0;
};

// The commonest value other than `usual`, going forward. `ballot` gives an optional one.
template <typename Value, typename Ballot>
Vote<Value> count_votes(const Seen& seen, const Value& usual, const Ballot& ballot) {
  std::vector<Vote<Value>> votes{{usual}};
  size_t voters = 0;
  for (const auto& [subject, observation] : seen) {
    const std::optional<Value> value = ballot(*observation);
    if (!value || subject.direction != Direction::forward) continue;
    ++voters;
    if (*value == usual) continue;
    auto same = std::ranges::find(votes, *value, &Vote<Value>::value);
    if (same == votes.end()) same = votes.insert(votes.end(), {*value});
    same->ops.push_back(subject.op->name);
  }
  Vote<Value> most = std::ranges::max(votes, {}, [](const auto& vote) { return vote.ops.size(); });
  most.voters = voters;
  return most;
}

// ---- Words

std::string format_words(const FloatFormat& format) {
  if (format == fp32_format) return "fp32";
  if (format == tf32_format) return "tf32";
  if (format == fp16_format) return "fp16";
  return format == bf16_format ? "bf16" : fmt::format("{} bits", format.digits);
}

std::string_view rounding_words(Rounding rounding) {
  constexpr std::array<std::string_view, 4> words{"rounded to nearest",
                                                  "rounded to nearest with ties away from zero",
                                                  "cut toward zero", "rounded up or down"};
  return words.at(static_cast<size_t>(rounding));
}

std::string operand_words(const OperandFormat& operands) {
  return fmt::format("as {}, {}", format_words(operands.format), rounding_words(operands.rounding));
}

std::string accumulator_words(const Accumulator& accumulator) {
  std::string text = fmt::format(
      "1.5 + 2^-{} - 1.5 is the first such sum to lose its small term: "
      "the running sum has {} bits, {}",
      accumulator.format.digits, accumulator.format.digits, rounding_words(accumulator.rounding));
  if (accumulator.block > 1) text += fmt::format(", takes {} terms at once", accumulator.block);
  if (accumulator.promote_every > 0)
    text += fmt::format(", and moves to a wider one every {} terms", accumulator.promote_every);
  return text + ".";
}

std::string convolution_words(ConvolutionMethod method) {
  constexpr std::array<std::string_view, 5> words{
      "", "its window, as Winograd F(2, 3) does", "a tile of 4, as Winograd F(4, 3) does",
      "a tile of 6, as Winograd F(6, 3) does", "a wide area, as an FFT does"};
  return fmt::format("One pixel leaves rounding errors where no tap meets it, across {}.",
                     words.at(static_cast<size_t>(method)));
}

// ---- Rules

class RuleWriter {
 public:
  RuleWriter(const Observations& observations, DType dtype)
      : dtype_(dtype), storage_(format_of(dtype)), compute_(fp32_format) {
    for (const auto& [subject, observation] : observations.of) {
      if (subject.dtype != dtype) continue;
      (subject.op->is_product() ? products_ : others_).emplace_back(subject, observation.get());
    }
  }

  MeasuredRules write() && {
    add_conversion();
    add_limits(others_, {});
    add_zero_sign();
    add_sums();
    add_budgets();
    add_limits(products_, product_ops());
    for (const auto& [subject, observation] : products_) add_product(subject, *observation);
    return std::move(rules_);
  }

 private:
  void add_to_device(ProfileRule rule) {
    rule.dtypes = {dtype_};
    rules_.device.push_back(std::move(rule));
  }

  void add_conversion() {
    const auto vote =
        count_votes(others_, OperandFormat{storage_}, std::mem_fn(&Observation::converts_to));
    if (!vote.is_consensus()) return;
    compute_ = vote.value.format;
    operands_ = vote.value;
    accumulator_ = {compute_};
    add_to_device(
        {.note = fmt::format("{} read their operands {}.", vote.names(), operand_words(vote.value)),
         .compute = compute_,
         .operands = operands_});
  }

  void add_limits(const Seen& seen, const std::vector<std::string>& ops) {
    const auto votes_on = [&](std::optional<bool> RangeVotes::*property) {
      return count_votes(seen, false, [&](const Observation& one) { return one.range.*property; });
    };
    ProfileRule rule{.ops = ops};
    const auto add = [&](bool& is_known, const Vote<bool>& vote, std::string_view what,
                         std::optional<bool>& property) {
      if (std::exchange(is_known, true)) return;
      rule.note += fmt::format("{}In {}, {}.", rule.note.empty() ? "" : " ", vote.names(), what);
      property = true;
    };
    // An adder may flush where a comparison does not.
    if (const auto vote = votes_on(&RangeVotes::flushes); vote.is_shared())
      add(limits_.flushes_subnormals, vote, "a subnormal operand gives 0", rule.flushes_subnormals);
    if (const auto vote = votes_on(&RangeVotes::saturates); vote.is_consensus())
      add(limits_.saturates, vote, "an overflow gives the largest value", rule.saturates);
    if (const auto vote = votes_on(&RangeVotes::lacks_nan); vote.is_consensus())
      add(limits_.is_finite_only, vote, "NaN gives a number", rule.is_finite_only);
    if (!rule.note.empty()) add_to_device(std::move(rule));
  }

  // A unit may flush all that is below the smallest normal number to +0, and -0 with it.
  void add_zero_sign() {
    const auto vote = count_votes(
        others_, false, [](const Observation& one) { return one.range.lacks_negative_zero; });
    if (!limits_.flushes_subnormals || !vote.is_consensus()) return;
    add_to_device({.note = fmt::format("In {}, -0 is flushed to +0.", vote.names()),
                   .conventions = {{Convention::sign_of_zero, false}}});
  }

  // Only the digits were measured. 11 of them are fp16 if its operands are.
  Accumulator with_range(Accumulator accumulator, const std::optional<OperandFormat>& read) const {
    const FloatFormat operands = read ? read->format : storage_;
    if (accumulator.format == tf32_format && operands == fp16_format)
      accumulator.format = fp16_format;
    return accumulator;
  }

  ProfileRule sum_rule(const Accumulator& measured,
                       const std::optional<OperandFormat>& read) const {
    const bool is_usual = measured == Accumulator{};
    return {.note = is_usual ? "Sums keep small terms as fp32 does." : accumulator_words(measured),
            .accumulator = with_range(measured, read)};
  }

  void add_sums() {
    const auto vote = count_votes(others_, Accumulator{}, std::mem_fn(&Observation::accumulator));
    const Accumulator common = vote.is_consensus() ? vote.value : Accumulator{};
    if (vote.voters > 0 && with_range(common, operands_) != accumulator_) {
      add_to_device(sum_rule(common, operands_));
      accumulator_ = with_range(common, operands_);
    }
    for (const auto& [subject, observation] : others_) {
      const std::optional<Accumulator>& own = observation->accumulator;
      if (!own || with_range(*own, operands_) == accumulator_) continue;
      // One op that sums in less than the tensors' own type has a bug.
      if (own->format.digits >= std::min(storage_.digits, compute_.digits) || vote.is_shared())
        rules_.ops.push_back(rule_for(subject, sum_rule(*own, operands_)));
    }
  }

  void add_budgets() {
    ProfileRule rule;
    std::vector<std::string> errors;
    for (const auto& [subject, observation] : others_) {
      const std::optional<Function> function = find_function(subject.op->name);
      if (!function || !observation->budget) continue;
      rule.functions[*function] = *observation->budget;
      errors.push_back(fmt::format("{} is {} and gets {}", subject.op->name,
                                   observation->worst_error, to_string(*observation->budget)));
    }
    rule.note = fmt::format("On a dense sample, {}.", fmt::join(errors, "; "));
    if (!errors.empty()) add_to_device(std::move(rule));
  }

  // An op that could not be measured, such as Attention, is taken to run on the unit of the first
  // that could.
  const Observation* model_for(const Subject& subject, const Observation& own) const {
    if (own.factors && own.accumulator) return &own;
    for (const auto& [other, observation] : products_) {
      if (other.direction == subject.direction && observation->factors && observation->accumulator)
        return observation;
    }
    return &own;
  }

  void add_product(const Subject& subject, const Observation& own) {
    const auto add = [&](const ProfileRule& rule) {
      rules_.ops.push_back(rule_for(subject, rule));
    };
    const Observation& model = *model_for(subject, own);
    const Factors factors = own.factors.value_or(
        Factors{.narrowed = model.factors ? model.factors->narrowed : std::nullopt});
    if (factors.narrowed && factors.narrowed != operands_) {
      add({.note = fmt::format("A product with a diagonal matrix gives the other factor back {}.",
                               operand_words(*factors.narrowed)),
           .operands = factors.narrowed});
    }
    if (factors.int8_activations) {
      add({.note = "Activations come back in steps of 1/127 of the largest, and small ones as 0.",
           .int8_activations = true});
    }
    if (factors.int8_weights) {
      add({.note = "Weights come back in steps of 1/127 of the largest, and small ones as 0.",
           .int8_weights = true});
    }
    const std::optional<Accumulator> sums = own.accumulator ? own.accumulator : model.accumulator;
    if (sums && with_range(*sums, factors.narrowed) != accumulator_)
      add(sum_rule(*sums, factors.narrowed));
    if (own.convolution != ConvolutionMethod::direct)
      add({.note = convolution_words(own.convolution), .convolution = own.convolution});
    if (own.range.flushes == true && !limits_.flushes_subnormals)
      add({.note = "A subnormal factor gives 0.", .flushes_subnormals = true});
  }

  DType dtype_;
  FloatFormat storage_;
  Seen products_;
  Seen others_;
  MeasuredRules rules_;
  // What the rules so far say of every op.
  FloatFormat compute_;
  std::optional<OperandFormat> operands_;
  Accumulator accumulator_;
  RangeLimits limits_;
};

}  // namespace

Profile MeasuredRules::profile() const {
  Profile all{device};
  all.append({ops});
  return all;
}

MeasuredRules measured_rules(const Observations& observations, DType dtype) {
  return RuleWriter(observations, dtype).write();
}

}  // namespace opconform::probe
