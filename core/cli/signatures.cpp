#include "core/cli/signatures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/json.hpp"
#include "core/cases/write_case.hpp"
#include "core/ops/registry.hpp"

namespace opconform::cli {
namespace {

template <typename Items, typename Write>
std::string json_list(const Items& items, const Write& write, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(write(item));
  return fmt::format("[{}]", fmt::join(texts, separator));
}

std::string dtype_json(DType dtype) { return json::quote(name_of(dtype)); }

std::string input_json(const Input& input) {
  return fmt::format(
      R"({{"name": {}, "dtypes": {}, "same_dtype_as": {}, "optional": {}, "variadic": {}}})",
      json::quote(input.name), json_list(input.types.members(), dtype_json),
      input.same_dtype_as ? std::to_string(*input.same_dtype_as) : "null", input.is_optional,
      input.is_variadic);
}

std::string output_json(const Output& output) {
  return fmt::format(R"({{"name": {}, "optional": {}, "variadic": {}}})", json::quote(output.name),
                     output.is_optional, output.is_variadic);
}

std::string attribute_json(const AttributeSpec& spec) {
  return fmt::format(
      R"({{"name": {}, "kind": "{}", "required": {}, "default": {}, "choices": {}}})",
      json::quote(spec.name), name_of(spec.kind), spec.is_required,
      spec.default_value ? attribute_text(*spec.default_value) : "null",
      json_list(spec.choices, json::quote));
}

std::string op_json(const Op& op) {
  return fmt::format(
      R"({{"name": {}, "revision": {}, "inputs": {}, "outputs": {}, "attributes": {}}})",
      json::quote(op.name), op.newest_revision(), json_list(op.inputs, input_json),
      json_list(op.outputs, output_json), json_list(op.attributes, attribute_json));
}

}  // namespace

std::string signatures_json() {
  return fmt::format("{{\"dtypes\": {},\n\"ops\": {}}}\n", json_list(all_dtypes, dtype_json),
                     json_list(all_ops(), op_json, ",\n"));
}

}  // namespace opconform::cli
