opconform_library(wire SOURCES declared_needs.cpp frame.cpp memory_file.cpp messages.cpp
  USES opconform_tensor)

opconform_test(wire SOURCES tests/messages_test.cpp USES opconform_wire)
