#include "core/tensor/tensor.hpp"

#include <charconv>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace opconform {

std::string to_string(const TensorType& type) {
  std::string text = std::string(name_of(type.dtype)) + " " + to_string(type.shape);
  if (type.layout != Layout::nchw) text += " " + std::string(name_of(type.layout));
  if (!type.lod.empty()) text += " LoD " + to_string(type.lod);
  return text;
}

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  if (is_floating()) {
    reals_.resize(element_count(shape()));
  } else {
    integers_.resize(element_count(shape()));
  }
}

Tensor::Tensor(TensorType type, std::vector<double> reals)
    : type_(std::move(type)), reals_(std::move(reals)) {
  if (!is_floating() || size() != element_count(shape())) {
    throw std::logic_error("the values do not make a tensor of " + to_string(type_));
  }
}

Tensor::Tensor(TensorType type, std::vector<int64_t> integers)
    : type_(std::move(type)), integers_(std::move(integers)) {
  if (is_floating() || size() != element_count(shape())) {
    throw std::logic_error("the values do not make a tensor of " + to_string(type_));
  }
}

Tensor Tensor::hollow(TensorType type) {
  Tensor tensor;
  tensor.type_ = std::move(type);
  return tensor;
}

void Tensor::copy(int64_t i, const Tensor& from, int64_t j) {
  if (is_floating()) {
    reals_[i] = from.reals_[j];
  } else {
    integers_[i] = from.integers_[j];
  }
}

void Tensor::round() {
  if (dtype() == DType::float32) {
    for (double& value : reals_) value = std::isnan(value) ? value : static_cast<float>(value);
    return;
  }
  const FloatFormat format = format_of(dtype());
  for (double& value : reals_) value = format.round(value);
}

double Tensor::integer_as_real(int64_t i) const {
  return dtype() == DType::uint64 ? static_cast<double>(static_cast<uint64_t>(integers_[i]))
                                  : static_cast<double>(integers_[i]);
}

std::string Tensor::element_text(int64_t i) const {
  if (is_floating()) return number_text(reals_[i]);
  return dtype() == DType::uint64 ? std::to_string(static_cast<uint64_t>(integers_[i]))
                                  : std::to_string(integers_[i]);
}

Tensor part_of(const Tensor& tensor, const Slab& slab) {
  TensorType type = tensor.type();
  type.shape[slab.axis] = slab.count;
  Tensor part(type);
  const AxisSplit whole(tensor.shape(), slab.axis);
  const int64_t run = slab.count * whole.inner;
  for (int64_t outer = 0; outer < whole.outer; ++outer) {
    const int64_t start = whole.flat(outer, slab.first, 0);
    for (int64_t i = 0; i < run; ++i) part.copy(outer * run + i, tensor, start + i);
  }
  return part;
}

Tensor rounded(Tensor tensor) {
  tensor.round();
  return tensor;
}

TensorPtr share(Tensor tensor) { return std::make_shared<const Tensor>(std::move(tensor)); }

std::string number_text(double value) {
  if (std::isnan(value)) return "nan";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace opconform
