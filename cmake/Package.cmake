# What `cmake --install` installs, and the packages that CPack makes of it.

include(CMakePackageConfigHelpers)

# Each component becomes a .deb. The optional ones need libraries that the main one does without.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(adapters clblast ggml onednn onnxruntime)
set(optional_components "")

get_property(plugins GLOBAL PROPERTY OPCONFORM_BUNDLED_PLUGINS)
foreach(plugin IN LISTS plugins)
  get_target_property(folder ${plugin} LIBRARY_OUTPUT_DIRECTORY)
  file(RELATIVE_PATH folder "${OPCONFORM_PLUGIN_DIR}" "${folder}")
  get_target_property(component ${plugin} OUTPUT_NAME)
  if(component IN_LIST adapters)
    list(APPEND optional_components ${component})
  else()
    set(component main)
    list(APPEND main_plugins ${plugin})
  endif()
  install(TARGETS ${plugin} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/opconform/${folder}"
          COMPONENT ${component})
endforeach()
install(TARGETS opconform_worker)
opconform_install_notices("${CMAKE_INSTALL_DOCDIR}")

set(CPACK_PACKAGE_NAME opconform-worker)
set(CPACK_GENERATOR TGZ)
if(OPCONFORM_PARTS STREQUAL "all")
  set(CPACK_PACKAGE_NAME opconform)
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
    include(cmake/PrivateLibraries.cmake)
  endif()

  set_target_properties(opconform_abi PROPERTIES EXPORT_NAME abi)
  set_target_properties(opconform_sdk PROPERTIES EXPORT_NAME sdk)
  install(TARGETS opconform opconform_abi opconform_sdk EXPORT opconform-targets
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(TARGETS opconform_tools)
  if(TARGET opconform_onnx)
    install(TARGETS opconform_onnx RUNTIME COMPONENT onnx)
    list(APPEND optional_components onnx)
  endif()
  if(TARGET opconform_python)
    list(APPEND optional_components python)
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

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL main ${optional_components})
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME opconform)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "cmake, gcc, gdb, valgrind, openssh-client, qemu-user")
foreach(component IN LISTS optional_components)
  string(TOUPPER ${component} key)
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "opconform (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${key}_PACKAGE_REPLACES "opconform (<< ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${key}_DESCRIPTION "The ${component} plugin of opconform.")
  string(APPEND CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS ", opconform-${component}")
endforeach()
set(CPACK_DEBIAN_ONNX_DESCRIPTION "The commands of opconform that read and write ONNX files.")
set(CPACK_DEBIAN_PYTHON_DESCRIPTION "Lets opconform run plugins that are written in Python.")
set(CPACK_DEBIAN_PYTHON_PACKAGE_RECOMMENDS python3-numpy)
include(CPack)
