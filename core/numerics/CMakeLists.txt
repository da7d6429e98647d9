opconform_library(numerics OWN_FLAGS
  SOURCES bounded.cpp long_dot.cpp panel_kernels.cpp parallel.cpp partial_sums.cpp product_sums.cpp
          rounding.cpp sum.cpp work_meter.cpp
  USES opconform_tensor
  PRIVATE opconform_highway TBB::tbb)
# Highway includes it once for every instruction set.
set_source_files_properties(panel_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(numerics SOURCES ${tests} USES opconform_numerics)
