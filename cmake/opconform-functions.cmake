# For other projects, which get these through find_package(opconform) or FetchContent.

# opconform_add_plugin(NAME SOURCE...) makes the target NAME, which builds the plugin NAME.so.
function(opconform_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE opconform::abi)
  set_target_properties(${name} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  target_link_options(${name} PRIVATE
    "LINKER:-z,defs" "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
endfunction()

# opconform_add_test(NAME PLUGIN TARGET [ARGS ARGUMENT...]) makes the CTest test NAME. It calls
# `opconform run ARGUMENT...` on the plugin, and leaves the report in reports/NAME.
function(opconform_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "PLUGIN" "ARGS")
  if(NOT ARG_PLUGIN OR ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: opconform_add_test(NAME PLUGIN TARGET [ARGS ARGUMENT...])")
  endif()
  set(program opconform::opconform)
  if(NOT TARGET ${program})
    find_program(OPCONFORM_PROGRAM opconform NO_CMAKE_FIND_ROOT_PATH)
    if(NOT OPCONFORM_PROGRAM)
      message(FATAL_ERROR "The test ${name} needs the opconform program. Put it on the PATH, name "
                          "it in OPCONFORM_PROGRAM, or have it built with OPCONFORM_PARTS=all.")
    endif()
    set(program "${OPCONFORM_PROGRAM}")
  else()
    # By its file: CTest would start a target under the cross compiler's emulator.
    set(program "$<TARGET_FILE:${program}>")
  endif()
  add_test(NAME ${name}
    COMMAND "${program}" run --plugin "$<TARGET_FILE:${ARG_PLUGIN}>"
            --out "${CMAKE_CURRENT_BINARY_DIR}/reports/${name}" ${ARG_ARGS})
endfunction()
