// Ops that place their input in a field of zeros: CenterCropPad, Col2Im and MaxUnpool.
#include <algorithm>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering {
namespace {

OutputTypes centred_type(const CallView& call) {
  const Dims sizes = host_integers(call.input(1));
  if (!call.has("axes")) return shaped(call, sizes);
  Dims shape = call.input(0).shape();
  const Dims axes = wrap_axes(call.integers("axes"), std::ssize(shape));
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  return shaped(call, shape);
}

void copy_centre(Context& c, Tensor to, Tensor from) {
  const Tensor whole = to;
  for (int64_t axis = 0; axis < to.rank(); ++axis) {
    const int64_t common = std::min(to.dim(axis), from.dim(axis));
    to = to.sliced(axis, (to.dim(axis) - common) / 2, common);
    from = from.sliced(axis, (from.dim(axis) - common) / 2, common);
  }
  if (to.count() < whole.count()) c.map(whole, 0);
  c.map(to, from);
}

Dims image_planes(const CallView& call) {
  return {call.input(0).dim(0), call.input(0).dim(1) / product(host_integers(call.input(2)))};
}

Indexing block_taps(const CallView& call) {
  return Window::sliding(call, host_integers(call.input(2)), host_integers(call.input(1)))
      .taps(image_planes(call));
}

Op col2im() {
  return {[](const CallView& call) {
            return shaped(call, join({image_planes(call), host_integers(call.input(1))}));
          },
          [](Context& c) {
            const Indexing taps = block_taps(c.call());
            c.scatter(c.output(0), 0, taps, c.input(0).reshaped(taps.shape),
                      c.input(0).dtype == OC_BOOL ? Fold::maximum : Fold::sum);
          },
          [](Context& c) {
            const Indexing taps = block_taps(c.call());
            c.map(c.input_gradient(0).reshaped(taps.shape),
                  gather(c.output_gradient(0), taps.index));
          }};
}

OutputTypes unpooled_type(const CallView& call) {
  if (call.input(2)) return shaped(call, host_integers(call.input(2)));
  const Window window = Window::transposed(call, call.integers("kernel_shape"));
  return shaped(call, join({part(call.input(0).shape(), 0, 2), window.each(&WindowAxis::input)}));
}

}  // namespace

void add_placing_ops(Catalogue& ops) {
  ops["CenterCropPad"] = {
      centred_type, [](Context& c) { copy_centre(c, c.output(0), c.input(0)); },
      [](Context& c) { copy_centre(c, c.input_gradient(0), c.output_gradient(0)); }};
  ops["Col2Im"] = col2im();
  ops["MaxUnpool"] = {
      unpooled_type,
      [](Context& c) {
        c.scatter(c.output(0), 0, {c.input(0).shape, c.input(1), {}}, c.input(0), Fold::replace);
      },
      [](Context& c) { c.map(c.input_gradient(0), gather(c.output_gradient(0), c.input(1))); }};
}

}  // namespace opconform::lowering
