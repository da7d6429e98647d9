opconform_library(record COLD
  SOURCES case_folder.cpp recorded_case.cpp saved_failure.cpp
  USES opconform_runner)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(record SOURCES ${tests} USES opconform_record)
