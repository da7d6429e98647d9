opconform_library(numerics
  SOURCES bounded.cpp long_dot.cpp partial_sums.cpp rounding.cpp sum.cpp work_meter.cpp
  USES opconform_tensor)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(numerics SOURCES ${tests} USES opconform_numerics)
