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

void Tensor::copy(int64_t i, const Tensor& from, int64_t j) {
  if (is_floating()) {
    reals_[i] = from.reals_[j];
  } else {
    integers_[i] = from.integers_[j];
  }
}

void Tensor::round() {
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
