// The geometry of a sliding window, which convolutions and pools share.
#pragma once

#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// Output position o, with kernel position k, reads input position start(o) + k · dilation.
struct WindowAxis {
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  int64_t start(int64_t position) const { return position * stride - pad_before; }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

/// One meeting of the kernel with the input, as flat indices over the spatial axes.
struct Tap {
  int64_t input = 0;
  int64_t output = 0;
  int64_t kernel = 0;
};

struct Window {
  Shape extents(int64_t WindowAxis::*side) const;
  int64_t count(int64_t WindowAxis::*side) const { return element_count(extents(side)); }

  // The taps that have one index in common. Those that fall in the padding are left out.
  /// In row-major order of the input.
  std::vector<Tap> taps_of_output(int64_t output) const;
  std::vector<Tap> taps_of_input(int64_t input) const;
  std::vector<Tap> taps_of_kernel(int64_t kernel) const;

  std::vector<WindowAxis> axes;
};

/// The axes after the batch and the channels. Empty if there are none.
Shape spatial_shape(const Tensor& tensor);
/// A default for an attribute that has `value` for each spatial axis of input 0.
template <int64_t value>
AttributeValue for_each_spatial_axis(const Call& call) {
  return Shape(spatial_shape(call.input(0)).size(), value);
}

/// auto_pad, dilations, pads and strides. The op adds kernel_shape.
std::vector<AttributeSpec> window_attributes();
/// The list has `per_axis` entries for each spatial axis of input 0. Holds if it is absent.
Constraint covers_spatial_axes(const std::string& attribute, int64_t per_axis = 1);
/// On those attributes and kernel_shape.
std::vector<Constraint> window_constraints();
/// That sliding_window has at least one position on each axis.
Constraint window_fits();

/// The window over input 0. It honours ceil_mode where the op has that.
Window sliding_window(const Call& call);
/// The window of the convolution that a ConvTranspose is the transpose of: its `output` is the
/// call's input.
Window transposed_window(const Call& call);

/// Draws 1 to 3 axes that fit their input, with `output` left unset.
Window draw_window(Draw& draw);
/// Sets the attributes of window_attributes, at times leaving out those that have their default.
void draw_window_attributes(Draw& draw, const Window& window, const std::string& auto_pad);
std::string draw_auto_pad(Draw& draw);
/// For an op without auto_pad: draws a whole window, of at most so many taps over all its
/// positions, and sets its strides, dilations and pads.
Window draw_explicit_window(Draw& draw, int64_t most_taps = 1000);

}  // namespace opconform
