#include "core/ops/expected.hpp"

#include <algorithm>

#include "core/numerics/work_meter.hpp"

namespace opconform {
namespace {

// What it takes to compute one element, roughly.
constexpr int64_t terms_per_result = 16;

// The rule for an element adds the rounding of the stored result, so that one must not count twice.
double error_before_store(const Bounded& x, DType dtype) {
  if (!x.is_rounded || x.arithmetic->compute.digits >= fp32_format.digits ||
      x.arithmetic->compute != format_of(dtype) || !std::isfinite(x.value))
    return x.error;
  return std::max(x.error - x.arithmetic->u() * std::abs(x.value), 0.0);
}

}  // namespace

void Expected::set(int64_t i, const Bounded& result) {
  note_work(terms_per_result);
  values_.set(i, result.value);
  // An error is NaN where its analysis met an infinity, as 0 · ∞ or ∞ - ∞.
  const Bounded known = waive_if(std::isnan(result.error), result, Waiver::non_finite);
  if (known.is_waived()) waivers_.resize(size());
  if (!is_always_waived(i)) {
    set_allowance(i, error_before_store(known, values_.dtype()));
    if (known.noise > 0) noise_.resize(size());
    if (has_noise()) noise_[i] = known.noise;
    if (!waivers_.empty()) waivers_[i].reason = known.waiver();
  }
  match_ = Match::allowance;
}

void Expected::set_all(const std::vector<Bounded>& results) {
  for (int64_t i = 0; i < size(); ++i) set(i, results.at(i));
}

void Expected::set_exact(int64_t i, double value) {
  note_work(terms_per_result);
  values_.set(i, value);
  match_ = std::max(match_, Match::exact);
}

void Expected::set_all_exact(std::vector<double> values) {
  note_work(terms_per_result * size());
  values_ = Tensor(values_.type(), std::move(values));
  match_ = std::max(match_, Match::exact);
}

void Expected::waive(int64_t i, Waiver reason) {
  set_allowance(i, infinity);
  waivers_.resize(size());
  waivers_[i] = {reason, true};
}

void Expected::widen(int64_t i, double extra) {
  if (!std::isfinite(extra)) return waive(i, Waiver::non_finite);
  if (std::isfinite(values_[i])) set_allowance(i, allowance(i) + extra);
  match_ = Match::allowance;
}

void Expected::also_accept(int64_t i, double low, double high) {
  leeway_.push_back({i, low, high});
}

void Expected::accept_subgradients(int64_t i, double one_end, double other_end,
                                   std::optional<Convention> convention) {
  leeway_.push_back({i, std::min(one_end, other_end), std::max(one_end, other_end), true});
  if (convention) depart(*convention, leeway_.back());
}

void Expected::depart(Convention convention, const Leeway& answers) {
  departures_.push_back({convention, answers});
}

void Expected::depart(Convention convention, int64_t i, double answer) {
  depart(convention, {i, answer, answer});
}

void Expected::release(int64_t i, Convention convention, Waiver reason) {
  departures_.push_back({convention, {i}, reason});
}

void Expected::set_allowance(int64_t i, double error) {
  if (allowance_.empty()) allowance_.resize(size());
  allowance_[i] = error;
}

}  // namespace opconform
