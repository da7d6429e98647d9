// The form of plans: what devices rely on for their speed and safety. The values that plans compute
// are tested by running the case suite on the backends.
#include "plugins/lowering/lowering.hpp"

#include <deque>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plugins/lowering/builder.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Owns a call and all that it points to.
class TestCall {
 public:
  explicit TestCall(const char* op, oc_direction direction = OC_FORWARD)
      : raw{.struct_size = sizeof(oc_call), .direction = direction, .revision = 1, .op = op} {}

  TestCall& input(const Dims& shape, oc_dtype dtype = OC_FLOAT32, const void* values = nullptr) {
    inputs_.push_back(tensor(shape, dtype, values));
    return *this;
  }

  TestCall& output(const Dims& shape, oc_dtype dtype = OC_FLOAT32) {
    outputs_.push_back(tensor(shape, dtype, nullptr));
    return *this;
  }

  /// Of the operand that was added last.
  TestCall& layout(oc_layout code) {
    oc_tensor& last = tensors_.back();
    last.layout = code;
    last.byte_size = last.element_count * sizeof(float);
    return *this;
  }

  TestCall& no_output() {
    outputs_.push_back(nullptr);
    return *this;
  }

  TestCall& integer(const char* name, int64_t value) {
    return attribute(name, OC_ATTRIBUTE_INT, 1, lists_.emplace_back(1, value).data());
  }

  TestCall& text(const char* name, std::string_view value) {
    return attribute(name, OC_ATTRIBUTE_STRING, value.size(), value.data());
  }

  Plan lowered(const Fusions& fusions = {}) {
    raw.attribute_count = attribute_pointers_.size();
    raw.attributes = attribute_pointers_.data();
    raw.input_count = inputs_.size();
    raw.inputs = inputs_.data();
    raw.output_count = outputs_.size();
    raw.outputs = outputs_.data();
    return lower(sdk::CallView(raw), fusions);
  }

  oc_call raw;

 private:
  const oc_tensor* tensor(const Dims& shape, oc_dtype dtype, const void* values) {
    return &tensors_.emplace_back(oc_tensor{.dtype = dtype,
                                            .rank = static_cast<int32_t>(shape.size()),
                                            .element_count = static_cast<uint64_t>(product(shape)),
                                            .shape = lists_.emplace_back(shape).data(),
                                            .values = values});
  }

  TestCall& attribute(const char* name, oc_attribute_kind kind, size_t count, const void* value) {
    attribute_pointers_.push_back(
        &attributes_.emplace_back(oc_attribute{sizeof(oc_attribute), kind, count, name, value}));
    return *this;
  }

  std::deque<Dims> lists_;
  std::deque<oc_tensor> tensors_;
  std::deque<oc_attribute> attributes_;
  std::vector<const oc_attribute*> attribute_pointers_;
  std::vector<const oc_tensor*> inputs_;
  std::vector<const oc_tensor*> outputs_;
};

template <typename Kind>
Kind only_step(const Plan& plan) {
  EXPECT_EQ(plan.steps.size(), 1U);
  return std::get<Kind>(plan.steps.at(0));
}

auto declines(const char* reason) { return ThrowsMessage<sdk::Unsupported>(HasSubstr(reason)); }

TEST(Lowering, DeclinesWhatItDoesNotKnow) {
  EXPECT_THAT([] { TestCall("vendor.Op").input({2}).output({2}).lowered(); },
              declines("vendor.Op"));
  EXPECT_THAT([] { TestCall("Relu").input({2}, OC_FLOAT64).output({2}, OC_FLOAT64).lowered(); },
              declines("float64"));
  EXPECT_THAT(
      [] { TestCall("Floor", OC_BACKWARD).input({2}).input({2}).input({2}).output({2}).lowered(); },
      declines("no gradient"));
  TestCall newer("Relu");
  newer.input({2}).output({2}).raw.revision = 2;
  EXPECT_THAT([&] { newer.lowered(); }, declines("revision 2"));
}

TEST(Lowering, DeclinesAnUnknownLayoutOrDtype) {
  const auto relu = [](oc_layout from, oc_layout to) {
    return TestCall("Relu").input({2, 8}).layout(from).output({2, 8}).layout(to).lowered();
  };
  EXPECT_FALSE(relu(OC_C4NHW4, OC_NC4HW4).steps.empty());
  EXPECT_THAT([&] { relu(4, OC_NCHW); }, declines("unknown layout 4"));
  EXPECT_THAT([&] { relu(OC_NCHW, -1); }, declines("unknown layout -1"));
  EXPECT_THAT([] { TestCall("Relu").input({2}, 99).output({2}, 99).lowered(); },
              declines("unknown dtype 99"));
}

TEST(Lowering, AnEmptyResultNeedsNoStep) {
  EXPECT_TRUE(TestCall("Relu").input({3, 0}).output({3, 0}).lowered().steps.empty());
}

TEST(Lowering, AnEmptySumIsAFill) {
  const auto step =
      only_step<Map>(TestCall("MatMul").input({2, 0}).input({0, 3}).output({2, 3}).lowered());
  EXPECT_THAT(step.loop.shape, ElementsAre(6));
}

TEST(Lowering, MergesTheAxesThatBroadcastingAllows) {
  const auto step = only_step<Map>(
      TestCall("Add").input({2, 3, 4, 5}).input({4, 5}).output({2, 3, 4, 5}).lowered());
  EXPECT_THAT(step.loop.shape, ElementsAre(6, 20));
  EXPECT_THAT(step.loop.views.at(1).strides, ElementsAre(0, 1));
}

TEST(Lowering, AStackTimesAMatrixIsOneProductOnTheOperands) {
  const Plan plan = TestCall("MatMul").input({2, 3, 4}).input({4, 5}).output({2, 3, 5}).lowered();
  const auto step = only_step<Gemm>(plan);
  EXPECT_TRUE(step.batch.empty());
  EXPECT_THAT((Dims{step.m, step.n, step.k}), ElementsAre(6, 5, 4));
  EXPECT_EQ(plan.buffers[step.a.buffer].storage, Storage::input);
  EXPECT_EQ(plan.buffers[step.out.buffer].storage, Storage::output);
}

TEST(Lowering, AnEinsumOfTwoOperandsIsOneProductOnThem) {
  TestCall call("Einsum");
  call.input({2, 5, 3, 4}).input({2, 6, 3, 4}).output({2, 3, 5, 6});
  const Plan plan = call.text("equation", "bqhd,bkhd->bhqk").lowered();
  const auto step = only_step<Gemm>(plan);
  EXPECT_THAT(step.batch, ElementsAre(2, 3));
  EXPECT_THAT((Dims{step.m, step.n, step.k}), ElementsAre(5, 6, 4));
  EXPECT_EQ(plan.buffers[step.b.buffer].storage, Storage::input);
}

TEST(Lowering, AnEinsumChainStartsWithItsSmallestProduct) {
  TestCall call("Einsum");
  call.input({50, 2}).input({2, 60}).input({60, 3}).output({50, 3});
  const Plan plan = call.text("equation", "ij,jk,kl").lowered();
  ASSERT_EQ(plan.steps.size(), 2U);
  const auto first = std::get<Gemm>(plan.steps[0]);
  EXPECT_THAT((Dims{first.m, first.n, first.k}), ElementsAre(2, 3, 60));
}

TEST(Lowering, ABitCastTouchesNoReal) {
  const auto step =
      only_step<Map>(TestCall("BitCast").input({4}, OC_FLOAT16).output({4}, OC_BFLOAT16).lowered());
  EXPECT_THAT(step.loop.program, ElementsAre(testing::Field(&Instruction::lane, Lane::integer)));
}

TEST(Lowering, AConvolutionTakesItsBiasAndResolvedPadding) {
  TestCall call("Conv");
  call.input({1, 2, 5}).input({3, 2, 2}).input({3}).output({1, 3, 5});
  const auto step =
      only_step<Conv>(call.integer("group", 1).text("auto_pad", "SAME_LOWER").lowered());
  EXPECT_NE(step.bias, no_buffer);
  EXPECT_EQ(step.axes[2].pad, 1);
}

TEST(Lowering, ConstantHalfWeightsStayConstant) {
  const std::array<uint16_t, 2> halves{0x3E00, 0x8001};
  TestCall call("MatMul");
  const Plan plan = call.input({1, 2}, OC_FLOAT16)
                        .input({2, 1}, OC_FLOAT16, halves.data())
                        .output({1, 1}, OC_FLOAT16)
                        .lowered();
  const Buffer& weights = plan.buffers[std::get<Gemm>(plan.steps.at(1)).b.buffer];
  ASSERT_NE(weights.constant_data(), nullptr);
  EXPECT_EQ(widen(weights.dtype, weights.constant_data(), 0), 1.5F);
  EXPECT_EQ(widen(weights.dtype, weights.constant_data(), 1), -0x1p-24F);
}

TEST(Lowering, FusesOnlyForADeviceThatAsks) {
  TestCall call("Softmax");
  call.input({2, 3, 4}).output({2, 3, 4}).integer("axis", 1);
  const auto step = only_step<Softmax>(call.lowered({.softmax = true}));
  EXPECT_THAT((Dims{step.outer, step.length, step.inner}), ElementsAre(2, 3, 4));
  EXPECT_TRUE(std::holds_alternative<Reduce>(call.lowered().steps.at(0)));
}

TEST(Lowering, AnUnwantedGradientCostsNothing) {
  TestCall call("Conv", OC_BACKWARD);
  call.input({1, 2, 5}).input({3, 2, 1}).input({3}).input({1, 3, 5}).input({1, 3, 5});
  call.no_output().no_output().output({3}).integer("group", 1).text("auto_pad", "VALID");
  const Plan plan = call.lowered();
  EXPECT_THAT(only_step<Reduce>(plan).loop.shape, ElementsAre(3, 5));
  for (const Buffer& buffer : plan.buffers) {
    EXPECT_TRUE(buffer.storage != Storage::temporary || buffer.count == 0);
  }
}

TEST(Lowering, NoSlotIsReusedWhileItsValueIsNeeded) {
  TestCall call("Pow");
  call.input({2}, OC_INT32).input({2}).output({2}, OC_INT32);
  const Program program = only_step<Map>(call.lowered()).loop.program;
  std::array<std::array<int, max_slots>, 2> holder{};
  const auto slot_of = [&](int i) -> int& {
    return holder.at(static_cast<size_t>(program[i].lane)).at(program[i].slot);
  };
  for (int i = 0; i < std::ssize(program); ++i) {
    slot_of(i) = i;
    for (int k = 0; k < operand_count(program[i].opcode); ++k) {
      ASSERT_EQ(slot_of(program[i].operands[k]), program[i].operands[k]);
    }
  }
}

TEST(Builder, RefusesALoopThatADeviceCouldNotBind) {
  Builder builder;
  Expr total = 0.0;
  for (int i = 0; i <= max_read_buffers; ++i) total = total + builder.temporary({2});
  EXPECT_THROW(builder.evaluate({2}, total), std::logic_error);
}

}  // namespace
}  // namespace opconform::lowering
