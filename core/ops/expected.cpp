#include "core/ops/expected.hpp"

#include <algorithm>

namespace opconform {

void Expected::set(int64_t i, const Bounded& result) {
  values_.set(i, result.value);
  // A NaN would fail every comparison. It comes of infinities in the analysis, so nothing is known.
  set_allowance(i, std::isnan(result.error) ? unbounded : result.error);
  match_ = Match::allowance;
}

void Expected::set_all(const std::vector<Bounded>& results) {
  for (int64_t i = 0; i < size(); ++i) set(i, results.at(i));
}

void Expected::set_exact(int64_t i, double value) {
  values_.set(i, value);
  match_ = std::max(match_, Match::exact);
}

void Expected::set_undefined(int64_t i) {
  set_allowance(i, unbounded);
  undefined_.resize(size());
  undefined_[i] = true;
}

void Expected::also_accept(int64_t i, double low, double high) {
  leeway_.push_back({i, low, high});
}

void Expected::accept_subgradients(int64_t i, double one_end, double other_end) {
  leeway_.push_back({i, std::min(one_end, other_end), std::max(one_end, other_end), true});
}

void Expected::set_allowance(int64_t i, double error) {
  if (allowance_.empty()) allowance_.resize(size());
  allowance_[i] = error;
}

}  // namespace opconform
