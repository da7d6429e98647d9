// Ops whose output comes from shapes and a few scalars.
#include <algorithm>
#include <cmath>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/small_types.hpp"

namespace opconform::lowering {
namespace {

Dims selected_dims(const CallView& call) {
  const int64_t rank = call.input(0).rank();
  const auto bound = [&](std::string_view name, int64_t fallback) {
    return call.has(name) ? std::clamp<int64_t>(wrap_axis(call.integer(name), rank), 0, rank)
                          : fallback;
  };
  const int64_t start = bound("start", 0);
  return part(call.input(0).shape(), start, std::max(start, bound("end", rank)));
}

Op shape() {
  return {[](const CallView& call) {
            return OutputTypes{{OC_INT64, {std::ssize(selected_dims(call))}, {}}};
          },
          [](Context& c) { c.map(c.output(0), c.table(selected_dims(c.call()))); }};
}

Op size() {
  return {[](const CallView&) {
            return OutputTypes{{OC_INT64, {}, {}}};
          },
          [](Context& c) { c.map(c.output(0), c.input(0).count()); }};
}

int64_t range_length(const CallView& call) {
  if (sdk::is_floating(call.input(0).dtype())) {
    const double distance = host_reals(call.input(1))[0] - host_reals(call.input(0))[0];
    return static_cast<int64_t>(std::max(std::ceil(distance / host_reals(call.input(2))[0]), 0.0));
  }
  const int64_t start = host_integers(call.input(0))[0];
  const int64_t limit = host_integers(call.input(1))[0];
  const int64_t delta = host_integers(call.input(2))[0];
  const bool is_unsigned = call.input(0).dtype() == OC_UINT64;
  const bool rises = is_unsigned || delta > 0;
  const bool is_below =
      is_unsigned ? static_cast<uint64_t>(start) < static_cast<uint64_t>(limit) : start < limit;
  if (start == limit || is_below != rises) return 0;
  // The distance may not fit in an int64.
  const uint64_t direction = rises ? 1 : -1;
  const uint64_t distance = (static_cast<uint64_t>(limit) - start) * direction;
  return static_cast<int64_t>((distance - 1) / (delta * direction) + 1);
}

Op range() {
  return {[](const CallView& call) { return shaped(call, {range_length(call)}); },
          [](Context& c) {
            c.map(c.output(0),
                  c.input(0).reshaped({}) + coordinate(0, 1) * c.input(2).reshaped({}));
          },
          nullptr, 2};
}

Op eye_like() {
  return {[](const CallView& call) {
            const oc_dtype dtype = call.has("dtype") ? call.dtype("dtype") : call.input(0).dtype();
            return OutputTypes{{dtype, call.input(0).shape(), {}}};
          },
          [](Context& c) {
            c.map(c.output(0), affine(0, {-1, 1}) == c.call().integer("k"));
          }};
}

Op constant_of_shape() {
  return {[](const CallView& call) {
            const oc_dtype dtype = call.has("value") ? call.tensor("value").dtype() : OC_FLOAT32;
            return OutputTypes{{dtype, host_integers(call.input(0)), {}}};
          },
          [](Context& c) {
            if (!c.call().has("value")) return c.map(c.output(0), 0);
            const sdk::TensorView value = c.call().tensor("value");
            if (!sdk::is_small(value.dtype()))
              return c.map(c.output(0), c.table({}, value.dtype(), value.raw().values));
            const Tensor decoded = c.temporary({}, staged_dtype(value.dtype()));
            decode_small(c, value.dtype(), c.table({1}, OC_UINT8, value.raw().values), decoded);
            c.map(c.output(0), decoded);
          }};
}

int64_t one_hot_axis(const CallView& call) {
  return wrap_axis(call.integer("axis"), call.input(0).rank() + 1);
}

OutputTypes one_hot_type(const CallView& call) {
  Dims dims = call.input(0).shape();
  dims.insert(dims.begin() + one_hot_axis(call), host_integers(call.input(1))[0]);
  return {{call.input(2).dtype(), dims, {}}};
}

void one_hot(Context& c) {
  const Tensor& y = c.output(0);
  const int64_t axis = one_hot_axis(c.call());
  const Expr index = to_integer(c.input(0).unsqueezed(axis));
  const Expr hot = where(index < 0, index + y.dim(axis), index) == coordinate(axis, y.rank());
  const Tensor values = c.input(2).reshaped({2});
  c.map(y, where(hot, values.at(0, 1), values.at(0, 0)));
}

}  // namespace

void add_generator_ops(Catalogue& ops) {
  ops["Shape"] = shape();
  ops["Size"] = size();
  ops["Range"] = range();
  ops["EyeLike"] = eye_like();
  ops["ConstantOfShape"] = constant_of_shape();
  ops["OneHot"] = {one_hot_type, one_hot};
}

}  // namespace opconform::lowering
