opconform_library(verify
  SOURCES agreement.cpp balances.cpp conventions.cpp criterion.cpp diagnosis.cpp error_map.cpp
          error_statistics.cpp evidence.cpp judgement.cpp lenient.cpp raw_checks.cpp tightness.cpp verify.cpp
          sweep_measure.cpp distribution.cpp sample_tests.cpp
  USES opconform_ops opconform_results)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(verify SOURCES ${tests} USES opconform_verify)
