opconform_library(lowering
  SOURCES plan.cpp
  USES opconform_sdk)
