opconform_library(cpu OWN_FLAGS
  SOURCES
    axis.cpp convolution.cpp double_program.cpp double_steps.cpp
    elements.cpp folds.cpp gemm.cpp interpreter.cpp map.cpp narrow_product.cpp
    packed_factor.cpp product.cpp rows.cpp staging.cpp thread_pool.cpp tiled_product.cpp walk.cpp
    simd/elementwise.cpp simd/fused.cpp simd/kernels.cpp simd/matrix.cpp
    simd/nibbles.cpp
  USES opconform_lowering
  PRIVATE opconform_highway TBB::tbb)
# Each operation rounds on its own unless a kernel asks for an FMA, and nothing reads errno.
target_compile_options(opconform_cpu PRIVATE -ffp-contract=off -fno-math-errno)
# These have plain loops that GCC vectorises only at -O3.
set_source_files_properties(axis.cpp elements.cpp interpreter.cpp simd/elementwise.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
# Highway includes each of these once for every instruction set.
set_source_files_properties(simd/elementwise.cpp simd/fused.cpp simd/kernels.cpp simd/matrix.cpp
    simd/nibbles.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

opconform_plugin(cpu SOURCES backend.cpp USES opconform_cpu)
target_compile_definitions(opconform_plugin_cpu PRIVATE OPCONFORM_VERSION="${PROJECT_VERSION}")

opconform_test(cpu SOURCES tests/math_test.cpp tests/steps_test.cpp USES opconform_cpu)
