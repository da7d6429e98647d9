#include "core/ops/call.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/ops/op.hpp"

namespace opconform {
namespace {

template <typename T>
const T& attribute_as(const Call& call, std::string_view name) {
  const auto found = call.attributes.find(name);
  const T* value = found == call.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  if (value == nullptr) throw std::logic_error("no such attribute: " + std::string(name));
  return *value;
}

}  // namespace

bool Call::has_older_meaning() const { return op->is_superseded && revision == 1; }

bool Call::is_random() const { return op->is_random != nullptr && op->is_random(*this); }

bool Call::has_hollow_input() const {
  return std::ranges::any_of(inputs, [](const TensorPtr& x) { return x && x->is_hollow(); });
}

const Tensor& Call::input(size_t i) const {
  if (!has_input(i)) throw std::logic_error("no such input: " + std::to_string(i));
  return *inputs[i];
}

int64_t Call::integer(std::string_view name) const { return attribute_as<int64_t>(*this, name); }
double Call::real(std::string_view name) const { return attribute_as<float>(*this, name); }
DType Call::dtype(std::string_view name) const { return attribute_as<DType>(*this, name); }
const Tensor& Call::tensor(std::string_view name) const {
  return *attribute_as<TensorPtr>(*this, name);
}
const std::string& Call::text(std::string_view name) const {
  return attribute_as<std::string>(*this, name);
}
const std::vector<int64_t>& Call::integers(std::string_view name) const {
  return attribute_as<std::vector<int64_t>>(*this, name);
}
const std::vector<float>& Call::reals(std::string_view name) const {
  return attribute_as<std::vector<float>>(*this, name);
}

int64_t Call::axis(std::string_view name) const { return from_end(integer(name), input(0).rank()); }

}  // namespace opconform
