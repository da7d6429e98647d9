# The Python package. The build tree and an installation have it in lib/opconform/python, where the
# worker finds it.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 2.10 QUIET CONFIG)
endif()
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT Python_FOUND OR NOT pybind11_FOUND OR NOT DLPACK_INCLUDE_DIR)
  set(needs "Python 3.11, pybind11 and DLPack (python3-dev, pybind11-dev, libdlpack-dev)")
  if(SKBUILD)
    message(FATAL_ERROR "The package needs the headers of ${needs}")
  endif()
  message(STATUS "Plugins in Python are not supported: they need the headers of ${needs}")
  return()
endif()

set(OPCONFORM_BUILT_FOR_PYTHON "${Python_EXECUTABLE}" CACHE INTERNAL "For the tests and the wheel")

set(package "${OPCONFORM_PLUGIN_DIR}/python/opconform")
file(MAKE_DIRECTORY "${package}")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/opconform" opconform/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source IN LISTS sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/opconform/${source}" "${package}/${source}" SYMBOLIC)
endforeach()

Python_add_library(opconform_python MODULE WITH_SOABI
  native/calls.cpp native/dlpack.cpp native/module.cpp native/onnx.cpp native/python_plugin.cpp)
target_link_libraries(opconform_python PRIVATE
  opconform_worker_parts opconform_ops opconform_onnx_model pybind11::headers)
target_include_directories(opconform_python SYSTEM PRIVATE "${DLPACK_INCLUDE_DIR}")
target_compile_options(opconform_python PRIVATE -O1)
target_link_options(opconform_python PRIVATE "LINKER:--exclude-libs,ALL")
set_target_properties(opconform_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")

if(OPCONFORM_INSTALL)
  set(installed "${CMAKE_INSTALL_LIBDIR}/opconform/python")
  install(DIRECTORY opconform DESTINATION "${installed}" COMPONENT python
          PATTERN __pycache__ EXCLUDE)
  install(TARGETS opconform_python LIBRARY DESTINATION "${installed}/opconform" COMPONENT python)
  include(Wheel.cmake)
endif()
