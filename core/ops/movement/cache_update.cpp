// Writing new keys or values into a cache of fixed length.
#include <utility>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// Calls visit(element of update, element of the cache that it replaces).
void for_each_cache_write(const Call& call, const std::function<void(int64_t, int64_t)>& visit) {
  const Tensor& update = call.input(1);
  const Shape& cache = call.input(0).shape();
  const int64_t axis = call.axis();
  for_each_index(update.shape(), [&](Index at, int64_t i) {
    const int64_t start = call.has_input(2) ? call.input(2).integer(at[0]) : 0;
    at[axis] = (start % cache[axis] + at[axis]) % cache[axis];
    visit(i, flat_index(cache, at));
  });
}

void tensor_scatter_forward(const Call& call, Expectation& y) {
  for (int64_t i = 0; i < y[0].size(); ++i) y[0].copy(i, call.input(0), i);
  for_each_cache_write(call, [&](int64_t from, int64_t to) { y[0].copy(to, call.input(1), from); });
}

void tensor_scatter_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!dx.has(0)) return;
  for (int64_t i = 0; i < dx[0].size(); ++i) dx[0].set_exact(i, (*dy[0])[i]);
  for_each_cache_write(call, [&](int64_t from, int64_t to) {
    dx[0].set_exact(to, 0);
    dx[1].set_exact(from, (*dy[0])[to]);
  });
}

Violation check_cache_update(const Call& call) {
  const Shape& cache = call.input(0).shape();
  Shape update = call.input(1).shape();
  const bool fits = update.size() == cache.size() &&
                    std::exchange(update[call.axis()], cache[call.axis()]) <= cache[call.axis()];
  return unless(fits && update == cache, "they are {} and {}", to_string(call.input(1).shape()),
                to_string(cache));
}

Violation check_write_indices(const Call& call) {
  if (!call.has_input(2)) return std::nullopt;
  const int64_t room = call.input(0).dim(call.axis()) - call.input(1).dim(call.axis());
  for (const int64_t start : call.input(2).integers()) {
    if (start < 0) return fmt::format("it has {}", start);
    if (start > room && call.text("mode") == "linear")
      return fmt::format("it has {}, and the update fits up to {}", start, room);
  }
  return std::nullopt;
}

void draw_tensor_scatter(Draw& draw) {
  Shape shape = draw.shape(2, 5, 1);
  const int64_t axis = draw.integer(1, std::ssize(shape) - 1);
  const int64_t length = shape[axis];
  const bool is_circular = draw.chance(0.5);
  draw.attribute("axis", draw.either_sign(axis, std::ssize(shape)));
  draw.attribute("mode", std::string(is_circular ? "circular" : "linear"));
  draw.input(shape, {-9, 9});
  shape[axis] = draw.chance(0.05) ? 0 : draw.integer(1, length);
  draw.input(shape, {-9, 9});
  const int64_t last = is_circular ? 3 * length : length - shape[axis];
  if (draw.chance(0.8)) draw.input_list(draw.integers(shape[0], 0, last));
}

}  // namespace

void add_cache_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "TensorScatter",
      .family = "Movement",
      .summary = "past_cache, with update written along axis from write_indices[batch] on "
                 "(default: 0). In circular mode, positions wrap around.",
      .allowance = "None.",
      .inputs = {input("past_cache", types::any_or_small).differentiable(),
                 input("update", types::any_or_small).like(0).differentiable(),
                 input("write_indices", types::sizes).optional()},
      .outputs = {{"present_cache"}},
      .attributes = {attribute("axis", -2), choice_attribute("mode", {"linear", "circular"})},
      .constraints = {axis_in_range(),
                      {"axis", "axis is not that of the batch",
                       [](const Call& call) { return unless(call.axis() > 0, "it is the first"); }},
                      {"update", "update has the shape of past_cache, or is shorter along axis",
                       check_cache_update},
                      has_exact_shape(2, "write_indices", "[batch]",
                                      [](const Call& call) { return Shape{call.input(0).dim(0)}; }),
                      {"write_indices",
                       "no index is negative, and in linear mode the update ends in the cache",
                       check_write_indices}},
      .infer = same_shape,
      .forward = tensor_scatter_forward,
      .backward = tensor_scatter_backward,
      .draw = draw_tensor_scatter,
  });
}

}  // namespace opconform::movement
