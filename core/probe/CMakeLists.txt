opconform_library(probe COLD
  SOURCES accumulator.cpp budget_fit.cpp conclude.cpp convolution.cpp drawn_calls.cpp experiment.cpp
          explain.cpp function_sample.cpp functions.cpp ladder.cpp last_rounding.cpp
          matrix_product.cpp measured_rules.cpp menu.cpp observe.cpp operands.cpp rules.cpp
          worker_device.cpp
  USES opconform_fuzz)

opconform_test(probe SOURCES tests/probe_test.cpp USES opconform_probe opconform_faults)
