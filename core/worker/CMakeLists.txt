find_path(BOOST_DLL_INCLUDE_DIR boost/dll/shared_library.hpp REQUIRED)

opconform_library(worker_parts
  SOURCES abi_call.cpp execute.cpp guarded_buffer.cpp host_link.cpp identity.cpp interpreter.cpp
          kernel.cpp large_buffer.cpp loader.cpp operand_buffer.cpp operand_memory.cpp plugin.cpp
          preflight.cpp raw_memory.cpp serve.cpp shape_sink.cpp supervisor.cpp view_buffer.cpp
  USES opconform_wire
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(opconform_worker_parts PRIVATE
  OPCONFORM_BIN_TO_PLUGINS="${OPCONFORM_BIN_TO_PLUGINS}")
target_include_directories(opconform_worker_parts SYSTEM PRIVATE "${BOOST_DLL_INCLUDE_DIR}")

add_executable(opconform_worker main.cpp)
target_link_libraries(opconform_worker PRIVATE opconform_worker_parts)
set_target_properties(opconform_worker PROPERTIES
  OUTPUT_NAME opconform-worker RUNTIME_OUTPUT_DIRECTORY "${OPCONFORM_BIN_DIR}")
if(NOT OPCONFORM_SANITIZE)
  # A driver may need a newer C++ library than the system's, and can load it only if we have not.
  target_link_options(opconform_worker PRIVATE
    -static-libstdc++ -static-libgcc "LINKER:--exclude-libs,ALL")
  # Unused parts of that library would ask for a newer glibc than many boards have.
  target_link_options(opconform_worker PRIVATE "LINKER:--gc-sections")
endif()

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(worker SOURCES ${tests} USES opconform_worker_parts)
