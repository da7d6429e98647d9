opconform_library(fuzz COLD
  SOURCES bad_calls.cpp campaign.cpp groups.cpp hard_values.cpp manner.cpp resize.cpp shrink.cpp simplify.cpp
          sketch.cpp triage.cpp variation.cpp
  USES opconform_record
  PRIVATE TBB::tbb)
# The time goes into the reference and the backends, and little into this folder.
target_compile_options(opconform_fuzz PRIVATE -O1)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(fuzz SOURCES ${tests} USES opconform_fuzz)
