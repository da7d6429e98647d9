#include "core/runner/traits.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/results/result.hpp"

namespace opconform {
namespace {

using Traits = std::vector<std::string>;

void add_list_traits(const std::string& name, const std::vector<int64_t>& list, Traits& traits) {
  if (list.empty()) return;
  const auto [least, most] = std::ranges::minmax(list);
  if (least < 0) traits.push_back("negative " + name);
  if (most > 1) traits.push_back(name + " above 1");
  if (name.ends_with("pads") && (least != 0 || most != 0)) traits.push_back(name + " other than 0");
  if (least != most) traits.push_back("unequal " + name);
}

void add_attribute_traits(const AttributeSpec& spec, const AttributeValue& value, Traits& traits) {
  if (spec.default_value == value) return;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    add_list_traits(spec.name, *list, traits);
  } else if (const auto* number = std::get_if<int64_t>(&value)) {
    traits.push_back(fmt::format("{} = {}", spec.name, *number));
    add_list_traits(spec.name, {*number}, traits);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    traits.push_back(spec.name + " = " + *text);
  } else if (const auto* dtype = std::get_if<DType>(&value)) {
    traits.push_back(fmt::format("{} = {}", spec.name, name_of(*dtype)));
  } else if (const auto* real = std::get_if<float>(&value)) {
    traits.push_back(spec.name + " set");
    if (*real < 0) traits.push_back("negative " + spec.name);
  }
}

void add_value_traits(const std::string& name, const Tensor& tensor, Traits& traits) {
  const auto note = [&](const char* what, const auto& test) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (test(tensor[i])) return traits.push_back(what + (" in " + name));
    }
  };
  if (!tensor.is_floating()) {
    note("negative values", [](double x) { return x < 0; });
    return note("values past 32 bits", [](double x) { return std::abs(x) >= 0x1p31; });
  }
  const double least_normal = format_of(tensor.dtype()).min_normal();
  note("NaN", [](double x) { return std::isnan(x); });
  note("an infinity", [](double x) { return std::isinf(x); });
  note("a zero", [](double x) { return x == 0; });
  note("subnormals", [&](double x) { return x != 0 && std::abs(x) < least_normal; });
  note("values past 1000", [](double x) { return std::isfinite(x) && std::abs(x) > 1000; });
}

void add_operand_traits(const std::string& name, const Tensor& tensor, Traits& traits) {
  if (element_count(tensor.shape()) == 0) traits.push_back("empty " + name);
  if (tensor.rank() == 0) traits.push_back("scalar " + name);
  if (!tensor.is_floating()) traits.push_back(fmt::format("{} {}", name_of(tensor.dtype()), name));
  if (const Layout layout = tensor.type().layout; layout != Layout::nchw) {
    traits.push_back(fmt::format("{} in {}", name, name_of(layout)));
    if (layout != Layout::nhwc) traits.push_back("packed " + name);
  }
  add_value_traits(name, tensor, traits);
}

void add_shape_traits(const Shape& input, const Shape& output, Traits& traits) {
  traits.push_back(fmt::format("rank {}", input.size()));
  if (input.size() > 4) traits.emplace_back("a rank above 4");
  if (input.size() > 1 && input[0] > 1) traits.emplace_back("a batch above 1");
  if (input.size() > 2 && input[1] % 4 != 0) traits.emplace_back("channels not divisible by 4");
  if (!input.empty() && input.back() % 4 != 0)
    traits.emplace_back("an input width not divisible by 4");
  for (const int width : {4, 8}) {
    if (output.empty() || output.back() % width == 0) continue;
    traits.push_back(fmt::format("an output width not divisible by {}", width));
  }
  for (const int64_t length : {32, 1024, 65535}) {
    if (input.empty() || std::ranges::max(input) <= length) break;
    traits.push_back(fmt::format("an axis longer than {}", length));
  }
}

void add_call_traits(const Case& spec, const Call& call, Traits& traits) {
  for (const AttributeSpec& attribute : call.op->attributes) {
    if (!call.has(attribute.name)) continue;
    add_attribute_traits(attribute, call.attributes.at(attribute.name), traits);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has_input(i)) continue;
    const Input& declared = *call.op->input_at(i);
    if (declared.is_optional) traits.push_back(declared.name + " given");
    if (spec.inputs[i]->constant) traits.push_back("constant " + declared.name);
    add_operand_traits(declared.name, call.input(i), traits);
    if (call.op->family == "Broadcasting" && call.input(i).shape() != call.output_types[0].shape) {
      traits.emplace_back("a broadcast operand");
    }
  }
  if (call.has_input(0))
    add_shape_traits(call.input(0).shape(), call.output_types[0].shape, traits);
}

}  // namespace

Traits traits_of(const Oracle& oracle) {
  const Instance& instance = oracle.instance();
  const Case& spec = instance.spec();
  Traits traits;
  if (spec.is_graph) {
    for (const Node& node : instance.nodes()) traits.push_back(node_trait + node.op);
  } else if (spec.must_be_refused) {
    traits.emplace_back("a call that must be refused");
  } else if (!spec.has_vendor_op()) {
    add_call_traits(spec, oracle.call(0, instance.inputs()), traits);
  }
  if (spec.has_views()) traits.emplace_back("views");
  if (spec.view_form) traits.push_back(fmt::format("{} views", name_of(*spec.view_form)));
  if (spec.strict) traits.emplace_back("strict conventions");
  std::sort(traits.begin(), traits.end());
  traits.erase(std::unique(traits.begin(), traits.end()), traits.end());
  return traits;
}

}  // namespace opconform
