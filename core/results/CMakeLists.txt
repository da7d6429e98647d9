opconform_library(results COLD
  SOURCES causes.cpp coverage.cpp diff.cpp expectations.cpp folder_lock.cpp glob.cpp history.cpp
          merge.cpp patterns.cpp profile_record.cpp records_json.cpp report_folder.cpp result.cpp result_index.cpp
          run_changes.cpp signs.cpp symptom.cpp tally.cpp
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(results SOURCES ${tests} USES opconform_results)
