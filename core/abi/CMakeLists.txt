add_library(opconform_abi INTERFACE)
add_library(opconform::abi ALIAS opconform_abi)
target_include_directories(opconform_abi INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")

if(OPCONFORM_TESTS)
  add_library(opconform_abi_layout OBJECT tests/layout.c)
  target_link_libraries(opconform_abi_layout PRIVATE opconform_abi)
  target_compile_options(opconform_abi_layout PRIVATE -Werror=padded)
endif()
