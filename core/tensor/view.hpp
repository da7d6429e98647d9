// Tensors whose elements lie at strides in memory, as frameworks pass them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/tensor.hpp"

namespace opconform {

/// The element [i, j, ...] lies at offset + i * strides[0] + j * strides[1]..., in elements.
struct View {
  bool operator==(const View&) const = default;

  Shape strides;
  int64_t offset = 0;
};

/// "strides [1, 4] and offset 2"
std::string to_string(const View& view);

/// Views need a plain layout, and elements that have addresses.
inline bool can_have_view(const TensorType& type) {
  return type.layout == Layout::nchw && bits_of(type.dtype) >= 8;
}

/// Why no tensor of this shape can have the view, if that is so. The rest needs one that can.
std::optional<std::string> view_problem(const View& view, const Shape& shape, bool is_output);

/// Where each element lies, in row-major order.
std::vector<int64_t> element_offsets(const View& view, const Shape& shape);

/// For each element, the first that lies at the same place.
std::vector<int64_t> first_sharers(const View& view, const Shape& shape);
bool has_shared_elements(const View& view, const Shape& shape);

/// What a kernel that ignores the strides takes the tensor for. Between the elements lies the first
/// poison of the dtype.
Tensor read_densely(const Tensor& tensor, const View& view);

/// A kind of view that tensors of any shape can be given.
enum class ViewForm : uint8_t {
  transposed,
  sliced,
  stepped,
  broadcast,
  reversed,
  misaligned,
  strided_output,
  far,
};

/// In the order of the enum.
inline constexpr auto view_form_names =
    std::to_array<std::string_view>({"transposed", "sliced", "stepped", "broadcast", "reversed",
                                     "misaligned", "strided-output", "far"});

constexpr std::string_view name_of(ViewForm form) {
  return view_form_names.at(static_cast<size_t>(form));
}

/// Nothing if such an operand stays dense in that form. Where there are two ways to take a form,
/// operands at even and odd positions differ, so that a kernel cannot share their strides.
std::optional<View> view_in(ViewForm form, const TensorType& type, size_t position, bool is_output);

}  // namespace opconform
