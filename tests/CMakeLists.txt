add_subdirectory(judge)

# Tests of the product as a whole, which drive other programs: compilers, ssh, Slurm, a browser.
# One that exits with 77 could not run here, and is shown as skipped.
function(opconform_system_test name)
  add_test(NAME system.${name} COMMAND ${ARGN})
  set_tests_properties(system.${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "OPCONFORM_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

foreach(name abi-1.0 check-gpu docs fetch-content format-1 package revision-1 slurm ssh)
  opconform_system_test(${name} "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh")
endforeach()
if(TARGET opconform_python)
  opconform_system_test(python "${CMAKE_CURRENT_SOURCE_DIR}/python.sh")
endif()
opconform_system_test(oclgrind env "OPCONFORM=$<TARGET_FILE:opconform>"
  "${PROJECT_SOURCE_DIR}/scripts/check-oclgrind" "${PROJECT_SOURCE_DIR}/cases/founding"
  --precision fp32)

# The tests above build these as a user would. Here they get the warnings and the lint.
foreach(source examples/first-plugin/plugin.c examples/device-plugin/plugin.c)
  string(MAKE_C_IDENTIFIER "opconform_${source}" target)
  add_library(${target} OBJECT "${PROJECT_SOURCE_DIR}/${source}")
  target_link_libraries(${target} PRIVATE opconform_abi)
endforeach()
