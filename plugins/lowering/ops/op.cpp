#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {

OutputTypes shaped(const CallView& call, const Dims& shape) {
  return {{call.input(0).dtype(), shape, {}}};
}

OutputTypes same_shape(const CallView& call) { return shaped(call, call.input(0).shape()); }

OutputTypes elementwise(const CallView& call, oc_dtype dtype, const Dims& shape) {
  const sdk::TensorView first = call.input(0);
  const bool keeps_rows =
      !shape.empty() && first.rank() == std::ssize(shape) && first.dim(0) == shape[0];
  return {{dtype, shape, keeps_rows ? first.lod() : sdk::Lod()}};
}

OutputTypes same_type(const CallView& call) {
  return elementwise(call, call.input(0).dtype(), call.input(0).shape());
}

int64_t axis_of(const CallView& call) {
  return wrap_axis(call.integer("axis"), call.input(0).rank());
}

bool flag(const CallView& call, std::string_view attribute) { return call.integer(attribute) != 0; }

Op pointwise(const std::function<Expr(const Expr& x, const CallView&)>& value,
             const std::function<Expr(const Expr& x, const Expr& dy, const CallView&)>& gradient) {
  Op op{same_type, [value](Context& c) { c.map(c.output(0), value(c.input(0), c.call())); }};
  if (gradient) {
    op.backward = [gradient](Context& c) {
      c.map(c.input_gradient(0), gradient(c.input(0), c.output_gradient(0), c.call()));
    };
  }
  return op;
}

}  // namespace opconform::lowering
