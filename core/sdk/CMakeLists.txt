add_library(opconform_sdk INTERFACE)
add_library(opconform::sdk ALIAS opconform_sdk)
target_include_directories(opconform_sdk INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(opconform_sdk INTERFACE cxx_std_20)
target_link_libraries(opconform_sdk INTERFACE opconform_abi)
