#include "core/bench/workload.hpp"

#include <algorithm>

namespace opconform {
namespace {

class ForwardShapes {
 public:
  explicit ForwardShapes(const wire::Request& request) : request_(request) {}

  const Shape& input(size_t i) const { return request_.inputs.at(i).value().type.shape; }
  // A backward call has the forward outputs after the forward inputs.
  const Shape& output() const {
    return request_.is_backward ? input(request_.outputs.size())
                                : request_.outputs.at(0).value().shape;
  }

 private:
  const wire::Request& request_;
};

double elements(const Shape& shape) { return static_cast<double>(element_count(shape)); }

// The elements under each index of the first axis.
double per_row(const Shape& shape) { return elements(slice(shape, 1, std::ssize(shape))); }

double forward_terms(const wire::Request& request) {
  const ForwardShapes shapes(request);
  const std::string& op = request.op;
  if (op == "MatMul" || op == "MatMulInteger" || op == "QLinearMatMul" ||
      op == "com.microsoft.MatMulNBits" || op == "torch.scaled_mm") {
    return elements(shapes.output()) * static_cast<double>(shapes.input(0).back());
  }
  if (op.starts_with("ggml.mul_mat"))
    return elements(shapes.output()) * static_cast<double>(shapes.input(1).back());
  if (op == "Gemm") return elements(shapes.input(0)) * static_cast<double>(shapes.output().back());
  if (op == "SequenceConv") {
    return elements(shapes.output()) * static_cast<double>(shapes.input(1).front());
  }
  if (op == "Conv" || op == "ConvInteger") {
    return elements(shapes.output()) * per_row(shapes.input(1));
  }
  if (op == "QLinearConv") return elements(shapes.output()) * per_row(shapes.input(3));
  if (op == "ConvTranspose") return elements(shapes.input(0)) * per_row(shapes.input(1));
  return 0;
}

// The gradient of either factor has as many terms as the product.
double products_in(const wire::Request& request) {
  if (!request.is_backward) return 1;
  const auto factors =
      std::span(request.outputs).first(std::min<size_t>(request.outputs.size(), 2));
  return static_cast<double>(
      std::ranges::count_if(factors, [](const auto& gradient) { return gradient.has_value(); }));
}

}  // namespace

Workload workload_of(const wire::Request& request) {
  Workload work{.flops = 2 * forward_terms(request) * products_in(request)};
  for (const auto& input : request.inputs) {
    if (input) work.bytes += static_cast<double>(input->bytes.size());
  }
  for (const auto& output : request.outputs) {
    if (output) work.bytes += static_cast<double>(byte_size(*output));
  }
  return work;
}

}  // namespace opconform
