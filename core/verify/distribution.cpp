#include "core/verify/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "core/tensor/random.hpp"
#include "core/verify/evidence.hpp"
#include "core/verify/sample_tests.hpp"

namespace opconform {
namespace {

using LawKind = Distribution::Kind;

// With so many, a tenth of the probability in the wrong place is beyond what chance explains. A
// normal distribution has that when its scale, or its mean, is off by a quarter of the scale.
constexpr double fewest_telling_draws = 2000;
// A value that rounding has made any coarser than this hides such a shift.
constexpr double widest_telling_value = 0.05;

double outcome_of(const Distribution& law, double x) {
  return law.kind == LawKind::zero_or_not ? static_cast<double>(x != 0) : x;
}

// It is taken from the reference's sample, so that a backend cannot add to it. A discrete draw
// tells as much as it is unsure: one of a coin that always falls one way tells nothing.
Coverage sample_coverage(const Distribution& law, const Tensor& sample) {
  const FloatFormat format = format_of(sample.dtype());
  double telling = 0;
  int64_t certain = 0;
  for (int64_t i = 0; i < sample.size(); ++i) {
    const double x = sample.is_floating() ? format.round(sample[i]) : sample[i];
    const double width = law.quantiles(i, x).value_or(Quantiles{}).width();
    if (law.kind != LawKind::continuous) {
      telling += 1 - width;
    } else if (width <= widest_telling_value) {
      ++telling;
    }
    certain += width == 1 && law.kind != LawKind::zero_or_not ? 1 : 0;
  }
  const bool suffices = telling >= fewest_telling_draws && law.resolution <= widest_telling_value;
  const int64_t checked = suffices ? sample.size() : certain;
  return {checked, sample.size() - checked};
}

// A discrete value stands for a whole range of uniform numbers. One picked at random from that
// range is uniform again.
DrawnElement element_of(const Distribution& law, Quantiles range, double x, RandomStream& random) {
  const double chance = std::min(range.width() + 2 * law.resolution, 1.0);
  if (law.kind != LawKind::continuous)
    range.low = range.high = random.uniform(range.low, range.high);
  return {std::max(range.low - law.resolution, 0.0), std::min(range.high + law.resolution, 1.0),
          outcome_of(law, x), chance};
}

std::string moments_of(const Distribution& law, const Tensor& sample) {
  const auto count = static_cast<double>(sample.size());
  double mean = 0;
  for (int64_t i = 0; i < sample.size(); ++i) mean += outcome_of(law, sample[i]) / count;
  if (law.kind == LawKind::zero_or_not) return fmt::format("{:.3g}% zeros", 100 * (1 - mean));
  double variance = 0;
  for (int64_t i = 0; i < sample.size(); ++i) variance += std::pow(sample[i] - mean, 2) / count;
  return fmt::format("mean {:.4g} and deviation {:.4g}", mean, std::sqrt(variance));
}

std::optional<Fault> fault_in_sample(const TensorPair& pair, const Distribution& law, Draws draws) {
  const auto fault = [&](std::string message) {
    return Fault{"distribution", pair.label, std::move(message)};
  };
  const std::optional<Repeat> repeat = find_repeat(draws);
  const std::optional<std::string> misfit = find_misfit(draws);
  // Each can cause the other: a short period misfits, and a wrong law makes unlikely runs common.
  if (repeat && (!misfit || 4 * repeat->length >= std::ssize(draws))) {
    if (repeat->length + 1 == std::ssize(draws)) return fault("not random: all draws are equal");
    return fault(
        fmt::format("not independent: the {} draws from element {} on repeat those from {}",
                    repeat->length, repeat->second, repeat->first));
  }
  if (misfit) {
    Fault found = fault(fmt::format("does not follow {}: {}", law.name, *misfit));
    found.diagnosis = {"it has " + moments_of(law, *pair.got)};
    return found;
  }
  if (const auto dependence = find_dependence(draws, pair.got->shape()))
    return fault("not independent: " + *dependence);
  return std::nullopt;
}

}  // namespace

Judgement verify_distribution(const TensorPair& pair) {
  const Distribution& law = *pair.expected->distribution();
  const Tensor& got = *pair.got;
  Judgement judgement{.tensors = {{pair.label, sample_coverage(law, pair.expected->values())}}};
  RandomStream random(0, "quantiles");
  Evidence impossible(got.shape());
  std::vector<DrawnElement> draws;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (const std::optional<Quantiles> range = law.quantiles(i, got[i])) {
      draws.push_back(element_of(law, *range, got[i], random));
    } else {
      impossible.add(i, 0, {}, {}, 0);
    }
  }
  if (impossible.count() > 0) {
    Fault fault = impossible.to_fault("distribution", pair.label, "impossible under " + law.name);
    fault.message += "; the first is " + got.element_text(impossible.indices().front());
    fault.worst.clear();
    judgement.faults.push_back(std::move(fault));
  } else if (std::optional<Fault> fault = fault_in_sample(pair, law, draws)) {
    judgement.faults.push_back(std::move(*fault));
  }
  return judgement;
}

}  // namespace opconform
