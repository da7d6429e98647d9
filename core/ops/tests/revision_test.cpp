// Which calls a plugin that knows only revision 1 is asked to run.
#include <gmock/gmock.h>

#include "core/ops/tests/calls.hpp"

namespace opconform {
namespace {

TensorPtr blank(const Shape& shape, DType dtype = DType::float32) {
  return share(Tensor({dtype, shape}));
}

uint32_t revision_for(const std::string& op, const Operands& inputs,
                      const Attributes& attributes = {}) {
  return call_of(op, inputs, attributes).revision;
}

TEST(Revision, OfAttentionIsRaisedByAWindowOrAMovedDiagonal) {
  const TensorPtr x = blank({1, 1, 2, 2});
  const Operands counted{x, x, x, nullptr, nullptr, nullptr, wholes({1}, {1})};
  EXPECT_EQ(revision_for("Attention", counted), 1);
  EXPECT_EQ(revision_for("Attention", {x, x, x}, {{"is_causal", 1}}), 1);
  EXPECT_EQ(revision_for("Attention", counted, {{"is_causal", 1}}), 2);
  EXPECT_EQ(revision_for("Attention", {x, x, x}, {{"left_window_size", -1}}), 2);
  EXPECT_EQ(revision_for("Attention", {x, x, x}, {{"right_window_size", 0}}), 2);
}

TEST(Revision, OfResizeIsRaisedOnlyWhereCornersMeetAFractionalLength) {
  const auto by = [](double scale, const char* transform) {
    return revision_for("Resize", {blank({5}), nullptr, floats({1}, {scale})},
                        {{"coordinate_transformation_mode", std::string(transform)}});
  };
  EXPECT_EQ(by(2, "align_corners"), 1);
  EXPECT_EQ(by(0.25, "align_corners"), 1);  // One output, at the first corner either way.
  EXPECT_EQ(by(1.5, "half_pixel"), 1);
  EXPECT_EQ(by(1.5, "align_corners"), 2);
}

TEST(Revision, IsRaisedByATypeThatTheFirstRefuses) {
  const TensorPtr x = blank({1, 1, 2});
  const TensorPtr bytes = blank({1, 1, 2}, DType::uint8);
  const Attributes linear{{"mode", std::string("linear")}};
  EXPECT_EQ(revision_for("Resize", {bytes, nullptr, floats({3}, {1, 1, 2})}), 1);
  EXPECT_EQ(revision_for("Resize", {bytes, nullptr, floats({3}, {1, 1, 2})}, linear), 2);
  EXPECT_EQ(revision_for("GridSample", {x, blank({1, 1, 1})}), 1);
  EXPECT_EQ(revision_for("GridSample", {bytes, blank({1, 1, 1})}), 2);
  EXPECT_EQ(revision_for("Mod", {bytes, bytes}), 1);
  EXPECT_EQ(revision_for("Mod", {x, x}, {{"fmod", 1}}), 1);
  EXPECT_EQ(revision_for("Mod", {x, x}), 2);
  EXPECT_EQ(revision_for("QuantizeLinear", {x, floats({}, {2})}), 1);
  EXPECT_EQ(revision_for("QuantizeLinear", {x, wholes({}, {2}, DType::int32)}), 2);
  EXPECT_EQ(revision_for("GatherND", {x, wholes({1}, {0})}), 1);
  EXPECT_EQ(revision_for("GatherND", {x, wholes({1}, {0}, DType::int32)}), 2);
}

TEST(Revision, IsRaisedByAFormThatTheFirstRefusesOrLeavesOpen) {
  const TensorPtr matrix = blank({1, 1});
  const TensorPtr infinite = floats({}, {inf});
  EXPECT_EQ(revision_for("Gemm", {matrix, matrix, matrix}, {{"beta", 0.0F}}), 1);
  EXPECT_EQ(revision_for("Gemm", {matrix, matrix, infinite}), 1);
  EXPECT_EQ(revision_for("Gemm", {matrix, matrix, infinite}, {{"beta", 0.0F}}), 2);
  EXPECT_EQ(revision_for("Gemm", {blank({1}), matrix}), 2);

  const Operands scatter{blank({1}), wholes({1, 1}, {0}), blank({1})};
  EXPECT_EQ(revision_for("ScatterND", scatter), 1);
  EXPECT_EQ(revision_for("ScatterND", scatter, {{"reduction", std::string("mean")}}), 2);
  EXPECT_EQ(revision_for("ScatterND", {blank({1}), wholes({0}, {}), blank({1})}), 2);
  EXPECT_EQ(revision_for("SpaceToDepth", {blank({1, 1, 2, 2})},
                         {{"blocksize", 2}, {"mode", std::string("CRD")}}),
            2);
}

TEST(Revision, OneHasNoAttributeThatCameLater) {
  const TensorPtr x = blank({1, 1, 2, 2});
  const Call blocks = call_of("SpaceToDepth", {x}, {{"blocksize", 2}});
  EXPECT_EQ(blocks.revision, 1);
  EXPECT_FALSE(blocks.has("mode"));
  const Operands steps{floats({}, {0}), floats({}, {3}), floats({}, {1})};
  EXPECT_FALSE(call_of("Range", steps).has("stash_type"));
  EXPECT_EQ(revision_for("Range", steps), 1);
  EXPECT_EQ(revision_for("Range", steps, {{"stash_type", DType::float32}}), 2);
  const Call attention = call_of("Attention", {x, x, x});
  EXPECT_FALSE(attention.has("left_window_size") || attention.has("right_window_size"));
}

}  // namespace
}  // namespace opconform
