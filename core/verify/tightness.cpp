#include "core/verify/tightness.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace opconform {
namespace {

constexpr double widest_share = 0.25;

}  // namespace

Tightness::Tightness(const Criterion& criterion, const Expected* if_flushed)
    : criterion_(criterion), if_flushed_(if_flushed) {
  if (!criterion.expected().is_floating()) return;
  const FloatFormat storage = format_of(criterion.expected().dtype());
  smallest_ = storage.min_subnormal() / 2;
  largest_ = storage.max();
}

bool Tightness::shows_fault(int64_t i) {
  const double room = slack(i);
  const double size = stored_size(i);
  // A NaN or an infinity must be matched exactly.
  if (!std::isfinite(size) && std::isfinite(room)) return true;
  return std::isfinite(room) && (room <= widest_share * size || is_small_beside_median(room));
}

// The median takes a sort. The smallest size takes one pass, and decides for most exact zeros.
bool Tightness::is_small_beside_median(double room) {
  if (!least_size_) least_size_ = smallest_size();
  return room <= widest_share * *least_size_ || room <= widest_share * typical_size();
}

[[gnu::noinline]] double Tightness::smallest_size() const {
  double least = 1;
  for (int64_t i = 0, count = criterion_.expected().size(); i < count; ++i)
    least = std::min(least, stored_size(i) > 0 ? stored_size(i) : 1);
  return least;
}

bool Tightness::shows_fault_alone(int64_t i) {
  const double size = stored_size(i);
  return size > 0 && std::isfinite(size) ? slack(i) <= widest_share * size : shows_fault(i);
}

double Tightness::slack(int64_t i) const {
  const double own = criterion_.slack(i);
  if (if_flushed_ == nullptr) return own;
  const double right = criterion_.expected()[i];
  const double other = if_flushed_->values()[i];
  if (if_flushed_->waiver(i)) return infinity;
  if (is_same_value(right, other)) return own;
  const double apart = std::abs(other - right);
  return std::isfinite(apart) ? std::max(own, apart) : infinity;
}

double Tightness::stored_size(int64_t i) const {
  const double size = std::abs(criterion_.expected()[i]);
  return size <= smallest_ ? 0 : size;
}

// The median of the sizes that are not zero. The rms would let one huge element vouch for the rest.
[[gnu::noinline]] double Tightness::median_size() const {
  std::vector<double> sizes;
  for (int64_t i = 0; i < criterion_.expected().size(); ++i) {
    const double size = stored_size(i);
    if (size > 0 && size <= largest_ && size != infinity && !criterion_.waiver(i))
      sizes.push_back(size);
  }
  // A tensor of zeros has no scale but that of the inputs which people write.
  if (sizes.empty()) return 1;
  const auto middle = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

}  // namespace opconform
