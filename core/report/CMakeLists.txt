opconform_library(report COLD
  SOURCES op_ledger.cpp profile_html.cpp statement.cpp
          diff_text.cpp escape.cpp history_site.cpp html.cpp junit.cpp markdown.cpp page.cpp
          page_data.cpp report.cpp terminal.cpp text.cpp timings.cpp
          model_text.cpp sweeps.cpp
  USES opconform_results
  PRIVATE fmt::fmt opconform_utfcpp)
foreach(file badge.svg causes.js data.js dom.js failure.js filters.js history.html history.js
             index.html layers.js overview.js report.css report.js statement.css statement.html
             sweep.js)
  opconform_embed(opconform_report "${PROJECT_SOURCE_DIR}/reports/templates/${file}")
endforeach()

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(report SOURCES ${tests} USES opconform_report)
