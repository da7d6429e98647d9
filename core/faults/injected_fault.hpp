// A deliberate kernel bug, as a function from a call and its right results to wrong ones.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/ops/op.hpp"
#include "core/tensor/view.hpp"

namespace opconform::faults {

/// One run of a kernel. Results are outputs going forward, and input gradients going backward.
struct KernelRun {
  bool is_backward() const { return incoming != nullptr; }
  const Tensor& input(size_t i) const { return call.input(i); }

  const Call& call;
  /// Null going forward. Else a gradient for each output, where null is zero.
  const Operands* incoming = nullptr;
  /// Not yet rounded, and null where a result is not asked for.
  Operands right;

  /// The kernel was prepared for other shapes.
  bool is_reshaped = false;
  /// The gradient of input 0 is written over the incoming gradient of output 0.
  bool overwrites_incoming = false;
  /// What the kernel gave on its first run, if this is a later one.
  const Operands* first_results = nullptr;
};

/// What a faulty kernel gives in place of the right results.
struct Corruption {
  struct Element {
    size_t result = 0;
    int64_t index = 0;
  };

  explicit operator bool() const { return !results.empty(); }

  /// Empty off the fault's trigger. A result of another type means that the kernel believes in it.
  Operands results;
  std::vector<Element> unwritten;
};

/// An operand with strides, as a kernel sees it.
struct StridedOperand {
  Shape shape;
  /// From the element [0, 0, ...].
  View view;
  /// Of one element.
  int64_t bytes = 0;
  uintptr_t address = 0;
};

/// A fault in where a kernel finds the elements of a view. It shows only in memory, so it has no
/// Corruption.
struct AddressFault {
  /// The form of view in which it shows.
  ViewForm form{};
  bool is_in_outputs = false;
  /// Of each element, in place of `element_offsets`.
  std::vector<int64_t> (*offsets)(const StridedOperand&) = nullptr;
};

enum class Direction { forward, backward, both };

struct InjectedFault {
  bool concerns(const Op& op, bool backward) const;

  std::string id;
  /// "reported", or the name of a generic kind.
  std::string kind;
  std::string summary;
  /// The upstream report or commit, for a reported fault.
  std::string source;
  /// Empty: every op.
  std::vector<std::string> ops;
  Direction direction = Direction::forward;
  /// The attribute or operand that a generic fault is about.
  std::string subject;
  /// Some call is known to show it, so it is never excused as having no effect.
  bool is_certain = true;

  /// For a run that the fault `concerns`.
  std::function<Corruption(const KernelRun&)> corrupt;

  /// Its results may have other types, which the plugin then reports as its own inference.
  bool infers_types = false;
  /// It depends on what happened to the kernel before, or on where its results go.
  bool needs_history = false;
  std::optional<AddressFault> in_addresses;
};

inline constexpr const char* reported_kind = "reported";

/// F01 to F30, and then each generic fault on each op and gradient that can have it.
std::vector<InjectedFault> all_faults();

/// Takes an id of `all_faults`, or a generic one that leaves out the subject or the op to mean all
/// of them. Throws std::invalid_argument.
InjectedFault find_fault(const std::string& id);

}  // namespace opconform::faults
