# Tests that run the built program link this, which also has it built first.
opconform_library(test_harness SOURCES harness.cpp USES opconform_report)
target_compile_options(opconform_test_harness PRIVATE -O0)
target_compile_definitions(opconform_test_harness PRIVATE
  OPCONFORM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" OPCONFORM_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(opconform_test_harness opconform opconform_plugin_reference)

set(test_plugins "${PROJECT_BINARY_DIR}/tests")
opconform_plugin(misbehaving SOURCES misbehaving_plugin.cpp USES opconform_sdk
  DIRECTORY "${test_plugins}")

opconform_test(cli
  SOURCES findings_test.cpp judging_test.cpp refusals_test.cpp reports_test.cpp
  USES opconform_test_harness)
add_dependencies(opconform_cli_test opconform_plugin_misbehaving)
