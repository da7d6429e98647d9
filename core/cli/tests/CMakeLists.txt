# Tests that run the built program link this, which also has it built first.
opconform_library(test_harness SOURCES harness.cpp USES opconform_report)
target_compile_options(opconform_test_harness PRIVATE -O0)
target_compile_definitions(opconform_test_harness PRIVATE
  OPCONFORM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" OPCONFORM_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(opconform_test_harness opconform opconform_plugin_reference)
