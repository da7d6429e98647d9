#include "plugins/ggml/graph.hpp"

#include <algorithm>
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

Graph product_of(const sdk::CallView& call, ggml_context* context) {
  sdk::Dims weights = call.input(0).shape();
  weights.back() = call.input(1).dim(-1);
  ggml_tensor* a = new_tensor(context, type_called(std::string(call.text("type"))), weights);
  ggml_tensor* b = new_tensor(context, GGML_TYPE_F32, call.input(1).shape());
  if (!call.input(2)) return {.inputs = {a, b}, .output = ggml_mul_mat(context, a, b)};
  ggml_tensor* ids = new_tensor(context, GGML_TYPE_I32, call.input(2).shape());
  return {.inputs = {a, b, ids}, .output = ggml_mul_mat_id(context, a, b, ids)};
}

Graph scan_of(const sdk::CallView& call, ggml_context* context) {
  std::vector<ggml_tensor*> in;
  for (size_t i = 0; i < call.input_count(); ++i)
    in.push_back(new_tensor(context,
                            call.input(i).dtype() == OC_INT32 ? GGML_TYPE_I32 : GGML_TYPE_F32,
                            call.input(i).shape()));
  return {.inputs = in,
          .output = ggml_ssm_scan(context, in.at(0), in.at(1), in.at(2), in.at(3), in.at(4),
                                  in.at(5), in.at(6))};
}

// get_rows is how a model decodes its table of embeddings.
Graph decoding_of(const sdk::CallView& call, ggml_context* context) {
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
