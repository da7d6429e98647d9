add_subdirectory(abi)
add_subdirectory(sdk)
