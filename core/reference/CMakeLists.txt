opconform_library(reference SOURCES noise.cpp oracle.cpp reference_pass.cpp USES opconform_cases)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(reference SOURCES ${tests} USES opconform_reference)
