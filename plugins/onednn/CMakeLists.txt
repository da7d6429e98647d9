find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ONEDNN_LIBRARY dnnl)
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY OR NOT OpenMP_FOUND)
  message(STATUS "oneDNN or OpenMP was not found: the onednn plugin is not built")
  return()
endif()

# Version 3 has another API, and the thread count is set through OpenMP.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES "${ONEDNN_INCLUDE_DIR}")
check_cxx_source_compiles([[
  #include <oneapi/dnnl/dnnl_config.h>
  #include <oneapi/dnnl/dnnl_version.h>
  static_assert(DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR >= 6);
  static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP);
  int main() {}]] ONEDNN_FITS)
if(NOT ONEDNN_FITS)
  message(STATUS "oneDNN is not 2.6 or 2.7 with OpenMP: the onednn plugin is not built")
  return()
endif()

opconform_plugin(onednn
  SOURCES activation.cpp backend.cpp convolution.cpp descriptors.cpp matmul.cpp normalisation.cpp
          pipeline.cpp pooling.cpp window.cpp
  USES opconform_sdk "${ONEDNN_LIBRARY}" OpenMP::OpenMP_CXX)
target_include_directories(opconform_plugin_onednn SYSTEM PRIVATE "${ONEDNN_INCLUDE_DIR}")
target_compile_definitions(opconform_plugin_onednn PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")

if(OPCONFORM_TESTS)
  add_executable(confirm_onednn_findings tests/confirm_findings.cpp)
  target_include_directories(confirm_onednn_findings SYSTEM PRIVATE "${ONEDNN_INCLUDE_DIR}")
  target_link_libraries(confirm_onednn_findings PRIVATE "${ONEDNN_LIBRARY}")
  target_compile_options(confirm_onednn_findings PRIVATE -O0)
  set_target_properties(confirm_onednn_findings PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
