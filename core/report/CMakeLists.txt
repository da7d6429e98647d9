opconform_library(report
  SOURCES escape.cpp html.cpp junit.cpp markdown.cpp report.cpp terminal.cpp text.cpp
  USES opconform_results
  PRIVATE fmt::fmt)
opconform_embed(opconform_report "${PROJECT_SOURCE_DIR}/reports/templates/index.html")
opconform_embed(opconform_report "${PROJECT_SOURCE_DIR}/reports/templates/report.css")
