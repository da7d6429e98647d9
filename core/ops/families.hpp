// One function for each file of definitions, which appends its ops to the catalogue.
#pragma once

#include <array>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

namespace elementwise {
void add_piecewise_activation_ops(std::vector<Op>& ops);
void add_shrink_ops(std::vector<Op>& ops);
void add_arithmetic_ops(std::vector<Op>& ops);
void add_smooth_function_ops(std::vector<Op>& ops);
void add_near_zero_ops(std::vector<Op>& ops);
void add_exact_unary_ops(std::vector<Op>& ops);
void add_cast_ops(std::vector<Op>& ops);
void add_power_ops(std::vector<Op>& ops);
void add_selection_ops(std::vector<Op>& ops);
void add_logic_ops(std::vector<Op>& ops);
void add_bitwise_ops(std::vector<Op>& ops);
void add_gated_unit_ops(std::vector<Op>& ops);
}  // namespace elementwise

namespace reduction {
void add_sum_and_product_ops(std::vector<Op>& ops);
void add_scan_ops(std::vector<Op>& ops);
void add_extreme_ops(std::vector<Op>& ops);
void add_softmax_ops(std::vector<Op>& ops);
void add_loss_ops(std::vector<Op>& ops);
}  // namespace reduction

namespace linear {
void add_matmul_ops(std::vector<Op>& ops);
void add_convolution_ops(std::vector<Op>& ops);
void add_sequence_conv_ops(std::vector<Op>& ops);
void add_einsum_ops(std::vector<Op>& ops);
void add_determinant_ops(std::vector<Op>& ops);
void add_grouped_matmul_ops(std::vector<Op>& ops);
}  // namespace linear

namespace sampling {
void add_pooling_ops(std::vector<Op>& ops);
void add_max_unpool_ops(std::vector<Op>& ops);
void add_max_roi_pool_ops(std::vector<Op>& ops);
void add_resize_ops(std::vector<Op>& ops);
void add_grid_sample_ops(std::vector<Op>& ops);
void add_affine_grid_ops(std::vector<Op>& ops);
void add_deform_conv_ops(std::vector<Op>& ops);
void add_roi_align_ops(std::vector<Op>& ops);
}  // namespace sampling

namespace signal {
void add_fourier_ops(std::vector<Op>& ops);
void add_weight_table_ops(std::vector<Op>& ops);
}  // namespace signal

namespace normalisation {
void add_norm_ops(std::vector<Op>& ops);
void add_plain_norm_ops(std::vector<Op>& ops);
}  // namespace normalisation

namespace movement {
void add_reshaping_ops(std::vector<Op>& ops);
void add_rearranging_ops(std::vector<Op>& ops);
void add_slicing_ops(std::vector<Op>& ops);
void add_pad_and_repeat_ops(std::vector<Op>& ops);
void add_center_crop_pad_ops(std::vector<Op>& ops);
void add_col2im_ops(std::vector<Op>& ops);
void add_bit_cast_ops(std::vector<Op>& ops);
void add_eye_like_ops(std::vector<Op>& ops);
void add_gather_scatter_ops(std::vector<Op>& ops);
void add_generating_ops(std::vector<Op>& ops);
void add_cache_ops(std::vector<Op>& ops);
}  // namespace movement

namespace quantised {
void add_conversion_ops(std::vector<Op>& ops);
void add_matmul_ops(std::vector<Op>& ops);
void add_convolution_ops(std::vector<Op>& ops);
void add_qlinear_ops(std::vector<Op>& ops);
void add_qgemm_ops(std::vector<Op>& ops);
void add_packing_ops(std::vector<Op>& ops);
void add_block_format_ops(std::vector<Op>& ops);
void add_matmul_nbits_ops(std::vector<Op>& ops);
void add_block_product_ops(std::vector<Op>& ops);
void add_scaled_mm_ops(std::vector<Op>& ops);
}  // namespace quantised

namespace attention {
void add_attention_ops(std::vector<Op>& ops);
void add_rotary_ops(std::vector<Op>& ops);
}  // namespace attention

namespace serving {
void add_cached_attention_ops(std::vector<Op>& ops);
void add_paged_attention_ops(std::vector<Op>& ops);
void add_skip_norm_ops(std::vector<Op>& ops);
void add_expert_ops(std::vector<Op>& ops);
void add_selective_scan_ops(std::vector<Op>& ops);
void add_logit_filter_ops(std::vector<Op>& ops);
}  // namespace serving

namespace selecting {
void add_filtering_ops(std::vector<Op>& ops);
void add_unique_ops(std::vector<Op>& ops);
void add_suppression_ops(std::vector<Op>& ops);
}  // namespace selecting

namespace stochastic {
void add_noise_ops(std::vector<Op>& ops);
void add_choice_ops(std::vector<Op>& ops);
void add_dropout_ops(std::vector<Op>& ops);
}  // namespace stochastic

namespace recurrent {
void add_network_ops(std::vector<Op>& ops);
void add_linear_attention_ops(std::vector<Op>& ops);
void add_causal_conv_ops(std::vector<Op>& ops);
}  // namespace recurrent

/// In the order of the manual.
inline constexpr std::array families{
    elementwise::add_piecewise_activation_ops,
    elementwise::add_shrink_ops,
    elementwise::add_arithmetic_ops,
    elementwise::add_smooth_function_ops,
    elementwise::add_near_zero_ops,
    elementwise::add_gated_unit_ops,
    elementwise::add_exact_unary_ops,
    elementwise::add_cast_ops,
    elementwise::add_power_ops,
    elementwise::add_selection_ops,
    elementwise::add_logic_ops,
    elementwise::add_bitwise_ops,
    reduction::add_sum_and_product_ops,
    reduction::add_scan_ops,
    reduction::add_extreme_ops,
    reduction::add_softmax_ops,
    linear::add_matmul_ops,
    linear::add_grouped_matmul_ops,
    linear::add_convolution_ops,
    linear::add_sequence_conv_ops,
    linear::add_einsum_ops,
    linear::add_determinant_ops,
    sampling::add_pooling_ops,
    sampling::add_max_unpool_ops,
    sampling::add_max_roi_pool_ops,
    sampling::add_resize_ops,
    sampling::add_grid_sample_ops,
    sampling::add_affine_grid_ops,
    sampling::add_deform_conv_ops,
    sampling::add_roi_align_ops,
    signal::add_fourier_ops,
    signal::add_weight_table_ops,
    normalisation::add_norm_ops,
    normalisation::add_plain_norm_ops,
    movement::add_reshaping_ops,
    movement::add_rearranging_ops,
    movement::add_slicing_ops,
    movement::add_pad_and_repeat_ops,
    movement::add_center_crop_pad_ops,
    movement::add_col2im_ops,
    movement::add_bit_cast_ops,
    movement::add_eye_like_ops,
    movement::add_gather_scatter_ops,
    movement::add_cache_ops,
    movement::add_generating_ops,
    selecting::add_filtering_ops,
    selecting::add_unique_ops,
    selecting::add_suppression_ops,
    stochastic::add_noise_ops,
    stochastic::add_choice_ops,
    stochastic::add_dropout_ops,
    quantised::add_conversion_ops,
    quantised::add_matmul_ops,
    quantised::add_convolution_ops,
    quantised::add_qgemm_ops,
    quantised::add_qlinear_ops,
    quantised::add_packing_ops,
    quantised::add_block_format_ops,
    quantised::add_matmul_nbits_ops,
    quantised::add_block_product_ops,
    quantised::add_scaled_mm_ops,
    recurrent::add_network_ops,
    recurrent::add_linear_attention_ops,
    recurrent::add_causal_conv_ops,
    attention::add_attention_ops,
    attention::add_rotary_ops,
    serving::add_cached_attention_ops,
    serving::add_paged_attention_ops,
    serving::add_skip_norm_ops,
    serving::add_expert_ops,
    serving::add_selective_scan_ops,
    serving::add_logit_filter_ops,
    reduction::add_loss_ops,
};

}  // namespace opconform
