# ONNX's package file refers to protobuf's targets without looking for them.
find_package(Protobuf QUIET)
if(Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h)
find_library(MINIZIP_LIBRARY minizip)
if(NOT ONNX_FOUND OR NOT MINIZIP_INCLUDE_DIR OR NOT MINIZIP_LIBRARY)
  message(STATUS "model, import-onnx and export-onnx are not built: they need ONNX, Protobuf and "
                 "minizip (libonnx-dev, libprotobuf-dev, libminizip-dev)")
  return()
endif()

set(reading data_set.cpp npz.cpp onnx_file.cpp stored_tensor.cpp wire_format.cpp dimensions.cpp
            drawn_input.cpp model_inputs.cpp)
set(tracing fused_attention.cpp fused_node.cpp fused_ops.cpp graph_walk.cpp loops.cpp rewrite.cpp
            scope.cpp step.cpp tracer.cpp)
set(writing chains.cpp export_test.cpp import.cpp model_nodes.cpp model_outputs.cpp
            onnx_forms.cpp output_folder.cpp
            precision.cpp stand_in.cpp test_folder.cpp)
opconform_library(importer COLD
  SOURCES ${reading} ${tracing} ${writing}
  USES opconform_model opconform_report
  PRIVATE opconform_onnx_model opconform_worker_parts onnx_proto "${MINIZIP_LIBRARY}")
target_include_directories(opconform_importer SYSTEM PRIVATE
  "${MINIZIP_INCLUDE_DIR}" "${BOOST_DLL_INCLUDE_DIR}")

if(OPCONFORM_TESTS)
  add_subdirectory(tests)
endif()
