// How a backend computes, as a list of rules. docs/profiles.md describes them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/numerics/convention.hpp"
#include "core/ops/op.hpp"

namespace opconform {

enum class Direction { forward, backward };

/// What a backend may hold in the tensors' own type on the way to a result.
enum class Stored { intermediates, statistics, partial_sums, positions, product_before_bias };

/// What a backend may promise of its results, to the bit.
enum class Property { repeatable, batch_invariant, thread_invariant };

/// What is absent is left as earlier rules have it.
struct ProfileRule {
  bool operator==(const ProfileRule&) const = default;

  /// The calls that it is about. What is empty matches all.
  std::vector<DType> dtypes;
  std::vector<std::string> ops;
  std::optional<Direction> direction;
  /// Why it is there, such as the evidence of `probe`.
  std::string note;

  /// Setting it also forgets the accumulator of earlier rules.
  std::optional<FloatFormat> compute;
  /// A format of fp64 says that operands are taken as they are.
  std::optional<OperandFormat> operands;
  std::optional<Accumulator> accumulator;
  std::optional<bool> flushes_subnormals;
  std::optional<bool> saturates;
  std::optional<bool> is_finite_only;
  std::map<Stored, bool> stored;
  std::optional<bool> int8_activations;
  std::optional<bool> int8_weights;
  std::optional<ConvolutionMethod> convolution;
  std::map<Function, Budget> functions;
  /// Whether each is granted.
  std::map<Leniency, bool> leniencies;
  /// Whether each binds.
  std::map<Convention, bool> conventions;
  /// Each is checked. This says whether it is promised, so that breaking it is a finding.
  std::map<Property, bool> properties;
};

/// Without rules: float32 arithmetic, rounded once, with the usual leniencies and all conventions.
struct Profile {
  /// Later rules override earlier ones.
  void append(const Profile& later) {
    rules.insert(rules.end(), later.rules.begin(), later.rules.end());
  }
  bool operator==(const Profile&) const = default;

  std::vector<ProfileRule> rules;
};

/// Its leniencies are all that may be granted. It keeps the call's bound on sums.
Arithmetic arithmetic_for(const Profile& profile, const Call& call, Direction direction);
/// Whether it rounds more than float32 arithmetic does.
bool is_coarse(const Arithmetic& arithmetic, const Op& op);
/// Those that do not bind.
std::set<Convention> open_conventions(const Profile& profile, const Call& call,
                                      Direction direction);

/// Those to check, and whether each is promised.
std::map<Property, bool> properties_for(const Profile& profile, const Call& call,
                                        Direction direction);

/// The names of the ops that a matrix unit serves.
std::vector<std::string> product_ops();

}  // namespace opconform
