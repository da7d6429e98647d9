# ONNX's package file refers to protobuf's targets without looking for them.
find_package(Protobuf QUIET)
if(Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()
if(NOT ONNX_FOUND)
  message(STATUS "import-onnx is not built: it needs ONNX and Protobuf (libonnx-dev, libprotobuf-dev)")
  return()
endif()

opconform_library(importer
  SOURCES import.cpp model_nodes.cpp onnx_file.cpp output_folder.cpp precision.cpp
          rewrite.cpp stand_in.cpp step.cpp test_folder.cpp traced_graph.cpp
  USES opconform_runner opconform_report
  PRIVATE onnx_proto)

add_executable(opconform_import_onnx main.cpp)
target_link_libraries(opconform_import_onnx PRIVATE opconform_importer)
set_target_properties(opconform_import_onnx PROPERTIES
  OUTPUT_NAME opconform-import-onnx RUNTIME_OUTPUT_DIRECTORY "${OPCONFORM_BIN_DIR}")
# The time goes into the reference, and hardly any into this folder.
target_compile_options(opconform_importer PRIVATE -O1)

if(OPCONFORM_TESTS)
  add_subdirectory(tests)
endif()
