// How a backend failed and by how much, in terms that can be compared between nights.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/result.hpp"

namespace opconform {

/// In a known finding, what is left out is not limited.
struct Symptom {
  bool operator==(const Symptom&) const = default;

  /// One of `symptom_kinds`.
  std::string kind;
  /// The tensor, or for a call without an answer, "forward" or "backward".
  std::string where;
  /// Of the tensor's elements that have it.
  std::optional<double> share;
  /// For `values`. See ErrorSize.
  std::optional<double> abs;
  std::optional<double> rel;
};

/// Those of a fault, those that a wrong NaN or infinity has in place of `values`, and verdicts.
inline constexpr auto symptom_kinds = std::to_array<std::string_view>({"values",
                                                                       "nan",
                                                                       "infinity",
                                                                       "lost_nan",
                                                                       "lost_infinity",
                                                                       "unwritten",
                                                                       "shape",
                                                                       "dtype",
                                                                       "lod",
                                                                       "filler",
                                                                       "out_of_bounds",
                                                                       "input_changed",
                                                                       "distribution",
                                                                       "not_refused",
                                                                       "repeatable",
                                                                       "batch-invariant",
                                                                       "thread-invariant",
                                                                       "error",
                                                                       "crash",
                                                                       "timeout",
                                                                       "fail",
                                                                       "flaky"});

/// The kind of symptom of one wrong element. `expected` is rounded to the tensor's type.
std::string_view kind_of_error(double expected, double got);

/// None unless the result is a finding.
std::vector<Symptom> symptoms_of(const Result& result);

/// Whether two sightings had the same inputs. If not, more of their difference may be chance.
enum class Data { same, other };

/// What the result has that `known` does not cover: a new kind, another tensor, or a clearly larger
/// error. Nothing if it is covered.
std::optional<std::string> excess_over(const std::vector<Symptom>& known, const Result& result,
                                       Data data);

/// Whether `known` lists a symptom that the result has not, or one that is clearly larger.
bool overstates(const std::vector<Symptom>& known, const Result& result);

}  // namespace opconform
