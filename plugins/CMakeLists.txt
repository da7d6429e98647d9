# The backends.
add_subdirectory(reference)
if(NOT OPCONFORM_SANITIZE)
  add_subdirectory(lowering)
  add_subdirectory(cpu)
  add_subdirectory(opencl)
  add_subdirectory(clblast)
endif()
