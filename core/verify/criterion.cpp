#include "core/verify/criterion.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace opconform {
namespace {

bool by_index(const Leeway& a, const Leeway& b) { return a.index < b.index; }

double integer_distance(const Tensor& a, const Tensor& b, int64_t i) {
  const auto x = static_cast<uint64_t>(a.integer(i));
  const auto y = static_cast<uint64_t>(b.integer(i));
  const bool a_is_less = a.dtype() == DType::uint64 ? x < y : a.integer(i) < b.integer(i);
  return static_cast<double>(a_is_less ? y - x : x - y);
}

}  // namespace

Criterion::Criterion(const Expected& reference, const Standard& standard, const Tensor* typed)
    : reference_(reference),
      expected_(typed != nullptr && !standard.tolerance.is_derived() ? *typed : reference.values()),
      tolerance_(standard.tolerance),
      binds_sign_of_zero_(standard.strict && reference.match() == Match::copy &&
                          (reference.specifies_sign_of_zero() ||
                           !standard.open_conventions.contains(Convention::sign_of_zero))),
      limits_(is_derived() ? standard.arithmetic.limits[expected_.dtype()] : RangeLimits{}),
      reads_flushed_(standard.arithmetic.reading.flushes),
      storage_(format_of(expected_.dtype())),
      compute_(standard.arithmetic.compute),
      flush_limit_(standard.arithmetic.wide().min_normal()) {
  for (int64_t i = 0; tolerance_.rel_max > 0 && i < expected_.size(); ++i) {
    const double size = std::abs(expected_[i]);
    if (std::isfinite(size)) largest_expected_ = std::max(largest_expected_, size);
  }
  // An explicit tolerance replaces the analysis of rounding, but not the freedom at a kink.
  for (const Leeway& leeway : reference.leeway()) {
    if (leeway.subgradient ? !standard.strict : is_derived()) leeway_.push_back(leeway);
  }
  for (const Departure& departure : reference.departures()) {
    if (!standard.open_conventions.contains(departure.convention)) continue;
    if (departure.waiver) {
      released_.emplace(departure.answers.index, *departure.waiver);
    } else {
      leeway_.push_back(departure.answers);
    }
  }
  std::sort(leeway_.begin(), leeway_.end(), by_index);
}

bool Criterion::is_exact() const {
  if (is_derived()) return reference_.match() != Match::allowance;
  return tolerance_.kind == Tolerance::Kind::exact;
}

ElementVerdict Criterion::judge(int64_t i, const Tensor& got) const {
  if (waiver(i)) return {};
  ElementVerdict verdict = got.is_floating() ? judge_real(i, got[i]) : judge_integer(i, got);
  if (!verdict.accepted && (is_in_leeway(i, got[i]) || stands_in(i, got[i])))
    return {.allowed = verdict.allowed};
  return verdict;
}

bool Criterion::is_met_to_the_bit(const Tensor& got) const {
  if (!is_derived() || !is_exact() || limits_.flushes_subnormals || !leeway_.empty() ||
      !released_.empty() || reference_.has_waivers() || got.size() == 0)
    return false;
  if (!got.is_floating()) return got.integers() == expected_.integers();
  return std::memcmp(got.reals().data(), expected_.reals().data(), got.size() * sizeof(double)) ==
         0;
}

std::optional<Waiver> Criterion::waiver(int64_t i) const {
  if (!released_.empty() && released_.contains(i)) return released_.at(i);
  return is_derived() || reference_.is_always_waived(i) ? reference_.waiver(i) : std::nullopt;
}

double Criterion::slack(int64_t i) const {
  const double value = expected_[i];
  double room = 0;
  if (!std::isfinite(value) || is_exact()) {
    room = 0;
  } else if (!expected_.is_floating()) {
    room = std::floor(allowed_around(i, value));
  } else if (is_derived()) {
    room = reference_.allowance(i) + flush_limit_;
  } else {
    room = std::max(allowed_around(i, value) - storage_.ulp(value) / 2, 0.0);
  }
  if (may_flush(i)) room = std::max(room, std::abs(value));
  for (const Leeway& range : leeway_of(i)) {
    // Of neighbouring integers, each is an answer of its own, with nothing between them.
    const double width = range.high - range.low - (expected_.is_floating() ? 0 : 1);
    if (!range.subgradient && width > 0)
      room = std::max(room, std::isnan(value) ? infinity : width / 2);
  }
  return room;
}

ElementVerdict Criterion::judge_integer(int64_t i, const Tensor& got) const {
  const double error = integer_distance(expected_, got, i);
  const double allowed = allowed_around(i, expected_[i]);
  return {.accepted = error <= allowed, .error = error, .allowed = allowed};
}

ElementVerdict Criterion::judge_real(int64_t i, double got) const {
  const double expected = is_exact() ? storage_.round(expected_[i]) : expected_[i];
  if (!std::isfinite(expected)) {
    const bool same = got == expected || (std::isnan(got) && std::isnan(expected));
    return {.accepted = same, .error = same ? 0 : infinity};
  }
  const double allowed = allowed_around(i, expected);
  if (!std::isfinite(got)) {
    const bool accepted = is_overflow(i, got);
    return {.accepted = accepted, .error = accepted ? 0 : infinity, .allowed = allowed};
  }
  if (got == 0 && expected == 0 && binds_sign_of_zero_) {
    const double copied = reference_.values()[i];
    return {.accepted = std::signbit(got) == std::signbit(copied), .allowed = allowed};
  }
  const double error = std::abs(got - expected);
  return {.accepted = error <= allowed, .error = error, .allowed = allowed};
}

double Criterion::allowed_around(int64_t i, double value) const {
  if (is_exact()) return 0;
  const double size = std::abs(value);
  if (is_derived()) {
    const double error = reference_.allowance(i);
    return error + storage_.ulp(size + error) / 2 + flush_limit_;
  }
  const double ulp = expected_.is_floating() ? storage_.ulp(size) : 1;
  return tolerance_.abs + tolerance_.rel * size + tolerance_.rel_max * largest_expected_ +
         tolerance_.ulp * ulp;
}

bool Criterion::may_flush(int64_t i) const {
  return limits_.flushes_subnormals &&
         std::abs(expected_[i]) - reference_.allowance(i) < storage_.min_normal();
}

// Whether `got` is what the backend has in place of a value that it lacks.
bool Criterion::stands_in(int64_t i, double got) const {
  // A zero is not flushed, so in a strict case it keeps its sign.
  const bool is_flushed =
      got == 0 ? expected_[i] != 0 : reads_flushed_ && storage_.is_subnormal(got);
  if (is_flushed && may_flush(i)) return true;
  if (!limits_.saturates) return false;
  const double size = std::abs(got);
  const bool is_largest = size == storage_.max() || size == storage_.round(compute_.max());
  if (std::isnan(expected_[i])) return limits_.is_finite_only && (got == 0 || is_largest);
  return is_largest && (got < 0 ? -expected_[i] : expected_[i]) + reference_.allowance(i) >= size;
}

// Whether `got` is the infinity that a value within the allowance rounds to.
bool Criterion::is_overflow(int64_t i, double got) const {
  if (!is_derived() || is_exact() || std::isnan(got)) return false;
  const double furthest = expected_[i] + std::copysign(reference_.allowance(i), got);
  return storage_.round(furthest) == got || compute_.round(furthest) == got;
}

std::span<const Leeway> Criterion::leeway_of(int64_t i) const {
  if (leeway_.empty()) return {};
  const auto [first, last] = std::equal_range(leeway_.begin(), leeway_.end(), Leeway{i}, by_index);
  return {first, last};
}

bool Criterion::is_in_leeway(int64_t i, double got) const {
  const auto end_of = [&](double value, double outwards) {
    if (!std::isfinite(value)) return value;
    if (is_exact() && expected_.is_floating()) return storage_.round(value);
    return value + outwards * allowed_around(i, value);
  };
  return std::ranges::any_of(leeway_of(i), [&](const Leeway& range) {
    if (std::isnan(got)) return std::isnan(range.low) || std::isnan(range.high);
    return got >= end_of(range.low, -1) && got <= end_of(range.high, 1);
  });
}

}  // namespace opconform
