// NumPy's matmul as a product of stacked matrices.
#pragma once

#include "plugins/lowering/dims.hpp"

namespace opconform::lowering {

struct MatMulShapes {
  /// The operands and the result with at least two axes each: a vector is a row on the left, and a
  /// column on the right.
  Dims a;
  Dims b;
  Dims out;
  /// The result without the axes that were added for vectors.
  Dims result;
};

MatMulShapes matmul_shapes(const Dims& a, const Dims& b);

}  // namespace opconform::lowering
