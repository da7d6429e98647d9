opconform_library(lowering
  SOURCES
    builder.cpp context.cpp dataflow.cpp dims.cpp expr.cpp host_values.cpp loop_compiler.cpp
    lowering.cpp plan.cpp small_types.cpp tensor.cpp
    checks/attention.cpp checks/checker.cpp checks/checks.cpp checks/dtypes.cpp
    checks/elementwise.cpp checks/generators.cpp checks/indexing.cpp checks/indices.cpp
    checks/movement.cpp checks/packed.cpp checks/products.cpp checks/quantised.cpp
    checks/recurrent.cpp checks/reductions.cpp checks/sampling.cpp checks/windows.cpp
    ops/affine_grid.cpp ops/bits.cpp ops/deform_conv.cpp ops/determinant.cpp ops/einsum.cpp
    ops/fourier.cpp ops/placing.cpp ops/plain_norms.cpp ops/roi_pool.cpp ops/running.cpp
    ops/shrink.cpp ops/spectral_weights.cpp
    ops/gate_functions.cpp ops/linear_attention.cpp ops/packed.cpp ops/qlinear.cpp ops/recurrent.cpp
    ops/low_bit_products.cpp ops/nibble_weights.cpp ops/serving.cpp
    ops/cached_attention.cpp ops/decoder_layers.cpp
    ops/activation.cpp ops/attention.cpp ops/broadcasting.cpp ops/convolution.cpp ops/generator.cpp
    ops/grid_sample.cpp ops/indexing.cpp ops/loss.cpp ops/matmul.cpp ops/movement.cpp
    ops/normalisation.cpp ops/op.cpp ops/pooling.cpp ops/quantised.cpp ops/reduction.cpp
    ops/resize.cpp ops/roi_align.cpp ops/rotary.cpp ops/softmax.cpp ops/unary.cpp ops/window.cpp
    ops/random.cpp ops/selecting.cpp ops/suppression.cpp
  USES opconform_sdk)

opconform_test(lowering SOURCES tests/lowering_test.cpp USES opconform_lowering)
