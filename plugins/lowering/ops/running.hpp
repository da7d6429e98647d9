// Running folds along one axis.
#pragma once

#include "plugins/lowering/context.hpp"

namespace opconform::lowering {

struct Running {
  int64_t axis = 0;
  Fold fold = Fold::sum;
  bool exclusive = false;
  bool reverse = false;
};

void running_fold(Context& c, Tensor y, Tensor x, const Running& how);

}  // namespace opconform::lowering
