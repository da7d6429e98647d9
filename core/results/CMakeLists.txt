opconform_library(results
  SOURCES patterns.cpp records_json.cpp report_folder.cpp result.cpp tally.cpp
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
