find_package(CLI11 REQUIRED)

add_executable(opconform
  check_command.cpp command_line.cpp import_command.cpp installation.cpp ops_command.cpp plugins_command.cpp
  recorder.cpp run_command.cpp settings.cpp)
target_link_libraries(opconform PRIVATE opconform_runner opconform_report CLI11::CLI11 TBB::tbb)
target_compile_definitions(opconform PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")
set_target_properties(opconform PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${OPCONFORM_BIN_DIR}")
add_dependencies(opconform opconform_worker)
if(TARGET opconform_import_onnx)
  add_dependencies(opconform opconform_import_onnx)
endif()
# The parser runs once, and optimising it takes longer than all the rest of this folder.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(OPCONFORM_TESTS)
  add_subdirectory(tests)
endif()
