#include "core/cli/schema.hpp"

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/json.hpp"
#include "core/ops/registry.hpp"
#include "core/profile/words.hpp"

namespace opconform::cli {
namespace {

constexpr std::string_view schema_template =
#include "case.schema.json.inc"
    ;

constexpr std::string_view profile_schema_template =
#include "profile.schema.json.inc"
    ;

// The names need no escapes.
template <typename Names>
void fill_names(std::string& text, std::string_view mark, const Names& names) {
  const std::string quoted = fmt::format(R"("@{}@")", mark);
  text.replace(text.find(quoted), quoted.size(),
               fmt::format(R"(["{}"])", fmt::join(names, R"(", ")")));
}

std::string attribute_schema(const AttributeSpec& spec) {
  // In the order of AttributeKind. A flag may be written as a boolean.
  constexpr std::array definitions{"integer", "number", "",      "integers",
                                   "numbers", "dtype",  "tensor"};
  if (spec.kind != AttributeKind::text) {
    return fmt::format(R"({{"$ref": "#/definitions/{}"}})",
                       spec.is_flag ? "number" : definitions.at(static_cast<size_t>(spec.kind)));
  }
  if (spec.choices.empty()) return R"({"type": ["string", "array"], "items": {"type": "string"}})";
  return fmt::format(R"({{"anyOf": [{{"enum": ["{}"]}}, {{"$ref": "#/definitions/reference"}}]}})",
                     fmt::join(spec.choices, R"(", ")"));
}

std::string attributes_schema(const Op& op) {
  std::vector<std::string> members;
  members.reserve(op.attributes.size());
  for (const AttributeSpec& spec : op.attributes)
    members.push_back(json::quote(spec.name) + ": " + attribute_schema(spec));
  return fmt::format(
      R"({{"if": {{"required": ["op"], "properties": {{"op": {{"const": "{}"}}}}}}, "then": )"
      R"({{"properties": {{"attrs": {{"additionalProperties": false, "properties": {{{}}}}}}}}}}})",
      op.name, fmt::join(members, ", "));
}

}  // namespace

std::string case_schema() {
  std::vector<std::string> names;
  std::vector<std::string> attributes;
  for (const Op& op : all_ops()) {
    names.push_back(json::quote(op.name));
    attributes.push_back(attributes_schema(op));
  }
  std::vector<std::string> dtypes;
  dtypes.reserve(all_dtypes.size());
  for (const DType dtype : all_dtypes) dtypes.push_back(json::quote(name_of(dtype)));
  std::string text(schema_template);
  const auto fill = [&](std::string_view mark, const std::string& with) {
    text.replace(text.find(mark), mark.size(), with);
  };
  fill(R"("@DTYPES@")", fmt::format("[{}]", fmt::join(dtypes, ", ")));
  fill(R"("@OPS@")", fmt::format("[{}]", fmt::join(names, ", ")));
  fill(R"("@ATTRIBUTES@")", fmt::format("[\n      {}\n    ]", fmt::join(attributes, ",\n      ")));
  return text;
}

std::string profile_schema() {
  namespace words = profile_words;
  std::vector<std::string_view> ops;
  for (const Op& op : all_ops()) ops.emplace_back(op.name);
  std::set<std::string_view> precisions;
  for (const DType dtype : all_dtypes) {
    if (is_wide_float(dtype)) precisions.insert({words::precision_name(dtype), name_of(dtype)});
  }
  std::string text(profile_schema_template);
  fill_names(text, "OPS", ops);
  fill_names(text, "PRECISIONS", precisions);
  fill_names(text, "DIRECTIONS", words::directions);
  fill_names(text, "FORMATS", words::names_in(words::formats));
  fill_names(text, "ROUNDINGS", words::roundings);
  fill_names(text, "STORED", words::stored);
  fill_names(text, "FACTORS", words::int8_factors);
  fill_names(text, "CONVOLUTIONS", words::convolutions);
  fill_names(text, "FUNCTIONS", function_names);
  fill_names(text, "LENIENCIES", words::leniencies);
  fill_names(text, "CONVENTIONS", words::conventions);
  return text;
}

}  // namespace opconform::cli
