opconform_library(wire SOURCES frame.cpp messages.cpp USES opconform_tensor)
