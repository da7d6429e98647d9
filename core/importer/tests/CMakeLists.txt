find_path(OPCONFORM_ONNX_TESTDATA node/test_abs/model.onnx PATH_SUFFIXES share/libonnx-testdata/data
  DOC "The folder with ONNX 1.12's backend tests")

opconform_test(importer
  SOURCES bad_input_test.cpp installed_tests_test.cpp model_run_test.cpp model_test.cpp
          onnx_files.cpp test_folder_test.cpp
  USES opconform_test_harness opconform_tensor onnx_proto)
target_compile_definitions(opconform_importer_test PRIVATE
  OPCONFORM_ONNX_TESTDATA="${OPCONFORM_ONNX_TESTDATA}")
if(NOT OPCONFORM_SANITIZE)
  target_compile_definitions(opconform_importer_test PRIVATE OPCONFORM_REAL_BACKENDS)
  add_dependencies(opconform_importer_test opconform_plugin_cpu opconform_plugin_opencl)
endif()
