file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
opconform_library(ops
  SOURCES bounded.cpp call.cpp constraints.cpp draw.cpp evaluate.cpp expected.cpp graph.cpp
          op.cpp operand.cpp registry.cpp sum.cpp ${families}
  USES opconform_tensor fmt::fmt)
# Large enough to share among cores.
set_target_properties(opconform_ops PROPERTIES UNITY_BUILD_BATCH_SIZE 14)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(ops SOURCES ${tests} USES opconform_ops)
