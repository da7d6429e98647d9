opconform_library(ops
  SOURCES call.cpp constraints.cpp conventions.cpp cut.cpp draw.cpp evaluate.cpp expected.cpp graph.cpp
          int8_operands.cpp older_meaning.cpp op.cpp operand.cpp reading.cpp registry.cpp
  USES opconform_numerics fmt::fmt)
# A few families are compiled as one file. They share the cost of their templates, and a change to
# one still rebuilds only a part.
set_target_properties(opconform_ops PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(framework opconform_ops SOURCES)
set_source_files_properties(${framework} PROPERTIES UNITY_GROUP common)
function(opconform_op_families first)
  foreach(family ${first} ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${family}/*.cpp)
    target_sources(opconform_ops PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${first})
  endforeach()
endfunction()
opconform_op_families(common)
opconform_op_families(elementwise reduction normalisation)
opconform_op_families(linear attention recurrent serving)
opconform_op_families(movement quantised)
opconform_op_families(sampling selecting signal stochastic)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(ops SOURCES ${tests} USES opconform_ops)
