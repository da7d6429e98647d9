// What Conv shares with its quantised forms. `w` is the position of the filters among the inputs.
#pragma once

#include <vector>

#include "core/ops/linear/convolution_sums.hpp"

namespace opconform::linear {

std::vector<AttributeSpec> convolution_attributes(AttributeValue (*kernel_shape)(const Call&));
template <size_t w>
AttributeValue kernel_shape_of(const Call& call) {
  return spatial_shape(call.input(w));
}

std::vector<Constraint> convolution_constraints(const std::string& x_name, size_t w,
                                                const std::string& w_name);
/// The optional input B has one element for each of the filters.
Constraint bias_per_filter(size_t bias, size_t w);
/// The sum of each channel of dy.
void set_bias_gradient(const Call& call, const Tensor& dy, Expected& gradient);

Correlation convolution_of(const Call& call);
Shape convolution_shape(const Call& call, size_t w);

struct ConvolutionShapes {
  Shape x;
  Shape w;
};

/// Sets the attributes too.
ConvolutionShapes draw_convolution(Draw& draw);

}  // namespace opconform::linear
