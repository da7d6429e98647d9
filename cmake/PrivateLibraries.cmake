# The main .deb has its own copies of fmt and Highway, because their packages change name from one
# release of Debian or Ubuntu to the next. Other installations use the system's.

set_property(TARGET opconform opconform_tools APPEND PROPERTY INSTALL_RPATH
             "$ORIGIN/${OPCONFORM_BIN_TO_PLUGINS}/runtime")
foreach(plugin IN LISTS main_plugins)
  get_target_property(folder ${plugin} LIBRARY_OUTPUT_DIRECTORY)
  file(RELATIVE_PATH way "${folder}" "${OPCONFORM_PLUGIN_DIR}/runtime")
  set_property(TARGET ${plugin} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${way}")
endforeach()

# This runs only when the component is installed by name, as CPack does for a .deb.
install(CODE "set(folder [[${CMAKE_INSTALL_LIBDIR}/opconform/runtime]])" EXCLUDE_FROM_ALL)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:opconform>"
       RESOLVED_DEPENDENCIES_VAR libraries
       PRE_INCLUDE_REGEXES "^lib(fmt|hwy)[.]" PRE_EXCLUDE_REGEXES .)
  file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/${folder}" FOLLOW_SYMLINK_CHAIN)
]] EXCLUDE_FROM_ALL)
