if(OPCONFORM_TESTS OR "opencl" IN_LIST OPCONFORM_BOARD_PLUGINS)
  find_package(OpenCL REQUIRED)
else()
  find_package(OpenCL QUIET)
endif()
if(NOT OpenCL_FOUND)
  message(STATUS "OpenCL was not found: the opencl plugin is not built")
  return()
endif()

# Device selection and memory, which plugins/clblast uses too.
opconform_library(opencl_device
  SOURCES api.cpp device.cpp health.cpp
  USES opconform_sdk OpenCL::OpenCL)
target_compile_definitions(opconform_opencl_device PUBLIC CL_TARGET_OPENCL_VERSION=120)

opconform_plugin(opencl
  SOURCES loops.cpp plugin.cpp prepared_call.cpp products.cpp programs.cpp schedule.cpp
  USES opconform_lowering opconform_opencl_device)
target_compile_definitions(opconform_plugin_opencl PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")
foreach(file parameters.h common.cl strips.cl functions.cl arithmetic.cl loops.cl sort.cl
             products.cl cpu_tiles.cl gpu_tiles.cl)
  opconform_embed(opconform_plugin_opencl kernels/${file})
endforeach()
# A driver may need a newer C++ library than the system's, as those from conda-forge do. It could
# not load its own if this plugin had brought the system's in first.
target_link_options(opconform_plugin_opencl PRIVATE -static-libstdc++)
# Unused parts of that library would ask for a newer glibc than many boards have.
target_link_options(opconform_plugin_opencl PRIVATE "LINKER:--gc-sections")
