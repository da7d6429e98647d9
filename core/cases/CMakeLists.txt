opconform_library(cases
  SOURCES case.cpp case_file.cpp covering.cpp region.cpp drawn_case.cpp field.cpp formula.cpp
          instance.cpp json.cpp json_parser.cpp
          json_text.cpp labels.cpp names.cpp place.cpp plain_names.cpp read_case.cpp read_node.cpp read_tensor.cpp values.cpp
          sweep_inputs.cpp vary.cpp write_case.cpp
  USES opconform_ops
  PRIVATE nlohmann_json::nlohmann_json opconform_utfcpp)
find_path(BOOST_ENDIAN_INCLUDE_DIR boost/endian/conversion.hpp REQUIRED)
target_include_directories(opconform_cases SYSTEM PRIVATE "${BOOST_ENDIAN_INCLUDE_DIR}")

if(OPCONFORM_TESTS)
  add_executable(draw_cases tests/draw_cases.cpp)
  target_link_libraries(draw_cases PRIVATE opconform_cases)
  set_target_properties(draw_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()

opconform_test(cases
  SOURCES tests/constraints_test.cpp tests/reader_test.cpp tests/vary_test.cpp
          tests/writer_test.cpp
  USES opconform_cases)
