# Language, warning and output settings shared by every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  else()
    add_compile_options(-O2) # The cache belongs to the project that has fetched this one.
  endif()
endif()
# -O3 lengthens the build and gains nothing outside the kernels, which ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's build and lint time goes into the standard library's templates, so the files of a
# target are compiled together. Names in unnamed namespaces must therefore differ within a target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initialisers leave defaulted members out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these inside std::string and std::optional (GCC bugs 105329 and 80635).
  add_compile_options(-Wno-restrict $<$<COMPILE_LANGUAGE:CXX>:-Wno-maybe-uninitialized>)
endif()
if(OPCONFORM_WERROR)
  add_compile_options(-Werror)
endif()
if(OPCONFORM_SANITIZE)
  # GCC takes several times as long to optimise instrumented code as the tests take to run it.
  add_compile_options(-Og -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(OPCONFORM_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link -gline-tables-only)
endif()

# The build tree has the shape of an installation: the program finds the rest from its own path.
set(OPCONFORM_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(OPCONFORM_PLUGIN_DIR "${PROJECT_BINARY_DIR}/lib/opconform")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/opconform")
set(OPCONFORM_DATA_FOLDERS benchmarks cases examples profiles reports/expectations sets sweeps)
foreach(folder IN LISTS OPCONFORM_DATA_FOLDERS)
  get_filename_component(name "${folder}" NAME)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/opconform/${name}"
       SYMBOLIC)
endforeach()

# An installation may name its folders otherwise, so the programs are told the way between them.
include(GNUInstallDirs)
file(RELATIVE_PATH OPCONFORM_BIN_TO_PLUGINS
     "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/opconform")
file(RELATIVE_PATH OPCONFORM_BIN_TO_DATA
     "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/opconform")

find_package(Threads REQUIRED)
if(OPCONFORM_PARTS STREQUAL "all" OR "cpu" IN_LIST OPCONFORM_BOARD_PLUGINS)
  find_package(TBB REQUIRED)
  # Not every distribution's Highway has a CMake package.
  find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
  find_library(HIGHWAY_LIBRARY hwy REQUIRED)
  add_library(opconform_highway INTERFACE)
  target_include_directories(opconform_highway SYSTEM INTERFACE "${HIGHWAY_INCLUDE_DIR}")
  target_link_libraries(opconform_highway INTERFACE "${HIGHWAY_LIBRARY}")
endif()
if(OPCONFORM_PARTS STREQUAL "all")
  find_package(fmt REQUIRED)
  find_package(nlohmann_json 3.10 REQUIRED)
  # The name of utfcpp's own CMake target differs between its releases.
  find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
  add_library(opconform_utfcpp INTERFACE)
  target_include_directories(opconform_utfcpp SYSTEM INTERFACE "${UTFCPP_INCLUDE_DIR}")
endif()
if(OPCONFORM_TESTS)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()
