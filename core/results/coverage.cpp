#include "core/results/coverage.hpp"

#include <cmath>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {

Coverage& Coverage::operator+=(const Coverage& other) {
  checked += other.checked;
  loose += other.loose;
  for (const auto& [reason, count] : other.waived) waived[reason] += count;
  return *this;
}

int64_t Coverage::all_waived() const {
  int64_t sum = 0;
  for (const auto& [reason, count] : waived) sum += count;
  return sum;
}

std::string to_string(const Coverage& coverage) {
  std::vector<std::string> rest;
  if (coverage.loose > 0) rest.push_back(fmt::format("{} loose", coverage.loose));
  for (const auto& [reason, count] : coverage.waived)
    rest.push_back(fmt::format("{} waived as {}", count, reason));
  const std::string text =
      fmt::format("{} of {} elements checked", coverage.checked, coverage.total());
  return rest.empty() ? text : fmt::format("{} ({})", text, fmt::join(rest, ", "));
}

std::string checked_share(const Coverage& coverage) {
  if (coverage.checked == coverage.total()) return "100%";
  const double share =
      static_cast<double>(coverage.checked) / static_cast<double>(coverage.total());
  return fmt::format("{:.1f}%", std::floor(1000 * share) / 10);
}

}  // namespace opconform
