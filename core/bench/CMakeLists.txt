opconform_library(bench SOURCES bench.cpp statistics.cpp workload.cpp USES opconform_runner)
