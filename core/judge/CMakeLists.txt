opconform_library(judge
  SOURCES agreement.cpp compare.cpp criterion.cpp diagnosis.cpp error_map.cpp evidence.cpp raw_checks.cpp
  USES opconform_ops opconform_results)

opconform_test(judge SOURCES tests/criterion_test.cpp tests/diagnosis_test.cpp USES opconform_judge)
