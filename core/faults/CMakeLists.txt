opconform_library(faults
  SOURCES catalogue.cpp generic.cpp generic_calls.cpp generic_counts.cpp generic_draws.cpp generic_low_bit.cpp
          generic_serving.cpp named_ops.cpp
          overlay.cpp reported_elementwise.cpp reported_indexing.cpp
          reported_products.cpp reported_reductions.cpp tools.cpp
  USES opconform_ops)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(faults SOURCES ${tests} USES opconform_faults)
