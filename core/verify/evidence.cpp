#include "core/verify/evidence.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/verify/diagnosis.hpp"
#include "core/verify/error_map.hpp"

namespace opconform {
namespace {

constexpr size_t worst_kept = 8;

}  // namespace

Scalar scalar_at(const Tensor& tensor, int64_t i) {
  if (tensor.is_floating()) return tensor[i];
  if (tensor.dtype() == DType::uint64) return static_cast<uint64_t>(tensor.integer(i));
  return tensor.integer(i);
}

void Evidence::add(int64_t flat, double severity, const Scalar& expected, const Scalar& got,
                   double allowed) {
  Index at = coordinates(shape_, flat);
  if (indices_.empty()) lowest_ = highest_ = at;
  indices_.push_back(flat);
  for (size_t axis = 0; axis < at.size(); ++axis) {
    lowest_[axis] = std::min(lowest_[axis], at[axis]);
    highest_[axis] = std::max(highest_[axis], at[axis]);
  }
  if (worst_.size() == worst_kept && severity <= worst_.back().severity) return;
  const auto place = std::find_if(worst_.begin(), worst_.end(),
                                  [&](const Ranked& other) { return other.severity < severity; });
  worst_.insert(place, {severity, {std::move(at), expected, got, allowed}});
  if (worst_.size() > worst_kept) worst_.pop_back();
}

Fault Evidence::to_fault(std::string kind, std::string tensor, const std::string& predicate) const {
  Fault fault{std::move(kind), std::move(tensor), "", count(), element_count(shape_)};
  fault.message = fmt::format("{} of {} elements {}{}", count(), fault.total, predicate, region());
  for (const Ranked& ranked : worst_) fault.worst.push_back(ranked.element);
  fault.diagnosis = diagnose_positions(shape_, indices_);
  fault.map = map_positions(shape_, indices_);
  return fault;
}

// The box around the wrong elements, as a NumPy slice, if it is less than the whole tensor.
std::string Evidence::region() const {
  if (count() == 1) return shape_.empty() ? "" : ", at " + to_string(lowest_);
  std::string slices;
  bool is_whole = true;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const int64_t low = lowest_[axis];
    const int64_t end = highest_[axis] + 1;
    slices += axis == 0 ? "" : ", ";
    if (end - low == shape_[axis]) {
      slices += ":";
      continue;
    }
    is_whole = false;
    slices += end - low == 1 ? std::to_string(low) : fmt::format("{}:{}", low, end);
  }
  return is_whole ? "" : fmt::format(", all within [{}] of {}", slices, to_string(shape_));
}

}  // namespace opconform
