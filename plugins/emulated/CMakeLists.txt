opconform_library(emulated OWN_FLAGS
  SOURCES
    devices.cpp evaluator.cpp fft.cpp loops.cpp matrix_unit.cpp memory.cpp products.cpp roles.cpp
    tables.cpp winograd.cpp
  USES opconform_lowering)
# Each operation rounds on its own. Nothing reads errno or the exception flags, so loops vectorise.
target_compile_options(opconform_emulated PRIVATE
  -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math)

opconform_plugin(emulated SOURCES plugin.cpp USES opconform_emulated)
target_compile_definitions(opconform_plugin_emulated PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")

opconform_test(emulated SOURCES tests/arithmetic_test.cpp tests/devices_test.cpp
  USES opconform_emulated opconform_test_harness)
if(OPCONFORM_TESTS)
  add_dependencies(opconform_emulated_test draw_cases opconform_plugin_emulated)
endif()
