# The kinds of target that the folders declare.

if(NOT OPCONFORM_SANITIZE)
  set(OPCONFORM_COLD_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
endif()

# Every module parses these headers. GCC takes its optimisation flags from a precompiled header,
# whatever its command line says, so each set of flags needs one of its own.
function(opconform_standard_headers target)
  file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
  add_library(${target} OBJECT "${PROJECT_BINARY_DIR}/standard_headers.cpp")
  target_compile_options(${target} PRIVATE -ffp-contract=off ${ARGN})
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <chrono> <cmath> <filesystem> <fstream> <functional> <map> <memory> <mutex>
    <numeric> <optional> <set> <span> <sstream> <string> <unordered_map> <variant> <vector>)
endfunction()

# The builds for a board are too small to gain from them.
if(OPCONFORM_PARTS STREQUAL "all" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  opconform_standard_headers(opconform_standard_headers)
  opconform_standard_headers(opconform_cold_headers ${OPCONFORM_COLD_OPTIONS})
endif()

# opconform_library(NAME SOURCES ... [USES ...] [PRIVATE ...] [COLD] [OWN_FLAGS]) makes the module
# opconform_NAME. COLD is for code that takes little of a run's time, where build time matters more.
# OWN_FLAGS is for one whose compiler flags rule out the precompiled headers.
function(opconform_library name)
  cmake_parse_arguments(ARG "COLD;OWN_FLAGS" "" "SOURCES;USES;PRIVATE" ${ARGN})
  add_library(opconform_${name} STATIC ${ARG_SOURCES})
  target_include_directories(opconform_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(opconform_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  set(headers opconform_standard_headers)
  if(ARG_COLD)
    set(headers opconform_cold_headers)
    target_compile_options(opconform_${name} PRIVATE ${OPCONFORM_COLD_OPTIONS})
  endif()
  if(TARGET ${headers} AND NOT ARG_OWN_FLAGS)
    target_precompile_headers(opconform_${name} REUSE_FROM ${headers})
  endif()
endfunction()

# opconform_plugin(NAME SOURCES ... [USES ...] [DIRECTORY DIR]) makes opconform_plugin_NAME, which
# builds NAME.so. `--plugin NAME` finds it unless DIRECTORY puts it elsewhere. It is installed if
# it is in OPCONFORM_PLUGIN_DIR, or in a folder below that.
function(opconform_plugin name)
  cmake_parse_arguments(ARG "" "DIRECTORY" "SOURCES;USES" ${ARGN})
  if(NOT ARG_DIRECTORY)
    set(ARG_DIRECTORY "${OPCONFORM_PLUGIN_DIR}")
  endif()
  set(target opconform_plugin_${name})
  set(exports "${PROJECT_SOURCE_DIR}/cmake/plugin.map")
  add_library(${target} MODULE ${ARG_SOURCES})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE opconform_abi ${ARG_USES})
  target_link_options(${target} PRIVATE "LINKER:-z,defs" "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${ARG_DIRECTORY}"
    INSTALL_RPATH_USE_LINK_PATH ON)
  cmake_path(IS_PREFIX OPCONFORM_PLUGIN_DIR "${ARG_DIRECTORY}" NORMALIZE is_bundled)
  if(is_bundled)
    set_property(GLOBAL APPEND PROPERTY OPCONFORM_BUNDLED_PLUGINS ${target})
  endif()
endfunction()

# opconform_test(NAME SOURCES ... [USES ...] [SERIAL]) makes the googletest program
# opconform_NAME_test. SERIAL is for tests that use every core, and would starve beside another.
function(opconform_test name)
  if(NOT OPCONFORM_TESTS)
    return()
  endif()
  cmake_parse_arguments(ARG "SERIAL" "" "SOURCES;USES" ${ARGN})
  set(target opconform_${name}_test)
  add_executable(${target} ${ARG_SOURCES})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  # Optimising googletest's macros takes far longer than the tests themselves.
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE
    OPCONFORM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" OPCONFORM_BINARY_DIR="${PROJECT_BINARY_DIR}")
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    TEST_PREFIX "${name}." PROPERTIES TIMEOUT 900 RUN_SERIAL ${ARG_SERIAL})
endfunction()

# opconform_embed(TARGET FILE) lets TARGET write `#include "<file name>.inc"` for the text of FILE
# as a string literal. Kernels and page templates so stay real files, and travel in the binary.
function(opconform_embed target file)
  get_filename_component(path "${file}" ABSOLUTE)
  get_filename_component(name "${file}" NAME)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/embedded")
  file(READ "${path}" text)
  file(WRITE "${folder}/${name}.new" "R\"embedded(${text})embedded\"\n")
  file(COPY_FILE "${folder}/${name}.new" "${folder}/${name}.inc" ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
