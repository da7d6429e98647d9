# find_package(opconform) gives opconform::abi, opconform::sdk, the program as opconform::opconform,
# and the functions opconform_add_plugin and opconform_add_test.
include("${CMAKE_CURRENT_LIST_DIR}/opconform-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/opconform-functions.cmake")
