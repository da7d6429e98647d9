# The backends.
add_subdirectory(lowering)
