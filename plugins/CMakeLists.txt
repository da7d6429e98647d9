# The backends.
add_subdirectory(lowering)
add_subdirectory(cpu)
