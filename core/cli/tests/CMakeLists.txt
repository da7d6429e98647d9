# Tests that run the built program link this, which also has it built first.
opconform_library(test_harness OWN_FLAGS SOURCES harness.cpp USES opconform_report)
target_compile_options(opconform_test_harness PRIVATE -O0)
target_compile_definitions(opconform_test_harness PRIVATE
  OPCONFORM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" OPCONFORM_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(opconform_test_harness opconform opconform_tools opconform_plugin_reference)

set(test_plugins "${PROJECT_BINARY_DIR}/tests")
opconform_plugin(misbehaving SOURCES misbehaving_plugin.cpp USES opconform_sdk
  DIRECTORY "${test_plugins}")

opconform_test(cli
  SOURCES authoring_test.cpp borrowed_green_test.cpp coverage_test.cpp doctor_test.cpp
          expectations_test.cpp fail_fast_test.cpp findings_test.cpp graph_extension_test.cpp hangs_test.cpp
          host_limits_test.cpp judging_test.cpp known_symptoms_test.cpp launcher_test.cpp
          nightly_test.cpp preflight_test.cpp profiles_test.cpp
          refusals_test.cpp reports_test.cpp shards_test.cpp
  USES opconform_test_harness opconform_tensor)
add_dependencies(opconform_cli_test opconform_plugin_faulty opconform_plugin_misbehaving)

opconform_test(conventions SOURCES open_conventions_test.cpp USES opconform_test_harness)
add_dependencies(opconform_conventions_test opconform_plugin_faulty)
opconform_test(sweep SOURCES sweep_test.cpp USES opconform_test_harness opconform_cases)
add_dependencies(opconform_sweep_test opconform_plugin_faulty)

opconform_test(found_and_drawn SOURCES found_and_drawn_test.cpp USES opconform_test_harness)
add_dependencies(opconform_found_and_drawn_test opconform_plugin_faulty opconform_plugin_misbehaving)

# The tests compile these themselves, in several ways. This is for the warnings and the lint.
add_library(opconform_unusable_plugin OBJECT unusable_plugin.c)
target_link_libraries(opconform_unusable_plugin PRIVATE opconform_abi)
add_library(opconform_driven_plugin OBJECT driven_plugin.c)
target_link_libraries(opconform_driven_plugin PRIVATE opconform_abi)
