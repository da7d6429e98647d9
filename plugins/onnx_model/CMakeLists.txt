opconform_library(onnx_model SOURCES model.cpp opsets.cpp USES opconform_sdk)
