opconform_library(judge
  SOURCES agreement.cpp compare.cpp criterion.cpp diagnosis.cpp evidence.cpp raw_checks.cpp
  USES opconform_ops opconform_results)
