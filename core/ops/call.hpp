// An op applied to operands: what a definition's constraints and formulas read.
#pragma once

#include <string_view>
#include <vector>

#include "core/numerics/bounded.hpp"
#include "core/tensor/attribute.hpp"

namespace opconform {

struct Op;

/// By operand position. Null where an optional one is left out.
using Operands = std::vector<TensorPtr>;

/// `check_call` makes one, and completes its attributes and output types.
struct Call {
  const Op* op = nullptr;
  Attributes attributes;
  Operands inputs;
  std::vector<bool> wanted_outputs;
  /// Of all the outputs that the op can give here, wanted or not.
  std::vector<TensorType> output_types;
  Arithmetic arithmetic;
  /// The earliest of the op's revisions that gives this call its result.
  uint32_t revision = 1;
  /// What a backend gave for the outputs, or nothing. Where the op leaves a choice, such as a mask
  /// or a tie, an op that `follows_backend` expects what follows from the backend's. They may have
  /// any shapes and values.
  Operands given_outputs;

  /// Whether the results are drawn at random, so that the reference's are only one sample.
  bool is_random() const;
  /// Null if there is none.
  const Tensor* given_output(size_t i) const {
    return i < given_outputs.size() ? given_outputs[i].get() : nullptr;
  }
  /// Whether the formulas are to give the result of revision 1, where a later one changed it.
  bool has_older_meaning() const;

  bool has_input(size_t i) const { return i < inputs.size() && inputs[i] != nullptr; }
  const Tensor& input(size_t i) const;
  /// Such a call has types, and cannot be evaluated.
  bool has_hollow_input() const;
  bool wants_output(size_t i) const { return i < wanted_outputs.size() && wanted_outputs[i]; }

  /// An element, or a float attribute's value, as the start of a formula in Bounded.
  Bounded read(double value) const { return operand(arithmetic, value); }

  bool has(std::string_view name) const { return attributes.contains(name); }
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const std::vector<int64_t>& integers(std::string_view name) const;
  const std::vector<float>& reals(std::string_view name) const;
  DType dtype(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;
  /// An axis attribute, counted from the front of input 0.
  int64_t axis(std::string_view name = "axis") const;
};

}  // namespace opconform
