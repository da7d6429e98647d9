#include "core/ops/cut.hpp"

#include <gtest/gtest.h>

#include "core/ops/draw.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform {
namespace {

void expect_slab_of_whole(const Call& call, const Cut& cut) {
  const Slab last{cut.axis, call.output_types[0].shape[cut.axis] - 1, 1};
  const Expectation whole = expect_outputs(call);
  const Expectation part = expect_outputs(check_call(
      *call.op, call.attributes, inputs_of_slab(call, cut, last.first, 1), call.wanted_outputs));
  for (size_t i = 0; i < whole.tensors.size(); ++i) {
    if (!whole.has(i)) continue;
    const Tensor right = part_of(whole[i].values(), last);
    ASSERT_EQ(part[i].shape(), right.shape());
    EXPECT_EQ(part[i].values().integers(), right.integers());
    for (int64_t k = 0; k < std::ssize(right.reals()); ++k) {
      if (!is_same_value(part[i].values()[k], right[k])) {
        ASSERT_NEAR(part[i].values()[k], right[k], 1e-12);
      }
    }
  }
}

TEST(Cut, GivesTheSlabsOfTheWholeResult) {
  for (const Op& op : all_ops()) {
    SCOPED_TRACE(op.name);
    RandomStream random(0, op.name);
    int cuts = 0;
    for (int draw = 0; can_be_cut(op) && draw < 60; ++draw) {
      const Sample sample = draw_sample(op, random);
      const Call call = check_call(op, sample.attributes, sample.inputs, sample.listed_outputs);
      const Shape& shape = call.output_types[0].shape;
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        const std::optional<Cut> cut = shape[axis] > 1 ? cut_along(call, axis) : std::nullopt;
        if (cut) expect_slab_of_whole(call, *cut);
        cuts += cut ? 1 : 0;
      }
    }
    EXPECT_EQ(cuts > 0, can_be_cut(op));
  }
}

}  // namespace
}  // namespace opconform
