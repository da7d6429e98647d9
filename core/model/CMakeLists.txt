opconform_library(model COLD
  SOURCES bisect.cpp graph_judge.cpp graph_request.cpp layer_cases.cpp layer_failures.cpp
          model_run.cpp part.cpp replay.cpp whole_model.cpp
  USES opconform_fuzz)
