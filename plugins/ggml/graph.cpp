#include "plugins/ggml/graph.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <strings.h>

namespace opconform::ggml {
namespace {

[[noreturn]] void not_mapped(const std::string& what) {
  throw sdk::Unsupported("not mapped: " + what);
}

ggml_type type_called(const std::string& name) {
  for (int code = 0; code < GGML_TYPE_COUNT; ++code) {
    const auto type = static_cast<ggml_type>(code);
    const char* own = ggml_type_name(type);
    if (own != nullptr && strcasecmp(own, name.c_str()) == 0) return type;
  }
  throw sdk::Unsupported("this ggml has no type " + name);
}

// ggml lists the innermost axis first.
ggml_tensor* new_tensor(ggml_context* context, ggml_type type, sdk::Dims shape) {
  if (std::ranges::count(shape, 0) > 0) not_mapped("an empty tensor");
  std::ranges::reverse(shape);
  return ggml_new_tensor(context, type, static_cast<int>(shape.size()), shape.data());
}

// The tensor that holds an operand's bytes, and the one that an op is given.
struct Operand {
  ggml_tensor* memory;
  ggml_tensor* seen;
};

// Most of ggml's ops assert that a row is in one piece, so a graph copies any other view first.
Operand operand_of(const sdk::TensorView& tensor, ggml_context* context, bool takes_spaced_rows) {
  const ggml_type type = tensor.dtype() == OC_INT32 ? GGML_TYPE_I32 : GGML_TYPE_F32;
  if (!tensor.is_strided()) {
    ggml_tensor* dense = new_tensor(context, type, tensor.shape());
    return {dense, dense};
  }
  if (tensor.element_count() == 0 || tensor.has_values()) not_mapped("an empty or constant view");
  std::array<int64_t, GGML_MAX_DIMS> extents{1, 1, 1, 1};
  sdk::Dims strides = tensor.strides();
  std::ranges::reverse(strides);
  int64_t span = 1;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    if (strides[axis] < 0) not_mapped("a negative stride, which ggml does not have");
    extents.at(axis) = tensor.dim(-1 - axis);
    span += (extents.at(axis) - 1) * strides[axis];
  }
  if (span > int64_t{1} << 28) not_mapped("a view of gigabytes, which would have to be uploaded");
  // ggml takes a view to be as large as a dense tensor, and checks that against its source.
  ggml_tensor* memory = ggml_new_tensor_1d(context, type, std::max(span, tensor.element_count()));
  ggml_tensor* view =
      ggml_view_4d(context, memory, extents[0], extents[1], extents[2], extents[3], 0, 0, 0, 0);
  for (int64_t axis = 0; axis < GGML_MAX_DIMS; ++axis)
    view->nb[axis] =
        ggml_type_size(type) *
        (axis < tensor.rank() && (axis == 0 || extents.at(axis) > 1) ? strides[axis] : span);
  const bool is_taken = takes_spaced_rows && view->nb[0] == ggml_type_size(type) &&
                        std::is_sorted(view->nb, view->nb + GGML_MAX_DIMS);
  return {memory, is_taken ? view : ggml_cont(context, view)};
}

void require_dense(const sdk::TensorView& blocks) {
  if (blocks.is_strided()) not_mapped("a view of packed blocks");
}

Graph product_of(const sdk::CallView& call, ggml_context* context) {
  require_dense(call.input(0));
  sdk::Dims weights = call.input(0).shape();
  weights.back() = call.input(1).dim(-1);
  ggml_tensor* a = new_tensor(context, type_called(std::string(call.text("type"))), weights);
  const Operand b = operand_of(call.input(1), context, true);
  if (!call.input(2)) return {.inputs = {a, b.memory}, .output = ggml_mul_mat(context, a, b.seen)};
  const Operand ids = operand_of(call.input(2), context, true);
  return {.inputs = {a, b.memory, ids.memory},
          .output = ggml_mul_mat_id(context, a, b.seen, ids.seen)};
}

Graph scan_of(const sdk::CallView& call, ggml_context* context) {
  std::vector<ggml_tensor*> in;
  std::vector<ggml_tensor*> memories;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Operand operand = operand_of(call.input(i), context, false);
    memories.push_back(operand.memory);
    in.push_back(operand.seen);
  }
  return {.inputs = memories,
          .output = ggml_ssm_scan(context, in.at(0), in.at(1), in.at(2), in.at(3), in.at(4),
                                  in.at(5), in.at(6))};
}

// get_rows is how a model decodes its table of embeddings.
Graph decoding_of(const sdk::CallView& call, ggml_context* context) {
  require_dense(call.input(0));
  const std::string_view format = call.text("format");
  const sdk::TensorView y = call.output(0);
  if (y.element_count() == 0) not_mapped("an empty tensor");
  const int64_t rows = y.element_count() / y.dim(-1);
  ggml_tensor* blocks = new_tensor(
      context, type_called(std::string(format.substr(format.find(':') + 1))), {rows, y.dim(-1)});
  ggml_tensor* all_rows = new_tensor(context, GGML_TYPE_I32, {rows});
  return {{blocks}, all_rows, ggml_get_rows(context, blocks, all_rows)};
}

}  // namespace

Graph graph_of(const sdk::CallView& call, ggml_context* context) {
  if (call.revision() > 1) not_mapped("this revision of " + std::string(call.op()));
  if (call.op() == "ggml.mul_mat" || call.op() == "ggml.mul_mat_id")
    return product_of(call, context);
  if (call.op() == "ggml.ssm_scan") return scan_of(call, context);
  if (call.op() == "DequantizePacked") return decoding_of(call, context);
  not_mapped(std::string(call.op()));
}

}  // namespace opconform::ggml
