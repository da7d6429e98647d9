#include "plugins/lowering/lowering.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "plugins/lowering/checks/checks.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

using Operands = std::span<const oc_tensor* const>;

Catalogue make_catalogue() {
  Catalogue ops;
  for (const auto add :
       {add_bit_ops, add_shrink_ops, add_running_ops, add_einsum_ops, add_determinant_ops,
        add_fourier_ops, add_spectral_weight_ops, add_plain_norm_ops, add_placing_ops,
        add_affine_grid_ops, add_roi_pool_ops, add_deform_conv_ops}) {
    add(ops);
  }
  for (const auto add : {add_unary_ops, add_activation_ops, add_softmax_ops, add_broadcasting_ops,
                         add_matmul_ops, add_convolution_ops, add_movement_ops, add_indexing_ops,
                         add_generator_ops, add_reduction_ops, add_pooling_ops, add_resize_ops,
                         add_grid_sample_ops, add_roi_align_ops, add_normalisation_ops,
                         add_quantised_ops, add_attention_ops, add_rotary_ops, add_loss_ops}) {
    add(ops);
  }
  for (const auto add : {add_selecting_ops, add_suppression_ops, add_random_ops}) add(ops);
  for (const auto add : {add_qlinear_ops, add_packed_ops, add_recurrent_ops,
                         add_linear_attention_ops, add_serving_ops, add_low_bit_product_ops,
                         add_cached_attention_ops, add_decoder_layer_ops}) {
    add(ops);
  }
  return ops;
}

void require_supported_dtypes(Operands operands) {
  for (const oc_tensor* operand : operands) {
    // An output that is still to be inferred has no dtype.
    if (operand == nullptr || operand->rank < 0) continue;
    if (!sdk::has_code(supported_dtypes | OC_BIT(OC_FLOAT64) | OC_ALL_SMALL_TYPES, operand->dtype))
      sdk::decline_code("dtype", operand->dtype);
  }
}

bool has_float64(const CallView& call) {
  const auto is_float64 = [](const oc_tensor* operand) {
    return operand != nullptr && operand->rank >= 0 && operand->dtype == OC_FLOAT64;
  };
  const oc_call& raw = call.raw();
  return std::ranges::any_of(Operands(raw.inputs, raw.input_count), is_float64) ||
         std::ranges::any_of(Operands(raw.outputs, raw.output_count), is_float64);
}

bool any_elements(Operands operands) {
  return std::any_of(operands.begin(), operands.end(), [](const oc_tensor* operand) {
    return operand != nullptr && operand->element_count > 0;
  });
}

const Op& find_op(const CallView& call, Float64 float64) {
  static const Catalogue catalogue = make_catalogue();
  const auto found = catalogue.find(call.op());
  if (found == catalogue.end()) throw sdk::Unsupported("unknown op " + std::string(call.op()));
  if (call.revision() > found->second.newest_revision) {
    throw sdk::Unsupported("unknown revision " + std::to_string(call.revision()) + " of " +
                           std::string(call.op()));
  }
  if (float64 == Float64::declined && has_float64(call))
    throw sdk::Unsupported("float64 is not supported");
  const oc_call& raw = call.raw();
  require_supported_dtypes({raw.inputs, raw.input_count});
  require_supported_dtypes({raw.outputs, raw.output_count});
  return found->second;
}

/// A load or a store of a real would lose the payload of a NaN, so BitCast copies integers.
Plan lower_on_bits(const Op& op, const CallView& call, const Fusions& fusions) {
  oc_call raw = call.raw();
  std::array operands{*raw.inputs[0], *raw.outputs[0]};
  const auto byte_count = static_cast<int64_t>(operands[0].byte_size);
  const bool copies_bytes = sdk::is_small(operands[0].dtype) || sdk::is_small(operands[1].dtype);
  for (oc_tensor& operand : operands) {
    // The two have one layout.
    if (copies_bytes) operand.dtype = OC_UINT8;
    if (copies_bytes && sdk::bits_of(raw.inputs[0]->dtype) < 8) {
      operand.layout = OC_NCHW;
      operand.rank = 1;
      operand.shape = &byte_count;
    }
    if (operand.dtype == OC_FLOAT64) operand.dtype = OC_UINT64;
    if (operand.dtype == OC_FLOAT32) operand.dtype = OC_UINT32;
    if (sdk::is_floating(operand.dtype)) operand.dtype = OC_UINT16;
  }
  const std::array<const oc_tensor*, 2> pointers{&operands.front(), &operands.back()};
  raw.inputs = &pointers.front();
  raw.outputs = &pointers.back();
  Context context{CallView(raw), fusions};
  op.forward(context);
  return context.finish();
}

}  // namespace

std::vector<sdk::OutputType> infer(const sdk::CallView& call, Float64 float64) {
  const Op& op = find_op(call, float64);
  check_call(call);
  if (!op.infer) throw sdk::Unsupported("the shapes depend on data");
  return op.infer(call);
}

Plan lower(const sdk::CallView& call, const Fusions& fusions, Float64 float64) {
  const Op& op = find_op(call, float64);
  check_call(call);
  if (call.is_backward() && !op.backward) {
    throw sdk::Unsupported(std::string(call.op()) + " has no gradient");
  }
  const oc_call& raw = call.raw();
  const bool finds_count = !op.infer && !call.is_backward();
  if (!finds_count && !any_elements({raw.outputs, raw.output_count})) return {};
  if (call.op() == "BitCast") return lower_on_bits(op, call, fusions);

  const bool is_double = has_float64(call);
  Context context(call, is_double ? Fusions{} : fusions, is_double);
  if (!call.is_backward()) {
    op.forward(context);
  } else if (any_elements(Operands(raw.inputs, raw.input_count).last(call.output_count()))) {
    op.backward(context);
  } else {
    for (size_t i = 0; i < call.input_count(); ++i) context.map(context.input_gradient(i), 0);
  }
  return context.finish();
}

}  // namespace opconform::lowering
