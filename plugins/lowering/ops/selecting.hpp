// Compaction: bringing the entries for which a condition holds to the front, in their order.
#pragma once

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {

struct Compaction {
  /// [length]: the numbers of those entries, and then zeros.
  Tensor chosen;
  /// A scalar.
  Expr count;
};

/// `holds` is a condition over [length].
Compaction compact(Context& c, int64_t length, const Expr& holds);

}  // namespace opconform::lowering
