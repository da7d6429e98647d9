# The component "wheel": an installation inside the package's folder, with the libraries that a
# plain Linux system lacks. Any build tree has it, so that a wheel can be made without a rebuild.

set(programs opconform opconform_tools opconform_worker)
if(TARGET opconform_onnx)
  list(APPEND programs opconform_onnx)
endif()
# Those that adapt another project's library would bring all of that with them.
set(plugins opconform_plugin_reference opconform_plugin_faulty opconform_plugin_cpu)
if(TARGET opconform_plugin_opencl)
  list(APPEND plugins opconform_plugin_opencl)
endif()
add_custom_target(opconform_wheel)
add_dependencies(opconform_wheel opconform_python ${programs} ${plugins})

# Only the wheel and the .deb have such a folder.
set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib/opconform/runtime")
set_property(TARGET ${plugins} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/runtime")
set_property(TARGET opconform_python APPEND PROPERTY INSTALL_RPATH "$ORIGIN/lib/opconform/runtime")

set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS opconform_python LIBRARY DESTINATION opconform ${in_wheel})
install(TARGETS ${programs} RUNTIME DESTINATION opconform/bin ${in_wheel})
install(TARGETS ${plugins} LIBRARY DESTINATION opconform/lib/opconform ${in_wheel})
list(TRANSFORM OPCONFORM_DATA_FOLDERS PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE data)
install(DIRECTORY ${data} DESTINATION opconform/share/opconform ${in_wheel}
        PATTERN __pycache__ EXCLUDE)
opconform_install_notices(opconform/share/doc/opconform ${in_wheel})

set(modules opconform_python ${plugins})
list(TRANSFORM programs REPLACE "(.+)" "$<TARGET_FILE:\\1>")
list(TRANSFORM modules REPLACE "(.+)" "$<TARGET_FILE:\\1>")
install(CODE "set(programs [[${programs}]])\nset(modules [[${modules}]])" ${in_wheel})
install(SCRIPT CopyLibraries.cmake ${in_wheel})
