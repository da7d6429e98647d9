// Expanding `vary`: one case for each combination of the variables' values.
#pragma once

#include <string>
#include <vector>

#include "core/cases/field.hpp"

namespace opconform {

inline constexpr int64_t max_combinations = 1'000'000;

/// Combinations are numbered with the last variable changing fastest, and made only when asked for.
class Variations {
 public:
  /// `entry` is a case as written, with or without "vary". Throws CaseError.
  explicit Variations(const Field& entry);

  int64_t count() const { return count_; }
  /// "/C=1/L=nchw"
  std::string suffix(int64_t combination) const;
  /// `field` with each "$C" and "$C.field" replaced. Throws CaseError.
  json::Value substitute(const Field& field, int64_t combination) const;

 private:
  struct Variable {
    std::string name;
    std::vector<json::Value> values;
    std::vector<std::string> labels;
    int64_t period = 1;

    size_t choice(int64_t combination) const { return combination / period % values.size(); }
  };

  std::optional<json::Value> replace(const Field& field, int64_t combination) const;
  json::Value look_up(const Field& reference, int64_t combination) const;

  std::vector<Variable> variables_;
  int64_t count_ = 1;
};

}  // namespace opconform
