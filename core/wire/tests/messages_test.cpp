#include "core/wire/messages.hpp"

#include <gtest/gtest.h>

#include "core/wire/frame.hpp"

namespace opconform::wire {
namespace {

Request sample_request() {
  const Tensor tensor({DType::float16, {1, 3}, {{0, 1}}, Layout::nc4hw4},
                      std::vector{1.0, 2.0, 3.0});
  return {.op = "vendor.Op",
          .is_backward = true,
          .attributes = {{"i", int64_t{-3}},
                         {"f", 0.5F},
                         {"s", std::string("text")},
                         {"is", Shape{1, 2}},
                         {"fs", std::vector{1.5F}},
                         {"d", DType::int8},
                         {"t", share(tensor)}},
          .inputs = {Input{tensor.type(), pack(tensor), true}, std::nullopt},
          .outputs = {std::nullopt, tensor.type()}};
}

// One byte at a time, as a slow link may deliver it.
Bytes payload_of(const Bytes& frame) {
  FrameReader reader;
  for (const std::byte byte : frame) {
    reader.room()[0] = byte;
    reader.received(1);
  }
  EXPECT_TRUE(reader.is_complete());
  return reader.take_payload();
}

TEST(Messages, ARequestArrivesAsItWasSent) {
  const Request sent = sample_request();
  const auto got = decode<Request>(payload_of(encode(sent)));
  EXPECT_EQ(got.op, sent.op);
  EXPECT_EQ(got.inputs.at(0)->bytes, sent.inputs[0]->bytes);
  EXPECT_EQ(got.outputs, sent.outputs);
  EXPECT_EQ(got.attributes.at("fs"), sent.attributes.at("fs"));
  EXPECT_EQ(encode(got), encode(sent));
}

TEST(Messages, OneThatIsCutShortIsRefused) {
  const Bytes payload = payload_of(encode(sample_request()));
  for (size_t size = 0; size < payload.size(); ++size) {
    EXPECT_THROW(decode<Request>(std::span(payload).first(size)), ProtocolError) << size;
  }
}

TEST(Messages, ChatterInPlaceOfAFrameIsRefused) {
  EXPECT_THROW(payload_of(Bytes(header_size, std::byte{'x'})), ProtocolError);
}

}  // namespace
}  // namespace opconform::wire
