// Interpolation as a weighted sum of pixels, with the errors of the weights.
#pragma once

#include <vector>

#include "core/ops/sampling/coordinate.hpp"

namespace opconform::sampling {

struct Weight {
  /// no_source for a zero outside the image.
  int64_t pixel = no_source;
  double value = 0;
  /// From rounding, in the evaluation of the weight itself.
  double error = 0;
  /// From the error of the coordinate. However that falls, the weights keep their sum.
  double drift = 0;
};

/// It lists the weights of 0 at the rim of the filter too, since some backends multiply by them.
/// Empty if the coordinate is lost.
using Stencil = std::vector<Weight>;

struct Filter {
  bool is_cubic = false;
  double cubic_a = -0.75;
  /// Below 1, the filter is stretched by the reciprocal of this, against aliasing.
  double scale = 1;
};

Stencil stencil_at(const Arithmetic& arithmetic, const Bounded& x, const PixelAxis& axis,
                   const Filter& filter = {});
/// The derivative by x of the stencil of an unstretched cubic filter.
Stencil cubic_slope_at(const Arithmetic& arithmetic, const Bounded& x, const PixelAxis& axis,
                       const Filter& filter);
/// Over two axes. The second is `length` long.
Stencil combine(const Arithmetic& arithmetic, const Stencil& front, const Stencil& back,
                int64_t length);

/// The elements of a tensor, as the start of a formula.
std::vector<Bounded> read_all(const Call& call, const Tensor& tensor);

/// The weighted sum of pixels[weight.pixel · stride].
Bounded interpolate(const Arithmetic& arithmetic, const Stencil& stencil, const Bounded* pixels,
                    int64_t stride = 1);
/// weight · x on its own, with the drift: a term of a gradient, for `sum` or `sums`.
Bounded weighted(const Weight& weight, const Bounded& x);

/// Input 0 has no spatial axis of length 0.
Constraint image_not_empty();

/// Accepts the result of the other side of a discontinuity as well.
void accept_result(Expected& y, int64_t i, const Bounded& other);
/// At a kink with these slopes on its sides. If the position `is_uncertain`, each is a right answer
/// in a strict case too.
void accept_slopes(Expected& gradient, int64_t i, const Bounded& left, const Bounded& right,
                   bool is_uncertain);
/// For the gradient of an image on which a coordinate was lost.
void leave_image_undefined(Expected& dx, int64_t image);

}  // namespace opconform::sampling
