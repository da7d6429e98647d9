opconform_library(expect
  SOURCES expectations_file.cpp refresh.cpp
  USES opconform_cases opconform_results)
