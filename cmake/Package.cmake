# What `cmake --install` installs, and the packages that CPack makes of it.

include(CMakePackageConfigHelpers)

get_property(plugins GLOBAL PROPERTY OPCONFORM_BUNDLED_PLUGINS)
foreach(plugin IN LISTS plugins)
  get_target_property(folder ${plugin} LIBRARY_OUTPUT_DIRECTORY)
  file(RELATIVE_PATH folder "${OPCONFORM_PLUGIN_DIR}" "${folder}")
  install(TARGETS ${plugin} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/opconform/${folder}")
endforeach()
install(TARGETS opconform_worker)

set(CPACK_PACKAGE_NAME opconform-worker)
set(CPACK_GENERATOR TGZ)
if(OPCONFORM_PARTS STREQUAL "all")
  set(CPACK_PACKAGE_NAME opconform)
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()

  set_target_properties(opconform_abi PROPERTIES EXPORT_NAME abi)
  set_target_properties(opconform_sdk PROPERTIES EXPORT_NAME sdk)
  install(TARGETS opconform opconform_abi opconform_sdk EXPORT opconform-targets
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  if(TARGET opconform_onnx)
    install(TARGETS opconform_onnx)
  endif()
  install(DIRECTORY core/abi/include/ core/sdk/include/ TYPE INCLUDE)
  install(DIRECTORY ${OPCONFORM_DATA_FOLDERS} DESTINATION "${CMAKE_INSTALL_DATADIR}/opconform")
  install(DIRECTORY docs TYPE DOC)
  install(FILES README.md TYPE DOC)
  install(PROGRAMS scripts/nightly TYPE BIN RENAME opconform-nightly)

  # The headers serve a cross compiler of any word size.
  set(version_file "${PROJECT_BINARY_DIR}/opconform-config-version.cmake")
  write_basic_package_version_file("${version_file}" COMPATIBILITY SameMajorVersion
                                   ARCH_INDEPENDENT)
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/opconform")
  install(EXPORT opconform-targets NAMESPACE opconform:: DESTINATION "${package_folder}")
  install(FILES cmake/opconform-config.cmake cmake/opconform-functions.cmake cmake/plugin.map
                "${version_file}"
          DESTINATION "${package_folder}")
endif()

set(CPACK_PACKAGE_FILE_NAME
    "${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The opconform project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION
    "Runs operator test cases on backend plugins, and reports the differences.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, gcc, gdb, valgrind, openssh-client, qemu-user")
include(CPack)
