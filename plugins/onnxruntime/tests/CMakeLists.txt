if(NOT OPCONFORM_TESTS)
  return()
endif()

add_library(opconform_copying_provider MODULE copying_provider.cpp)
target_include_directories(opconform_copying_provider SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
set_target_properties(opconform_copying_provider PROPERTIES
  PREFIX "" OUTPUT_NAME copying_provider LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
  CXX_VISIBILITY_PRESET default)

opconform_test(providers SOURCES providers_test.cpp USES opconform_test_harness)
add_dependencies(opconform_providers_test opconform_copying_provider opconform_plugin_onnxruntime)
