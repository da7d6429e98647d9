// Expanding `vary`: one case for each combination of the variables' values.
#pragma once

#include <string>
#include <vector>

#include "core/cases/covering.hpp"
#include "core/cases/field.hpp"

namespace opconform {

inline constexpr int64_t max_combinations = 1'000'000;

/// Combinations are numbered with the last variable changing fastest, and made only when asked for.
class Variations {
 public:
  /// `entry` is a case as written, with or without "vary". `definitions` is the "define" of its
  /// file, or null. Throws CaseError.
  Variations(const Field& entry, json::Value definitions);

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
  };
  struct Expansion;

  void add_variable(const std::string& name, const Field& list);
  void choose_cover(const Field& cover);
  Choices choices(int64_t combination) const;
  std::optional<json::Value> replace(const Field& field, Expansion& expansion) const;
  bool is_formula(const json::Value& value) const;
  json::Value look_up(const Field& reference, const Choices& chosen) const;

  json::Value definitions_;
  std::vector<Variable> variables_;
  /// Empty: all combinations.
  std::vector<Choices> cover_;
  int64_t count_ = 1;
};

}  // namespace opconform
