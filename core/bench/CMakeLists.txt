opconform_library(bench COLD SOURCES bench.cpp statistics.cpp workload.cpp USES opconform_runner)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(bench SOURCES ${tests} USES opconform_bench)
