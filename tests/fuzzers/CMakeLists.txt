# libFuzzer targets for all that the project parses itself. scripts/fuzz-parsers builds and runs
# them. In other builds they are only compiled, so that they keep up with the code.
if(NOT TARGET opconform_importer)
  return()
endif()
if(OPCONFORM_FUZZERS)
  add_executable(opconform_fuzzers parsers.cpp)
  target_link_options(opconform_fuzzers PRIVATE -fsanitize=fuzzer)
else()
  add_library(opconform_fuzzers OBJECT parsers.cpp)
  target_compile_options(opconform_fuzzers PRIVATE -O0)
endif()
target_link_libraries(opconform_fuzzers PRIVATE opconform_expect opconform_importer)
