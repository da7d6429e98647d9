opconform_library(audit
  SOURCES audit.cpp audited_call.cpp fixed_rules.cpp
  USES opconform_faults opconform_fuzz)
