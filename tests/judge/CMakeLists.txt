# Tests of the judge itself: honest results lie inside the allowance, and spoiled ones do not.
opconform_library(evaluators OWN_FLAGS
  SOURCES attention.cpp evaluators.cpp machine.cpp normalisation.cpp products.cpp reductions.cpp
          softmax.cpp windows.cpp
  USES opconform_ops)
target_compile_options(opconform_evaluators PRIVATE -O1)

opconform_test(judge SOURCES drawn_call.cpp orders_test.cpp plugins_test.cpp spoiled_test.cpp
  USES opconform_evaluators opconform_fuzz opconform_test_harness)
add_dependencies(opconform_judge_test opconform_plugin_cpu opconform_plugin_opencl)
# Here the tests take longer than optimising them does.
target_compile_options(opconform_judge_test PRIVATE -O1)
