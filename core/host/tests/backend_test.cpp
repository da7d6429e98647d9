#include "core/host/backend.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/scratch_folder.hpp"

namespace opconform {
namespace {

std::string as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<std::optional<TensorType>> floats_of(int64_t count) {
  return {TensorType{DType::float32, {count}}};
}

// What a call with one output of two float32 gives, from a worker that plays back `reply`.
wire::Reply played_back(const wire::Reply& reply, bool finds_shapes = false) {
  const ScratchFolder folder;
  const std::string frames =
      as_text(wire::encode(wire::PluginInfo{})) + as_text(wire::encode(reply));
  Backend backend({.worker = {{"cat", folder.write("frames", frames)}}});
  EXPECT_EQ(backend.start().status, wire::OpenStatus::ready);
  return backend.execute({.op = "Any", .outputs = floats_of(2), .finds_shapes = finds_shapes},
                         Seconds(60));
}

TEST(Backend, TakesOnlyAReplyThatFitsTheRequest) {
  EXPECT_EQ(played_back({.runs = {{{}, {Bytes(8)}, floats_of(2)}}}).runs.size(), 1);
  EXPECT_THROW(played_back({.runs = {{{}, {Bytes(7)}, floats_of(2)}}}), WorkerLost);
  EXPECT_THROW(played_back({.runs = {{{}, {Bytes(8), Bytes(8)}, floats_of(2)}}}), WorkerLost);
  EXPECT_THROW(played_back({.damage = {{.is_output = true, .operand = 1}}}), WorkerLost);
  EXPECT_THROW(played_back({}), WorkerLost);
}

TEST(Backend, TakesAShapeThatWasFoundOnlyWithinItsRoom) {
  const wire::Reply shorter{.runs = {{{}, {Bytes(4)}, floats_of(1)}}};
  EXPECT_EQ(played_back(shorter, true).runs.size(), 1);
  EXPECT_THROW(played_back(shorter), WorkerLost);
  EXPECT_THROW(played_back({.runs = {{{}, {Bytes(12)}, floats_of(3)}}}, true), WorkerLost);
}

TEST(Backend, ALostDeviceIsAnInterruption) {
  EXPECT_THROW(played_back({.status = wire::CallStatus::device_lost}), Interruption);
}

TEST(Backend, AWorkerThatDiesAsItStartsLeavesItsLastWords) {
  Backend backend({.worker = {{"/bin/sh", "-c", "echo no driver >&2; exit 1"}}});
  const wire::PluginInfo& info = backend.start();
  EXPECT_EQ(info.status, wire::OpenStatus::failed);
  EXPECT_THAT(info.reason, testing::HasSubstr("no driver"));
}

}  // namespace
}  // namespace opconform
