opconform_library(record COLD
  SOURCES case_folder.cpp recorded_case.cpp saved_failure.cpp
  USES opconform_runner)
# The time goes into the reference, and hardly any into this folder.
target_compile_options(opconform_record PRIVATE -O1)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(record SOURCES ${tests} USES opconform_record)
