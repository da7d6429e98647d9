#include "core/tensor/random.hpp"

#include <gtest/gtest.h>

namespace opconform {
namespace {

// Users' cases depend on these numbers. They were computed apart, with Python and its xxhash.
TEST(RandomStream, IsPinned) {
  RandomStream bits(7, "key");
  EXPECT_EQ(bits.bits(), 0xCB042904F90D685AU);
  EXPECT_EQ(bits.bits(), 0x977525338CE34FF0U);

  RandomStream uniform(7, "key");
  EXPECT_EQ(uniform.uniform(-1, 1), 0.5860644602090403);
  EXPECT_EQ(uniform.uniform(-1, 1), 0.18326249138933748);

  RandomStream integers(7, "key");
  for (const int expected : {3, -4, 1, 2, -4, -2}) EXPECT_EQ(integers.integer(-5, 5), expected);

  EXPECT_NEAR(RandomStream(7, "key").normal(3, 2), 5.666057195112497, 1e-14);
}

}  // namespace
}  // namespace opconform
