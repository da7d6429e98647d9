// One function for each file of definitions, which appends its ops to the catalogue.
#pragma once

#include <array>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

// Elementwise
void add_rectifier_ops(std::vector<Op>& ops);
void add_binary_ops(std::vector<Op>& ops);
void add_function_ops(std::vector<Op>& ops);
void add_exact_unary_ops(std::vector<Op>& ops);
void add_power_ops(std::vector<Op>& ops);
void add_selection_ops(std::vector<Op>& ops);
void add_logic_ops(std::vector<Op>& ops);

// Reduction
void add_reduction_ops(std::vector<Op>& ops);
void add_extreme_ops(std::vector<Op>& ops);
void add_softmax_ops(std::vector<Op>& ops);

// Linear
void add_matrix_ops(std::vector<Op>& ops);
void add_convolution_ops(std::vector<Op>& ops);
void add_sequence_conv_ops(std::vector<Op>& ops);

// Sampling
void add_pooling_ops(std::vector<Op>& ops);
void add_resize_ops(std::vector<Op>& ops);
void add_grid_sample_ops(std::vector<Op>& ops);
void add_roi_align_ops(std::vector<Op>& ops);

// Normalisation
void add_normalisation_ops(std::vector<Op>& ops);

// Movement
void add_reshaping_ops(std::vector<Op>& ops);
void add_rearranging_ops(std::vector<Op>& ops);
void add_slicing_ops(std::vector<Op>& ops);
void add_extending_ops(std::vector<Op>& ops);
void add_indexing_ops(std::vector<Op>& ops);
void add_generating_ops(std::vector<Op>& ops);

// Quantised
void add_quantising_ops(std::vector<Op>& ops);
void add_quantised_matrix_ops(std::vector<Op>& ops);
void add_quantised_convolution_ops(std::vector<Op>& ops);

// Transformer, loss
void add_attention_ops(std::vector<Op>& ops);
void add_rotary_ops(std::vector<Op>& ops);
void add_loss_ops(std::vector<Op>& ops);

inline constexpr std::array families{
    // Elementwise
    add_rectifier_ops,
    add_binary_ops,
    add_function_ops,
    add_exact_unary_ops,
    add_power_ops,
    add_selection_ops,
    add_logic_ops,
    // Reduction
    add_reduction_ops,
    add_extreme_ops,
    add_softmax_ops,
    // Linear
    add_matrix_ops,
    add_convolution_ops,
    add_sequence_conv_ops,
    // Sampling
    add_pooling_ops,
    add_resize_ops,
    add_grid_sample_ops,
    add_roi_align_ops,
    // Normalisation
    add_normalisation_ops,
    // Movement
    add_reshaping_ops,
    add_rearranging_ops,
    add_slicing_ops,
    add_extending_ops,
    add_indexing_ops,
    add_generating_ops,
    // Quantised
    add_quantising_ops,
    add_quantised_matrix_ops,
    add_quantised_convolution_ops,
    // Transformer, loss
    add_attention_ops,
    add_rotary_ops,
    add_loss_ops,
};

}  // namespace opconform
