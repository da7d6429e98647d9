// The definition of one op. All that the harness knows of an op is here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/call.hpp"
#include "core/ops/expected.hpp"
#include "core/ops/operand.hpp"

namespace opconform {

class Draw;

struct AttributeSpec {
  std::string name;
  AttributeKind kind = AttributeKind::integer;
  bool is_required = false;
  std::optional<AttributeValue> default_value;
  /// A default that depends on the operands. It runs before the constraints, so on any shapes.
  AttributeValue (*derive_default)(const Call&) = nullptr;
  std::string default_text;
  /// For text: the values allowed.
  std::vector<std::string> choices;
  /// For an integer: it is 0 or 1.
  bool is_flag = false;
  /// For a dtype.
  bool takes_small_types = false;
};

/// As the manual writes it: "int", "floats", "dtype" and so on.
std::string_view name_of(AttributeKind kind);

AttributeSpec attribute(std::string name, AttributeValue default_value);
AttributeSpec flag_attribute(std::string name, bool default_value);
/// The first choice is the default.
AttributeSpec choice_attribute(std::string name, std::vector<std::string> choices);
AttributeSpec required_attribute(std::string name, AttributeKind kind);
AttributeSpec with_small_types(AttributeSpec dtype);
/// One that stays absent when it is not given.
AttributeSpec optional_attribute(std::string name, AttributeKind kind);
AttributeSpec derived_attribute(std::string name, AttributeKind kind, std::string default_text,
                                AttributeValue (*derive)(const Call&));

/// What is wrong with a call, with the numbers, or nothing.
using Violation = std::optional<std::string>;

/// Constraints are numbered C1, C2... by position and checked in that order, so each may rely on
/// those before it. Operand counts, dtypes, flags and choices are checked before any of them.
struct Constraint {
  /// The input or attribute that an error message points at.
  std::string subject;
  std::string rule;
  std::function<Violation(const Call&)> check;
};

/// Calls that revision 1 of an op refuses, or gives another result. Only these are sent with a
/// later revision, so that a plugin which knows revision 1 declines them and keeps all others.
struct Revision {
  uint32_t number = 2;
  /// Which calls, for the manual.
  std::string calls;
  /// Given a call that meets the constraints.
  bool (*applies)(const Call&) = nullptr;
  /// Revision 1 takes these calls too. The formulas give its result if `Call::has_older_meaning`.
  bool changes_results = false;
};

struct Op {
  std::string name;
  std::string family;
  /// The formula or meaning, in a sentence or two.
  std::string summary;
  /// The rule for NaN, infinities, empty tensors, ties and kinks, where each applies.
  std::string conventions;
  /// How the allowance is derived, for the outputs and the gradients.
  std::string allowance;
  /// Those that the formulas ask `Arithmetic::leniencies` about.
  std::vector<Leniency> leniencies;

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<AttributeSpec> attributes;
  std::vector<Constraint> constraints;

  /// The dtype, shape and LoD of every output, optional ones too.
  std::function<std::vector<TensorType>(const Call&)> infer;
  /// Sets every output that `infer` gave.
  std::function<void(const Call&, Expectation& y)> forward;
  /// Sets the gradient of every floating input that is differentiable. dy holds a tensor for each
  /// floating output, zero if no gradient came in. Empty for an op without gradients.
  std::function<void(const Call&, const Operands& dy, Expectation& dx)> backward;
  /// Draws a valid call.
  std::function<void(Draw&)> draw;

  /// `infer` gives the output's layout, and its filler lanes must be zero.
  bool converts_layout = false;
  std::vector<Revision> revisions;
  /// Set only on the definitions of older_meaning.hpp.
  bool is_superseded = false;

  /// Set if the shapes that `infer` gives depend on data: the largest that any data could give,
  /// which are all that a backend is told.
  std::function<std::vector<Shape>(const Call&)> largest_shapes;
  /// Whether the call's results are drawn at random. Null for an op that never draws.
  bool (*is_random)(const Call&) = nullptr;
  /// The formulas read `Call::given_outputs`.
  bool follows_backend = false;

  bool has_data_shapes() const { return static_cast<bool>(largest_shapes); }
  uint32_t newest_revision() const;
  /// Whether it has a matrix product or a convolution of floating inputs.
  bool is_product() const;
  /// The declaration that an operand position falls under, or null past the last.
  const Input* input_at(size_t i) const;
  const Output* output_at(size_t i) const;
  const AttributeSpec* find_attribute(std::string_view attribute_name) const;
};

}  // namespace opconform
