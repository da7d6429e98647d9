// How an op is described, and the families that describe them.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plugins/lowering/context.hpp"

namespace opconform::lowering {

using sdk::CallView;
using OutputTypes = std::vector<sdk::OutputType>;

struct Op {
  /// None: the shapes depend on data, and `forward` calls `report_count`.
  std::function<OutputTypes(const CallView&)> infer;
  /// Not called if every output is empty, and has no count to find.
  std::function<void(Context&)> forward;
  /// None: the op has no gradient. Not called if every incoming gradient is absent or empty.
  std::function<void(Context&)> backward;
  uint32_t newest_revision = 1;
};

using Catalogue = std::unordered_map<std::string_view, Op>;

void add_unary_ops(Catalogue& ops);
void add_bit_ops(Catalogue& ops);
void add_shrink_ops(Catalogue& ops);
void add_running_ops(Catalogue& ops);
void add_einsum_ops(Catalogue& ops);
void add_determinant_ops(Catalogue& ops);
void add_fourier_ops(Catalogue& ops);
void add_spectral_weight_ops(Catalogue& ops);
void add_plain_norm_ops(Catalogue& ops);
void add_placing_ops(Catalogue& ops);
void add_affine_grid_ops(Catalogue& ops);
void add_roi_pool_ops(Catalogue& ops);
void add_deform_conv_ops(Catalogue& ops);
void add_activation_ops(Catalogue& ops);
void add_softmax_ops(Catalogue& ops);
void add_broadcasting_ops(Catalogue& ops);
void add_reduction_ops(Catalogue& ops);
void add_matmul_ops(Catalogue& ops);
void add_convolution_ops(Catalogue& ops);
void add_pooling_ops(Catalogue& ops);
void add_resize_ops(Catalogue& ops);
void add_grid_sample_ops(Catalogue& ops);
void add_roi_align_ops(Catalogue& ops);
void add_normalisation_ops(Catalogue& ops);
void add_movement_ops(Catalogue& ops);
void add_indexing_ops(Catalogue& ops);
void add_generator_ops(Catalogue& ops);
void add_selecting_ops(Catalogue& ops);
void add_suppression_ops(Catalogue& ops);
void add_random_ops(Catalogue& ops);
void add_quantised_ops(Catalogue& ops);
void add_qlinear_ops(Catalogue& ops);
void add_packed_ops(Catalogue& ops);
void add_low_bit_product_ops(Catalogue& ops);
void add_recurrent_ops(Catalogue& ops);
void add_linear_attention_ops(Catalogue& ops);
void add_serving_ops(Catalogue& ops);
void add_cached_attention_ops(Catalogue& ops);
void add_decoder_layer_ops(Catalogue& ops);
void add_attention_ops(Catalogue& ops);
void add_rotary_ops(Catalogue& ops);
void add_loss_ops(Catalogue& ops);

/// One output with the first input's dtype, and no LoD.
OutputTypes shaped(const CallView& call, const Dims& shape);
/// One output with the first input's dtype and shape, and no LoD.
OutputTypes same_shape(const CallView& call);
/// One output that keeps the first input's LoD, if its leading axis is still that input's.
OutputTypes elementwise(const CallView& call, oc_dtype dtype, const Dims& shape);
/// One output with the first input's dtype, shape and LoD.
OutputTypes same_type(const CallView& call);

/// The attribute `axis`, counted from the front of the first input.
int64_t axis_of(const CallView& call);
bool flag(const CallView& call, std::string_view attribute);

/// An op of one input whose elements are independent. `gradient` gives dx; none: it has none.
Op pointwise(const std::function<Expr(const Expr& x, const CallView&)>& value,
             const std::function<Expr(const Expr& x, const Expr& dy, const CallView&)>& gradient);

}  // namespace opconform::lowering
