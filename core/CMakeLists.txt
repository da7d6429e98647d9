add_subdirectory(abi)
add_subdirectory(sdk)
add_subdirectory(tensor)
add_subdirectory(ops)
