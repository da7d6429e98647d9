# The backends.
add_subdirectory(lowering)
add_subdirectory(cpu)
add_subdirectory(opencl)
add_subdirectory(clblast)
add_subdirectory(reference)
