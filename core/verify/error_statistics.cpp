#include "core/verify/error_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "core/numerics/partial_sums.hpp"
#include "core/verify/evidence.hpp"

namespace opconform {
namespace {

// With fewer, the limits would say no more than each element's allowance.
constexpr double fewest_samples = 16;

// Errors in units of their noise.
struct Sample {
  int64_t index = 0;
  double error = 0;
  /// What it may hold besides noise.
  double systematic = 0;
};

std::vector<Sample> samples_of(const Expected& expected, const Tensor& got) {
  const FloatFormat storage = format_of(got.dtype());
  std::vector<Sample> samples;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double right = expected.values()[i];
    if (!(expected.noise(i) > 0) || expected.waiver(i) || !(std::abs(got[i]) < storage.max()))
      continue;
    const double systematic = expected.allowance(i) - deviations_allowed * expected.noise(i);
    const double rounding = got[i] == 0 ? storage.min_normal() : storage.ulp(got[i]) / 2;
    samples.push_back({i, (got[i] - right) / expected.noise(i),
                       (std::max(systematic, 0.0) + rounding) / expected.noise(i)});
  }
  return samples;
}

// Elements that are one sum, as after a broadcast, have one error.
double independent_count(const Expected& expected, const std::vector<Sample>& samples) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(),
                         [&](const Sample& sample) { return expected.values()[sample.index]; });
  std::ranges::sort(values);
  return static_cast<double>(std::unique(values.begin(), values.end()) - values.begin());
}

// A rounded operand or a cut sum is off alike in all the elements that read it, such as a row of a
// product. A rounding to nearest of each running sum is not.
bool may_share_errors(const Arithmetic& arithmetic) {
  return arithmetic.operands || arithmetic.narrows_operands() ||
         arithmetic.sum_format().truncates();
}

// Takes out what the elements along each axis have in common.
void centre(std::vector<Sample>& samples, const Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisSplit split(shape, axis);
    if (split.length < 2) continue;
    const auto line_of = [&](const Sample& sample) {
      return sample.index / (split.length * split.inner) * split.inner + sample.index % split.inner;
    };
    std::vector<std::pair<double, double>> lines(split.outer * split.inner);
    for (const Sample& sample : samples) {
      lines[line_of(sample)].first += sample.error;
      lines[line_of(sample)].second += 1;
    }
    for (Sample& sample : samples)
      sample.error -= lines[line_of(sample)].first / lines[line_of(sample)].second;
  }
}

double mean_square_beyond_systematic(std::vector<Sample> samples, const Shape& shape, bool shared) {
  for (Sample& sample : samples)
    sample.error =
        std::copysign(std::max(std::abs(sample.error) - sample.systematic, 0.0), sample.error);
  if (shared) centre(samples, shape);
  double squares = 0;
  for (const Sample& sample : samples) squares += sample.error * sample.error;
  return squares / static_cast<double>(samples.size());
}

// The mean error, or that toward zero if it is more, beyond what may be systematic.
double bias_beyond_systematic(const Expected& expected, const std::vector<Sample>& samples) {
  double upward = 0;
  double outward = 0;
  double systematic = 0;
  for (const Sample& sample : samples) {
    upward += sample.error;
    outward += expected.values()[sample.index] < 0 ? -sample.error : sample.error;
    systematic += sample.systematic;
  }
  return (std::max(std::abs(upward), std::abs(outward)) - systematic) /
         static_cast<double>(samples.size());
}

// It lists the elements that are off by more than any but a rare honest one.
Fault statistical_fault(const Expected& expected, const Tensor& got, std::vector<Sample> samples,
                        const std::string& label, std::string message) {
  const auto excess = [](const Sample& sample) {
    return std::abs(sample.error) - sample.systematic;
  };
  const double cut = std::min(excess(std::ranges::max(samples, {}, excess)), 3.0);
  Evidence evidence(got.shape());
  for (const Sample& sample : samples) {
    const int64_t i = sample.index;
    if (excess(sample) >= cut)
      evidence.add(i, excess(sample), expected.values()[i], got[i], expected.allowance(i));
  }
  Fault fault = evidence.to_fault("values", label, "are furthest off");
  fault.message = std::move(message) + "; " + fault.message;
  fault.diagnosis.emplace_back(
      "no element is beyond its own allowance, so look for terms that are lost or stale");
  fault.wrong_by_kind = {{"values", fault.wrong}};
  return fault;
}

}  // namespace

std::optional<Fault> check_error_statistics(const Expected& expected, const Tensor& got,
                                            const Arithmetic& arithmetic,
                                            const std::string& label) {
  if (!expected.has_noise() || !expected.leeway().empty()) return std::nullopt;
  std::vector<Sample> samples = samples_of(expected, got);
  const double count = independent_count(expected, samples);
  if (count < fewest_samples) return std::nullopt;

  const bool shared = may_share_errors(arithmetic);
  // The noise is an upper bound, and the margin is for chance: one element may be at its limit.
  const double most_variance =
      1 + 10 / std::sqrt(count) + deviations_allowed * deviations_allowed / count;
  const double most_bias = shared ? 6 : 0.25 + 6 / std::sqrt(count);
  const double variance = mean_square_beyond_systematic(samples, got.shape(), shared);
  const double bias = bias_beyond_systematic(expected, samples);
  std::string message;
  if (bias > most_bias) {
    message = fmt::format(
        "the errors of {} sums lean one way by {:.3g} standard deviations of "
        "rounding, and {:.3g} is allowed",
        samples.size(), bias, most_bias);
  } else if (variance > most_variance) {
    message = fmt::format(
        "the errors of {} sums have {:.3g} times the variance of rounding, and "
        "{:.3g} is allowed",
        samples.size(), variance, most_variance);
  } else {
    return std::nullopt;
  }
  return statistical_fault(expected, got, std::move(samples), label, std::move(message));
}

}  // namespace opconform
