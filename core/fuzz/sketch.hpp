// A case of one op, in the form that is easiest to change: for drawing and for shrinking.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cases/case.hpp"
#include "core/ops/draw.hpp"

namespace opconform::fuzz {

/// Copies share their tensors. A float64 tensor follows the run's precision.
struct Sketch : Sample {
  struct Role {
    bool is_constant = false;
    bool has_gradient = false;
  };

  /// Whether the input is given, and does not decide a shape or an axis.
  bool is_data(size_t input) const;
  int64_t input_elements() const;

  const Op* op = nullptr;
  /// One for each input.
  std::vector<Role> roles;
  Source incoming_gradient;
  /// Absent: a gradient enters every output that takes one.
  std::optional<size_t> only_differentiated_output;
  SumBound sums = SumBound::worst;
  bool is_strict = false;
};

/// Of one operand. Shrinking tries hundreds of cases, and spells out each.
inline constexpr int64_t most_shrunk_elements = int64_t{1} << 16U;

/// It keeps the inputs, but not the typed values, tolerance or incoming gradients. Nothing for a
/// graph, a vendor's op, or a case too large to shrink. Throws CaseError.
std::optional<Sketch> sketch_of(const Case& spec, uint64_t seed,
                                int64_t most_elements = most_shrunk_elements);

Case to_case(const Sketch& sketch, std::string name);

/// With the inputs unrounded. Nothing if the op's definition refuses it.
std::optional<Call> checked_call(const Sketch& sketch);

/// Whether `check` would take it in every precision, and no operand is over the limit.
bool is_valid(const Sketch& sketch, int64_t most_elements = most_shrunk_elements);

/// The sketch with one input replaced.
Sketch with_input(Sketch sketch, size_t input, Tensor tensor);
/// The same values under another type, which has as many elements.
Tensor retyped(const Tensor& tensor, TensorType type);
Tensor in_layout(const Tensor& tensor, Layout layout);

}  // namespace opconform::fuzz
