cmake_minimum_required(VERSION 3.22)
project(opconform VERSION 0.1.0 LANGUAGES C CXX)

option(OPCONFORM_TESTS "Build the tests" OFF)
option(OPCONFORM_WERROR "Treat compiler warnings as errors" OFF)
option(OPCONFORM_SANITIZE "Build the core under ASan and UBSan, without the real backends" OFF)

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(plugins)
