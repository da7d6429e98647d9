find_package(CLI11 REQUIRED)

# Never -O0 in a release: the linker keeps these files' copies of the standard library's templates.
add_library(opconform_main OBJECT main.cpp options.cpp shell_help.cpp)
target_compile_options(opconform_main PRIVATE -O1)
target_compile_definitions(opconform_main PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")
target_link_libraries(opconform_main PUBLIC opconform_commands PRIVATE CLI11::CLI11)

# The program and its twins have one command line, and hand over the commands that they lack.
function(opconform_program target)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${target} ${ARG_SOURCES})
  target_compile_options(${target} PRIVATE -O1)
  target_link_libraries(${target} PRIVATE opconform_main ${ARG_USES})
  string(REPLACE _ - name ${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${OPCONFORM_BIN_DIR}")
endfunction()

opconform_program(opconform SOURCES onnx_handover.cpp tools_handover.cpp)
add_executable(opconform::opconform ALIAS opconform)
add_dependencies(opconform opconform_worker)
opconform_program(opconform_tools SOURCES onnx_handover.cpp USES opconform_tool_commands)
if(TARGET opconform_importer)
  opconform_program(opconform_onnx
    SOURCES export_command.cpp import_command.cpp model_command.cpp tools_handover.cpp
    USES opconform_importer)
endif()

opconform_library(tool_commands COLD
  SOURCES audit_command.cpp bench_command.cpp device_audit_text.cpp fuzz_command.cpp
          probe_command.cpp refusals_command.cpp
  USES opconform_audit opconform_bench opconform_commands opconform_fuzz opconform_probe
  PRIVATE TBB::tbb)

opconform_library(commands COLD
  SOURCES check_command.cpp doctor_command.cpp folder_commands.cpp installation.cpp
          list_command.cpp new_plugin_command.cpp ops_command.cpp plugins_command.cpp
          profile_command.cpp record_command.cpp recorder.cpp rerun_command.cpp run_command.cpp
          schema.cpp settings.cpp signatures.cpp sweep_command.cpp
  USES opconform_expect opconform_record opconform_report
  PRIVATE TBB::tbb)
opconform_embed(opconform_commands ../abi/include/opconform/abi.h)
opconform_embed(opconform_commands case.schema.json)
opconform_embed(opconform_commands profile.schema.json)
target_compile_definitions(opconform_commands PRIVATE
  OPCONFORM_VERSION="${PROJECT_VERSION}"
  OPCONFORM_BIN_TO_PLUGINS="${OPCONFORM_BIN_TO_PLUGINS}"
  OPCONFORM_BIN_TO_DATA="${OPCONFORM_BIN_TO_DATA}")

# opconform_install_output(FILE FOLDER ARGUMENT...) installs what `opconform ARGUMENT...` prints.
function(opconform_install_output file folder)
  set(path "${CMAKE_CURRENT_BINARY_DIR}/shell/${file}")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/shell")
  add_custom_command(TARGET opconform POST_BUILD COMMAND opconform ${ARGN} > "${path}"
    BYPRODUCTS "${path}")
  install(FILES "${path}" DESTINATION "${folder}" COMPONENT main)
endfunction()

if(OPCONFORM_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  set(data "${CMAKE_INSTALL_DATADIR}")
  opconform_install_output(opconform.1 "${CMAKE_INSTALL_MANDIR}/man1" manpage)
  opconform_install_output(opconform "${data}/bash-completion/completions" completions bash)
  opconform_install_output(_opconform "${data}/zsh/vendor-completions" completions zsh)
  opconform_install_output(opconform.fish "${data}/fish/vendor_completions.d" completions fish)
endif()

if(OPCONFORM_TESTS)
  add_subdirectory(tests)
endif()
