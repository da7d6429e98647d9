set(GGML_ROOT "" CACHE PATH "A folder with ggml's include and lib, for its plugin")
if(NOT GGML_ROOT)
  return()
endif()
find_path(GGML_INCLUDE_DIR ggml-backend.h REQUIRED NO_DEFAULT_PATH NO_CACHE PATHS "${GGML_ROOT}/include")
find_library(GGML_LIBRARY ggml REQUIRED NO_DEFAULT_PATH NO_CACHE
  PATHS "${GGML_ROOT}" PATH_SUFFIXES lib lib64)
get_filename_component(library_folder "${GGML_LIBRARY}" DIRECTORY)
find_library(GGML_BASE_LIBRARY ggml-base REQUIRED NO_DEFAULT_PATH NO_CACHE PATHS "${library_folder}")

opconform_plugin(ggml SOURCES backend.cpp graph.cpp USES opconform_sdk "${GGML_LIBRARY}" "${GGML_BASE_LIBRARY}")
# Last in the search, since the folder may hold other releases of the system's own headers.
target_compile_options(opconform_plugin_ggml PRIVATE "-idirafter${GGML_INCLUDE_DIR}")
# ggml may bring a newer C++ library than the compiler's, and must be free to load it.
target_link_options(opconform_plugin_ggml PRIVATE -static-libstdc++ -static-libgcc)
# CMake would leave this out of an installed plugin if the folder is inside the project.
set_target_properties(opconform_plugin_ggml PROPERTIES INSTALL_RPATH "${library_folder}")

if(OPCONFORM_TESTS)
  add_test(NAME ggml.PassesItsOpsUnderItsProfile
    COMMAND opconform run --plugin ggml --profile ggml --precision fp32 --out "${CMAKE_CURRENT_BINARY_DIR}/report"
            --op ggml.mul_mat --op ggml.mul_mat_id --op ggml.ssm_scan --op DequantizePacked)
endif()
