opconform_library(ops
  SOURCES call.cpp constraints.cpp conventions.cpp cut.cpp draw.cpp evaluate.cpp expected.cpp graph.cpp
          int8_operands.cpp older_meaning.cpp op.cpp operand.cpp reading.cpp registry.cpp
  USES opconform_numerics fmt::fmt)
# Each family is compiled as one file, so that a change to one rebuilds no other.
set_target_properties(opconform_ops PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(framework opconform_ops SOURCES)
set_source_files_properties(${framework} PROPERTIES UNITY_GROUP common)
foreach(family common elementwise reduction linear sampling normalisation movement quantised attention
               recurrent selecting serving signal stochastic)
  file(GLOB sources CONFIGURE_DEPENDS ${family}/*.cpp)
  target_sources(opconform_ops PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${family})
endforeach()

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(ops SOURCES ${tests} USES opconform_ops)
