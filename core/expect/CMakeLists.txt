opconform_library(expect COLD
  SOURCES expectations_file.cpp refresh.cpp
  USES opconform_cases opconform_results)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(expect SOURCES ${tests} USES opconform_expect)
