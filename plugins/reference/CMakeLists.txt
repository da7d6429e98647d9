opconform_library(reference_backend SOURCES dense_call.cpp operands.cpp reference_backend.cpp
  USES opconform_ops opconform_sdk)
opconform_plugin(reference SOURCES plugin.cpp USES opconform_reference_backend)
target_compile_definitions(opconform_plugin_reference PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")
