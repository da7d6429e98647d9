#include "core/verify/sweep_measure.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

// Most bit patterns of bf16 and fp32 are far out, where a function has settled. So the bins are
// narrow where it has not.
std::vector<double> bin_exponents(const FloatFormat& format) {
  const double end = format.max_exponent + 1;
  std::vector<double> edges{std::log2(format.min_subnormal())};
  for (double edge = edges.front(); edge < end; edges.push_back(edge)) {
    const double width = edge >= -6 && edge < 7 ? 0.25 : (edge >= -24 && edge < 16 ? 1 : 8);
    edge = std::min((std::floor(edge / width) + 1) * width, end);
  }
  return edges;
}

size_t bin_of(double x, const std::vector<double>& exponents) {
  const size_t middle = exponents.size() - 1;
  if (x == 0) return middle;
  const auto outwards = static_cast<size_t>(
      std::ranges::upper_bound(exponents, std::log2(std::abs(x))) - exponents.begin());
  return x < 0 ? middle - outwards : middle + outwards;
}

bool has_finite_result(const JudgedSweep& sweep, int64_t i) {
  const Tensor& expected = sweep.criterion.expected();
  return !expected.is_floating() || std::isfinite(format_of(expected.dtype()).round(expected[i]));
}

struct Measured {
  double abs = 0;
  double ulp = 0;
  double allowed_ulp = 0;
};

// From the exact result, also where the profile accepts another for a subnormal that is flushed.
std::optional<Measured> measured(const JudgedSweep& sweep, int64_t i, bool is_wrong) {
  const Criterion& criterion = sweep.criterion;
  const double expected = criterion.expected()[i];
  const double error = std::abs(sweep.got[i] - expected);
  if (!std::isfinite(error) || !has_finite_result(sweep, i) || criterion.waiver(i))
    return std::nullopt;
  const double allowed = criterion.judge(i, sweep.got).allowed;
  if (!is_wrong && error > allowed && criterion.has_leeway(i))
    return std::nullopt;  // It is another right answer.
  const double unit = sweep.got.is_floating() ? format_of(sweep.got.dtype()).ulp(expected) : 1;
  return Measured{error, error / unit, (is_wrong ? allowed : std::max(allowed, error)) / unit};
}

bool is_among_subnormals(const JudgedSweep& sweep, int64_t i) {
  return format_of(sweep.inputs.dtype()).is_subnormal(sweep.inputs[i]) ||
         (sweep.got.is_floating() &&
          format_of(sweep.got.dtype()).is_subnormal(sweep.criterion.expected()[i]));
}

void note_worst(SweepRecord& record, const JudgedSweep& sweep, int64_t i, const Measured& error) {
  const auto note = [&](std::optional<SweepPoint>& worst, double size) {
    if (!worst || size > worst->error)
      worst = {size, sweep.inputs[i], sweep.criterion.expected()[i], sweep.got[i]};
  };
  note(record.max_ulp, error.ulp);
  note(record.max_abs, error.abs);
  if (!is_among_subnormals(sweep, i)) note(record.max_normal_ulp, error.ulp);
}

struct Bin {
  void add(bool is_wrong, const std::optional<Measured>& error) {
    if (is_wrong && !has_wrong) worst.reset();
    has_wrong = has_wrong || is_wrong;
    if (error && is_wrong == has_wrong && (!worst || error->ulp > worst->ulp)) worst = error;
  }

  char state() const {
    if (has_wrong) return bin_state::wrong;
    if (has_unchecked) return bin_state::unchecked;
    return has_number ? bin_state::checked : bin_state::no_number;
  }

  std::optional<Measured> worst;
  bool has_wrong = false;
  bool has_unchecked = false;
  bool has_number = false;
};

// A plot needs no more, and a result stays short.
double to_three_digits(double value) {
  return value < 1e-3 ? 0 : std::stod(fmt::format("{:.3g}", value));
}

void store_bins(SweepRecord& record, const std::vector<Bin>& bins) {
  for (const Bin& bin : bins) {
    record.states += bin.state();
    record.ulp.emplace_back();
    record.allowed.emplace_back();
    if (!bin.worst) continue;
    record.ulp.back() = to_three_digits(bin.worst->ulp);
    record.allowed.back() = to_three_digits(bin.worst->allowed_ulp);
  }
}

SweepRecord record_of_sweep(const JudgedSweep& sweep) {
  SweepRecord record{.exponents = bin_exponents(format_of(sweep.inputs.dtype()))};
  std::vector<Bin> bins(2 * record.exponents.size() - 1);
  std::vector<bool> is_wrong(sweep.got.size());
  for (const int64_t i : sweep.wrong) is_wrong[i] = true;
  for (int64_t i = 0; i < sweep.got.size(); ++i) {
    const std::optional<Measured> error = measured(sweep, i, is_wrong[i]);
    if (error) note_worst(record, sweep, i, *error);
    if (!std::isfinite(sweep.inputs[i])) continue;
    Bin& bin = bins.at(bin_of(sweep.inputs[i], record.exponents));
    bin.add(is_wrong[i], error);
    bin.has_unchecked = bin.has_unchecked || !sweep.checked[i];
    bin.has_number = bin.has_number || has_finite_result(sweep, i);
  }
  store_bins(record, bins);
  return record;
}

// Three quarters of Acosh's inputs give NaN, and nearly all of bf16's are tiny or huge. Neither
// may vouch for the inputs that a model has.
std::vector<TensorCoverage> parts_of_sweep(const JudgedSweep& sweep) {
  TensorCoverage finite{sweep.label + ", where it is finite"};
  TensorCoverage ordinary{finite.label + " and |x| is from 1/16 to 16"};
  const auto count = [&](Coverage& coverage, int64_t i) {
    if (const std::optional<Waiver> waiver = sweep.criterion.waiver(i)) {
      ++coverage.waived[std::string(name_of(*waiver))];
    } else {
      ++(sweep.checked[i] ? coverage.checked : coverage.loose);
    }
  };
  for (int64_t i = 0; i < sweep.got.size(); ++i) {
    if (!has_finite_result(sweep, i)) continue;
    count(finite.coverage, i);
    const double size = std::abs(sweep.inputs[i]);
    if (size >= 1.0 / 16 && size <= 16) count(ordinary.coverage, i);
  }
  return {finite, ordinary};
}

// "where x is -3 to -2.5 or NaN": one range for each sign.
std::string wrong_inputs_text(const JudgedSweep& sweep) {
  std::array<std::vector<float>, 2> by_sign;
  bool has_nan = false;
  for (const int64_t i : sweep.wrong) {
    const auto x = static_cast<float>(sweep.inputs[i]);
    has_nan = has_nan || std::isnan(x);
    if (!std::isnan(x)) by_sign.at(std::signbit(x) ? 0 : 1).push_back(x);
  }
  std::vector<std::string> ranges;
  for (const std::vector<float>& inputs : by_sign) {
    if (inputs.empty()) continue;
    const auto [low, high] = std::ranges::minmax(inputs);
    ranges.push_back(low == high ? fmt::format("{}", low) : fmt::format("{} to {}", low, high));
  }
  if (has_nan) ranges.emplace_back("NaN");
  return fmt::format("where x is {}", fmt::join(ranges, " or "));
}

}  // namespace

void add_sweep_measures(const JudgedSweep& sweep, Judgement& judgement) {
  const SweepRecord& record = judgement.sweep.emplace(record_of_sweep(sweep));
  const auto error_at = [](const std::optional<SweepPoint>& point) {
    return point ? std::optional(point->error) : std::nullopt;
  };
  judgement.max_ulp = error_at(record.max_ulp);
  judgement.max_abs = error_at(record.max_abs);
  judgement.parts = parts_of_sweep(sweep);
  if (!sweep.wrong.empty()) judgement.explain(wrong_inputs_text(sweep));
}

}  // namespace opconform
