opconform_library(fuzz COLD
  SOURCES bad_calls.cpp campaign.cpp groups.cpp hard_values.cpp manner.cpp resize.cpp shrink.cpp simplify.cpp
          sketch.cpp triage.cpp variation.cpp
  USES opconform_record
  PRIVATE TBB::tbb)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(fuzz SOURCES ${tests} USES opconform_fuzz)
