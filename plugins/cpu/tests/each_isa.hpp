// A fixture that runs a test once for each instruction set of this machine.
#pragma once

#include <string>

#include <gtest/gtest.h>

#include "plugins/cpu/simd/kernels.hpp"

namespace opconform::cpu {

using EachIsa = testing::TestWithParam<std::string>;

#define INSTANTIATE_FOR_EACH_ISA(suite)                                     \
  INSTANTIATE_TEST_SUITE_P(Isa, suite, testing::ValuesIn(available_isas()), \
                           [](const auto& isa) { return isa.param; })

}  // namespace opconform::cpu
