// Ops that move elements to places that the geometry decides.
#include <algorithm>

#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

void convert_layout(Call c) {
  c.choice("to", "nchw nhwc nc4hw4 c4nhw4");
  if (c.text("to") != "nchw") c.rank_in(0, 2);
}

void reshape(Call c) {
  c.rank_is(1, 1);
  c.flags("allowzero");
  Dims shape = c.entries(1, -1);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && c.integer("allowzero") == 0) shape[axis] = c.dim(0, axis);
  }
  const size_t open = std::erase(shape, -1);
  c.require(open <= 1, "shape has -1 twice");
  const int64_t known = capped_product(shape);
  const int64_t count = c.input(0).element_count();
  c.require(open == 0 ? count == known : known > 0 && count % known == 0,
            "shape gives no one way to hold the elements");
}

void flatten(Call c) { c.integer_in("axis", -c.rank(0), c.rank(0)); }

void squeeze(Call c) {
  c.rank_in(1, 0, 1);
  for (const int64_t axis : c.distinct_axes(host_integers(c.input(1)), c.rank(0))) {
    c.require(c.dim(0, axis) == 1, "an axis to drop is not of length 1");
  }
}

void unsqueeze(Call c) {
  c.rank_in(1, 0, 1);
  c.distinct_axes(host_integers(c.input(1)), c.rank(0) + c.input(1).element_count());
}

void transpose(Call c) {
  c.list("perm", c.rank(0), 0);
  if (c.has("perm")) c.distinct_axes(c.integers("perm"), c.rank(0));
}

int64_t block_side(Call c) {
  c.rank_is(0, 4);
  c.choice("mode", "DCR CRD");
  c.integer_in("blocksize", 1, 16384);
  return c.integer("blocksize");
}

void depth_to_space(Call c) {
  const int64_t side = block_side(c);
  c.require(c.dim(0, 1) % (side * side) == 0, "the channels are not whole blocks");
}

void space_to_depth(Call c) {
  const int64_t side = block_side(c);
  c.require(c.dim(0, 2) % side == 0 && c.dim(0, 3) % side == 0, "the image is not whole blocks");
}

void band(Call c) {
  c.rank_in(0, 2);
  c.one_element({1, 2});
  c.flags("upper");
}

void concat(Call c) { concatenation(c, 0, 1); }

void split(Call c) {
  constexpr int64_t max_parts = 65536;
  const int64_t length = c.dim(0, c.axis());
  c.require(c.given(1) != c.has("num_outputs"), "just one of split and num_outputs must be given");
  c.rank_is(1, 1);
  const int64_t parts = c.given(1) ? c.dim(1, 0) : c.integer("num_outputs");
  c.require(parts >= 1 && parts <= max_parts, "there are not 1 to 65536 parts");
  int64_t total = 0;
  for (const int64_t each : c.entries(1, 0)) total += each;
  c.require(c.given(1) ? total == length : ceil_div(length, parts) * (parts - 1) <= length,
            "the parts do not add up to the axis");
}

void slice(Call c) {
  c.rank_is(1, 1);
  for (size_t i = 2; i <= 4; ++i) c.shape_is(i, c.shape(1));
  c.distinct_axes(c.given(3) ? host_integers(c.input(3)) : sequence(0, c.dim(1, 0)), c.rank(0));
  c.require(!contains(host_integers(c.input(4)), 0), "a step is 0");
}

void pad(Call c) {
  c.choice("mode", "constant reflect edge wrap");
  c.one_element({2});
  c.rank_is(3, 1);
  const Dims axes =
      c.given(3) ? c.distinct_axes(host_integers(c.input(3)), c.rank(0)) : sequence(0, c.rank(0));
  c.shape_is(1, {2 * std::ssize(axes)});
  const Dims pads = c.entries(1, -max_length);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = c.dim(0, axes[i]);
    const int64_t before = pads[i];
    const int64_t after = pads[axes.size() + i];
    const int64_t padded = length + before + after;
    const int64_t kept = length + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    c.require(padded >= 0, "a length would be negative");
    c.require(padded == 0 || kept > 0 || c.text("mode") == "constant",
              "a border has no data to repeat");
  }
}

void tile(Call c) {
  c.shape_is(1, {c.rank(0)});
  c.entries(1, 0);
}

void expand(Call c) {
  c.rank_is(1, 1);
  c.common_shape(c.shape(0), c.entries(1, 0));
}

void center_crop_pad(Call c) {
  const Dims axes = c.has("axes") ? c.integers("axes") : sequence(0, c.rank(0));
  c.distinct_axes(axes, c.rank(0));
  c.shape_is(1, {std::ssize(axes)});
  c.entries(1, 0);
}

constexpr Rule movement_table[] = {
    {"ConvertLayout", "plain", convert_layout},
    {"Reshape", "any i64", reshape},
    {"Flatten", "any", flatten},
    {"Squeeze", "any i64?", squeeze},
    {"Unsqueeze", "any i64", unsqueeze},
    {"Transpose", "any", transpose},
    {"DepthToSpace", "plain", depth_to_space},
    {"SpaceToDepth", "plain", space_to_depth},
    {"Trilu", "plain i64?", band},
    {"MatrixBandPart", "plain index index", band},
    {"Concat", "plain ... 0", concat},
    {"Split", "plain i64?", split},
    {"Slice", "plain index 1 1? 1?", slice},
    {"Pad", "any i64 0? index?", pad},
    {"Tile", "plain i64", tile},
    {"Expand", "plain i64", expand},
    {"CenterCropPad", "plain index", center_crop_pad},
};

}  // namespace

void concatenation(Call c, size_t first, size_t step) {
  const Dims wanted = with(c.shape(first), c.axis(c.integer("axis"), c.rank(first)), any_length);
  for (size_t i = first + step; i < c.input_count(); i += step) c.shape_is(i, wanted);
}

Rules movement_rules() { return movement_table; }

}  // namespace opconform::lowering::checks
