find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The worker links this module, so it needs nothing at run time but the C++ library.
opconform_library(tensor OWN_FLAGS
  SOURCES dtype.cpp file_hash.cpp float_format.cpp hash.cpp layout.cpp npy.cpp packing.cpp
          random.cpp shape.cpp tensor.cpp view.cpp
  USES opconform_abi)
set_source_files_properties(hash.cpp PROPERTIES INCLUDE_DIRECTORIES "${XXHASH_INCLUDE_DIR}")
# GCC vectorises the loops that convert elements only at -O3.
target_compile_options(opconform_tensor PRIVATE $<$<CONFIG:Release>:-O3>)
# A fused multiply-add would change the random streams from one machine to the next.
target_compile_options(opconform_tensor PUBLIC -ffp-contract=off)

opconform_test(tensor
  SOURCES tests/dtype_test.cpp tests/float_format_test.cpp tests/npy_test.cpp
          tests/packing_test.cpp tests/random_test.cpp tests/slots_test.cpp tests/view_test.cpp
  USES opconform_tensor)
