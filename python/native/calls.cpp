#include "python/native/calls.hpp"

#include <algorithm>
#include <span>

#include <pybind11/stl.h>

#include "core/ops/common/window.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"

namespace opconform::python {
namespace {

TensorPtr shown_values(const oc_tensor& tensor) {
  return share(
      unpack(type_of(tensor), {static_cast<const std::byte*>(tensor.values), tensor.byte_size}));
}

template <typename Value>
std::vector<Value> listed_values(const oc_attribute& attribute) {
  const auto* first = static_cast<const Value*>(attribute.value);
  return {first, first + attribute.count};
}

AttributeValue value_of(const oc_attribute& attribute) {
  switch (attribute.kind) {
    case OC_ATTRIBUTE_INT:
      return *static_cast<const int64_t*>(attribute.value);
    case OC_ATTRIBUTE_FLOAT:
      return *static_cast<const float*>(attribute.value);
    case OC_ATTRIBUTE_STRING:
      return std::string(static_cast<const char*>(attribute.value), attribute.count);
    case OC_ATTRIBUTE_INTS:
      return listed_values<int64_t>(attribute);
    case OC_ATTRIBUTE_FLOATS:
      return listed_values<float>(attribute);
    case OC_ATTRIBUTE_DTYPE:
      return static_cast<DType>(*static_cast<const oc_dtype*>(attribute.value));
    default:
      return shown_values(*static_cast<const oc_tensor*>(attribute.value));
  }
}

py::tuple describe_type(const TensorType& type, bool is_constant) {
  return py::make_tuple(name_of(type.dtype), py::tuple(py::cast(type.shape)), name_of(type.layout),
                        type.lod, is_constant);
}

py::list describe_tensors(const oc_tensor* const* tensors, uint32_t count) {
  py::list types;
  for (const oc_tensor* tensor : std::span(tensors, count)) {
    types.append(tensor == nullptr
                     ? py::object(py::none())
                     : py::object(describe_type(type_of(*tensor), tensor->values != nullptr)));
  }
  return types;
}

py::object describe_value(const AttributeValue& value) {
  const auto describe = []<typename Held>(const Held& held) -> py::object {
    if constexpr (std::is_same_v<Held, TensorPtr>) {
      const Bytes bytes = pack(*held);
      return py::make_tuple(describe_type(held->type(), true),
                            py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    } else if constexpr (std::is_same_v<Held, DType>) {
      return py::cast(name_of(held));
    } else {
      return py::cast(held);
    }
  };
  return std::visit(describe, value);
}

bool is_same_value(const AttributeValue& a, const AttributeValue& b) {
  if (kind_of(a) != AttributeKind::tensor || kind_of(b) != AttributeKind::tensor) return a == b;
  const Tensor& first = *std::get<TensorPtr>(a);
  const Tensor& second = *std::get<TensorPtr>(b);
  return first.type() == second.type() && pack(first) == pack(second);
}

bool holds_default(const Call& call, const std::string& name, const AttributeValue& value) {
  const AttributeSpec* spec = call.op != nullptr ? call.op->find_attribute(name) : nullptr;
  if (spec == nullptr) return false;
  if (spec->default_value) return is_same_value(value, *spec->default_value);
  return spec->derive_default != nullptr && is_same_value(value, spec->derive_default(call));
}

// Enough of the call for its defaults and its window, which depend on shapes and never on data.
Call outline_of(const oc_call& call) {
  Call outline{.op = find_op(call.op)};
  for (const oc_attribute* attribute : std::span(call.attributes, call.attribute_count))
    outline.attributes.emplace(attribute->name, value_of(*attribute));
  const auto is_derived = [](const AttributeSpec& spec) { return spec.derive_default != nullptr; };
  if (outline.op == nullptr || std::ranges::none_of(outline.op->attributes, is_derived))
    return outline;
  const uint32_t count = call.direction == OC_BACKWARD ? call.output_count : call.input_count;
  for (const oc_tensor* input : std::span(call.inputs, count))
    outline.inputs.push_back(input != nullptr ? share(Tensor::hollow(type_of(*input))) : nullptr);
  return outline;
}

// The outputs that no filter reaches, which output_shape may ask for, become a negative pad.
Window padded_to_fit(const Call& call) {
  Window window = transposed_window(call);
  for (size_t i = 0; i < window.axes.size(); ++i) {
    WindowAxis& axis = window.axes[i];
    const int64_t reach = axis.start(axis.output - 1) + axis.span();
    axis.pad_after = reach + call.integers("output_padding")[i] - axis.input;
  }
  return window;
}

// QLinearAveragePool has no dilations, and may have its channels last.
Call as_plain_pool(Call call) {
  Shape shape = call.input(0).shape();
  if (call.flag("channels_last")) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  call.attributes.emplace("dilations", Shape(shape.size() - 2, 1));
  call.inputs[0] = share(Tensor::hollow({call.input(0).dtype(), shape}));
  return call;
}

Window window_of(const Call& call) {
  if (call.has("output_padding")) return padded_to_fit(call);
  return call.has("channels_last") ? sliding_window(as_plain_pool(call)) : sliding_window(call);
}

// A call that is to be refused may have none, and that is for the backend to notice.
bool has_window(const Call& call) {
  const int64_t axes = call.input(0).rank() - 2;
  const auto fits = [&](const char* name, int64_t length, int64_t least) {
    if (!call.has(name)) return true;
    const Shape& list = call.integers(name);
    return std::ssize(list) == length && std::ranges::min(list) >= least;
  };
  return axes > 0 && fits("kernel_shape", axes, 1) && fits("strides", axes, 1) &&
         fits("dilations", axes, 1) && fits("pads", 2 * axes, 0) &&
         fits("output_padding", axes, 0) && fits("output_shape", axes, 0);
}

std::optional<Shape> explicit_pads(const Call& call) {
  if (call.op == nullptr || !call.has("auto_pad") || !has_window(call)) return std::nullopt;
  const Window window = window_of(call);
  Shape pads = window.extents(&WindowAxis::pad_before);
  for (const WindowAxis& axis : window.axes) pads.push_back(axis.pad_after);
  return pads;
}

// A view is a tuple: the memory that it spans, the offset of its first element, and its strides.
py::object memory_of_one(const oc_tensor& tensor) {
  if (tensor.strides == nullptr)
    return py::memoryview::from_memory(tensor.data, static_cast<ssize_t>(tensor.byte_size));
  const int64_t width = bits_of(static_cast<DType>(tensor.dtype)) / 8;
  Shape strides(tensor.strides, tensor.strides + tensor.rank);
  int64_t before = 0;
  int64_t after = width;
  for (int64_t axis = 0; axis < tensor.rank; ++axis) {
    strides[axis] *= width;
    (strides[axis] < 0 ? before : after) +=
        std::abs(strides[axis]) * std::max<int64_t>(tensor.shape[axis] - 1, 0);
  }
  return py::make_tuple(
      py::memoryview::from_memory(static_cast<std::byte*>(tensor.data) - before, before + after),
      before, strides);
}

template <typename Operand>
py::list describe_operands(const std::vector<Operand>& operands) {
  py::list list;
  for (const Operand& operand : operands)
    list.append(py::make_tuple(operand.name, operand.is_optional, operand.is_variadic));
  return list;
}

}  // namespace

TensorType type_of(const oc_tensor& tensor) {
  TensorType type{.dtype = static_cast<DType>(tensor.dtype),
                  .shape = {tensor.shape, tensor.shape + tensor.rank},
                  .layout = static_cast<Layout>(tensor.layout)};
  for (const oc_lod_level* level : std::span(tensor.lod, tensor.lod_levels))
    type.lod.emplace_back(level->offsets, level->offsets + level->count);
  return type;
}

DType dtype_called(const std::string& name) {
  const auto* found =
      std::ranges::find_if(all_dtypes, [&](DType dtype) { return name_of(dtype) == name; });
  if (found == all_dtypes.end()) throw std::logic_error("there is no dtype " + name);
  return *found;
}

py::tuple describe_call(const oc_call& call) {
  const Call outline = outline_of(call);
  py::list attributes;
  for (const auto& [name, value] : outline.attributes) {
    attributes.append(py::make_tuple(name, name_of(kind_of(value)), describe_value(value),
                                     holds_default(outline, name, value)));
  }
  return py::make_tuple(call.op, call.revision, call.direction == OC_BACKWARD, attributes,
                        describe_tensors(call.inputs, call.input_count),
                        describe_tensors(call.outputs, call.output_count), explicit_pads(outline));
}

py::list memory_of(const oc_tensor* const* tensors, uint32_t count) {
  py::list views;
  for (const oc_tensor* tensor : std::span(tensors, count))
    views.append(tensor == nullptr ? py::none() : memory_of_one(*tensor));
  return views;
}

py::dict signatures() {
  py::dict all;
  for (const Op& op : all_ops()) {
    py::list attributes;
    for (const AttributeSpec& spec : op.attributes) attributes.append(spec.name);
    all[py::str(op.name)] =
        py::make_tuple(describe_operands(op.inputs), describe_operands(op.outputs), attributes);
  }
  return all;
}

}  // namespace opconform::python
