set(ONEDNN_ROOT "" CACHE PATH "A folder with oneDNN's include and lib, in place of the system's")
set(search "")
if(ONEDNN_ROOT)
  set(search REQUIRED NO_DEFAULT_PATH PATHS "${ONEDNN_ROOT}" PATH_SUFFIXES include lib lib64)
endif()
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp NO_CACHE ${search})
find_library(ONEDNN_LIBRARY dnnl NO_CACHE ${search})
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY OR NOT OpenMP_FOUND)
  message(STATUS "oneDNN or OpenMP was not found: the onednn plugin is not built")
  return()
endif()

# The thread count is set through OpenMP.
file(READ "${ONEDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_config.h" config)
file(READ "${ONEDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h" version)
string(REGEX REPLACE ".*_MAJOR +([0-9]+).*_MINOR +([0-9]+).*" "\\1.\\2" version "${version}")
if(version VERSION_LESS 2.6 OR version VERSION_GREATER_EQUAL 4
   OR NOT config MATCHES "#define DNNL_CPU_RUNTIME DNNL_RUNTIME_OMP")
  set(problem "The onednn plugin needs oneDNN 2.6 to 3.x, built with OpenMP")
  if(ONEDNN_ROOT)
    message(FATAL_ERROR "${problem}, unlike the oneDNN ${version} in ONEDNN_ROOT")
  endif()
  message(STATUS "${problem}: it is not built")
  return()
endif()

opconform_plugin(onednn
  SOURCES activation.cpp backend.cpp convolution.cpp descriptors.cpp matmul.cpp normalisation.cpp
          pipeline.cpp pooling.cpp window.cpp
  USES opconform_sdk "${ONEDNN_LIBRARY}" OpenMP::OpenMP_CXX)
target_include_directories(opconform_plugin_onednn SYSTEM PRIVATE "${ONEDNN_INCLUDE_DIR}")
target_compile_definitions(opconform_plugin_onednn PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")

if(ONEDNN_ROOT)
  # CMake would leave this out of an installed plugin if the folder is inside the project.
  get_filename_component(library_folder "${ONEDNN_LIBRARY}" DIRECTORY)
  set_target_properties(opconform_plugin_onednn PROPERTIES INSTALL_RPATH "${library_folder}")
endif()

if(OPCONFORM_TESTS)
  add_executable(confirm_onednn_findings tests/confirm_findings.cpp)
  target_include_directories(confirm_onednn_findings PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(confirm_onednn_findings SYSTEM PRIVATE "${ONEDNN_INCLUDE_DIR}")
  target_link_libraries(confirm_onednn_findings PRIVATE "${ONEDNN_LIBRARY}")
  target_compile_options(confirm_onednn_findings PRIVATE -O0)
  # The library may come with a newer C++ library than the one that the linker sees.
  target_link_options(confirm_onednn_findings PRIVATE "LINKER:--allow-shlib-undefined")
  set_target_properties(confirm_onednn_findings PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
