opconform_library(wire SOURCES frame.cpp messages.cpp USES opconform_tensor)

opconform_test(wire SOURCES tests/messages_test.cpp USES opconform_wire)
