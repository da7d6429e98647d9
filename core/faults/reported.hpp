// The re-creations of bugs that real backends have shipped. Each is right off its trigger.
// catalogue.cpp gives each its id and says where it was reported.
#pragma once

#include "core/faults/injected_fault.hpp"

namespace opconform::faults {

// Elementwise ops
Corruption sigmoid_tail_starts_early(const KernelRun& run);
Corruption quantize_truncates_fp16(const KernelRun& run);
Corruption cast_flushes_subnormals(const KernelRun& run);
Corruption clip_keeps_32_bits(const KernelRun& run);
Corruption relu_gradient_at_zero(const KernelRun& run);
Corruption leaky_relu_branches_on_output(const KernelRun& run);
Corruption broadcast_gradient_not_summed(const KernelRun& run);

// Products and windows
Corruption attention_tail_misses_row_stride(const KernelRun& run);
Corruption attention_masked_first_block(const KernelRun& run);
Corruption matmul_reads_next_row(const KernelRun& run);
Corruption matmul_reshape_steps_broadcast(const KernelRun& run);
Corruption matmul_threads_share_tail(const KernelRun& run);
Corruption pool_mirrors_begin_pad(const KernelRun& run);
Corruption pool_counts_overhang(const KernelRun& run);
Corruption depthwise_drops_dilation(const KernelRun& run);
Corruption conv_gradient_drops_groups(const KernelRun& run);

// Reductions and normalisation
Corruption reduce_max_sees_filler(const KernelRun& run);
Corruption reduce_sum_keeps_empty_axis(const KernelRun& run);
Corruption reduce_skips_nan(const KernelRun& run);
Corruption softmax_seeds_maximum(const KernelRun& run);
Corruption global_pool_sums_in_fp16(const KernelRun& run);
Corruption layer_norm_gradient_flattens(const KernelRun& run);
Corruption layer_norm_one_pass(const KernelRun& run);
Corruption rms_norm_gradient_destroys_incoming(const KernelRun& run);

// Indexing
Corruption gather_gradient_skips_negative(const KernelRun& run);
Corruption gather_keeps_scalar_axis(const KernelRun& run);
Corruption slice_start_not_clamped(const KernelRun& run);
Corruption scatter_drops_reduction(const KernelRun& run);
Corruption top_k_keeps_surplus_ties(const KernelRun& run);
Corruption sort_misses_last_row(const KernelRun& run);

}  // namespace opconform::faults
