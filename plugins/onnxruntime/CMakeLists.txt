set(ONNXRUNTIME_ROOT "" CACHE PATH "A folder with ONNX Runtime's include and lib, for its plugin")
if(NOT ONNXRUNTIME_ROOT)
  return()
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h REQUIRED NO_DEFAULT_PATH NO_CACHE
  PATHS "${ONNXRUNTIME_ROOT}/include" PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED NO_DEFAULT_PATH NO_CACHE
  PATHS "${ONNXRUNTIME_ROOT}" PATH_SUFFIXES lib lib64)

opconform_plugin(onnxruntime
  SOURCES api.cpp backend.cpp provider.cpp runtime.cpp
  USES opconform_onnx_model "${ONNXRUNTIME_LIBRARY}")
target_include_directories(opconform_plugin_onnxruntime SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_compile_definitions(opconform_plugin_onnxruntime PRIVATE
  OPCONFORM_VERSION="${PROJECT_VERSION}")
# ONNX Runtime may bring a newer C++ library than the compiler's, and must be free to load it.
target_link_options(opconform_plugin_onnxruntime PRIVATE -static-libstdc++ -static-libgcc)
# CMake would leave this out of an installed plugin if the folder is inside the project.
get_filename_component(library_folder "${ONNXRUNTIME_LIBRARY}" DIRECTORY)
set_target_properties(opconform_plugin_onnxruntime PROPERTIES INSTALL_RPATH "${library_folder}")

add_subdirectory(tests)
