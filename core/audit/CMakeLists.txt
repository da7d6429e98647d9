opconform_library(audit COLD
  SOURCES audit.cpp audited_call.cpp device_audit.cpp fault_profiles.cpp fixed_rules.cpp
          sensitivity.cpp
  USES opconform_faults opconform_probe)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(audit SOURCES ${tests} USES opconform_audit)
