cmake_minimum_required(VERSION 3.22)
project(opconform VERSION 0.1.0 LANGUAGES NONE
        DESCRIPTION "Conformance harness for neural-network operator backends")

option(OPCONFORM_TESTS "Build the tests" OFF)
option(OPCONFORM_WERROR "Treat compiler warnings as errors" OFF)
option(OPCONFORM_SANITIZE "Build the core under ASan and UBSan, without the real backends" OFF)
option(OPCONFORM_INSTALL "Make the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Parts.cmake)
include(cmake/opconform-functions.cmake)
if(OPCONFORM_PARTS STREQUAL "headers")
  add_subdirectory(core/abi)
  add_subdirectory(core/sdk)
  return()
endif()

enable_language(C CXX)
include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

if(OPCONFORM_PARTS STREQUAL "all")
  add_subdirectory(core)
  add_subdirectory(plugins)
else()
  foreach(folder IN LISTS OPCONFORM_BOARD_FOLDERS)
    add_subdirectory(${folder})
  endforeach()
endif()

if(OPCONFORM_INSTALL)
  include(cmake/Package.cmake)
endif()
