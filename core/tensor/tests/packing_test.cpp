#include "core/tensor/packing.hpp"

#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>

#include "core/tensor/random.hpp"

namespace opconform {
namespace {

// The memory of a uint8 tensor that counts from 1.
std::vector<int> memory_of(const Shape& shape, Layout layout) {
  std::vector<int64_t> values(element_count(shape));
  std::iota(values.begin(), values.end(), 1);
  std::vector<int> memory;
  for (const std::byte byte : pack({{DType::uint8, shape, {}, layout}, values})) {
    memory.push_back(static_cast<int>(byte));
  }
  return memory;
}

TEST(Packing, OrdersEachLayoutAsTheAbiSays) {
  using Memory = std::vector<int>;
  EXPECT_EQ(memory_of({1, 3, 2}, Layout::nchw), (Memory{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(memory_of({1, 3, 2}, Layout::nhwc), (Memory{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(memory_of({1, 3, 2}, Layout::nc4hw4), (Memory{1, 3, 5, 0, 2, 4, 6, 0}));
  EXPECT_EQ(memory_of({2, 5}, Layout::nc4hw4),
            (Memory{1, 2, 3, 4, 5, 0, 0, 0, 6, 7, 8, 9, 10, 0, 0, 0}));
  EXPECT_EQ(memory_of({2, 5}, Layout::c4nhw4),
            (Memory{1, 2, 3, 4, 6, 7, 8, 9, 5, 0, 0, 0, 10, 0, 0, 0}));
}

TEST(Packing, ListsTheFillerLanes) {
  EXPECT_EQ(filler_slots({DType::float32, {1, 3, 2}, {}, Layout::nc4hw4}), (Shape{3, 7}));
  EXPECT_EQ(filler_slots({DType::float32, {1, 3, 2}, {}, Layout::nhwc}), Shape{});
}

Tensor random_tensor(RandomStream& random, DType dtype, Layout layout) {
  Shape shape(random.integer(2, 5));
  for (int64_t& extent : shape) extent = random.integer(0, 6);
  Tensor tensor({dtype, shape, {}, layout});
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.is_floating()) {
      tensor.set(i, random.normal(0, 100));
    } else {
      tensor.set_integer(i, static_cast<int64_t>(random.bits()));
    }
  }
  return rounded(tensor);
}

TEST(Packing, UnpackingGivesBackEveryDtypeInEveryLayout) {
  RandomStream random(1, "packing");
  for (const DType dtype : all_dtypes) {
    for (int i = 0; i < 40; ++i) {
      const Tensor tensor = random_tensor(random, dtype, all_layouts.at(i % 4));
      const Bytes bytes = pack(tensor);
      ASSERT_EQ(std::ssize(bytes), byte_size(tensor.type()));
      const Tensor back = unpack(tensor.type(), bytes);
      ASSERT_TRUE(std::ranges::equal(back.reals(), tensor.reals(), is_same_value))
          << to_string(tensor.type());
      ASSERT_EQ(back.integers(), tensor.integers()) << to_string(tensor.type());
    }
  }
}

}  // namespace
}  // namespace opconform
