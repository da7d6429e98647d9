// The op manual, written from the definitions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/names.hpp"
#include "core/cases/write_case.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/schema.hpp"
#include "core/cli/signatures.hpp"
#include "core/ops/conventions.hpp"
#include "core/ops/registry.hpp"
#include "core/report/escape.hpp"
#include "core/report/text.hpp"

namespace opconform::cli {
namespace {

template <typename Operand>
std::string operand_list(const std::vector<Operand>& operands) {
  std::vector<std::string> names;
  names.reserve(operands.size());
  for (const Operand& operand : operands) {
    names.push_back(operand.name + (operand.is_optional ? "?" : "") +
                    (operand.is_variadic ? "..." : ""));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string signature(const Op& op) {
  return fmt::format("{}({}) -> {}", op.name, operand_list(op.inputs), operand_list(op.outputs));
}

std::vector<std::string> input_row(const Op& op, const Input& input) {
  std::vector<std::string> notes;
  if (input.is_optional) notes.emplace_back("optional");
  if (input.is_variadic) notes.emplace_back("one or more");
  if (input.is_differentiable && op.backward) notes.emplace_back("has a gradient");
  if (input.is_geometry) notes.emplace_back("values seen in prepare");
  if (input.default_dtype() && input.types.members().size() > 1 && !input.same_dtype_as) {
    notes.push_back(fmt::format("{} by default", name_of(*input.default_dtype())));
  }
  return {
      "input " + input.name,
      input.same_dtype_as ? "as " + op.inputs[*input.same_dtype_as].name : to_string(input.types),
      fmt::format("{}", fmt::join(notes, ", "))};
}

std::vector<std::string> attribute_row(const AttributeSpec& spec) {
  std::string kind(spec.is_flag ? "0 or 1" : name_of(spec.kind));
  if (!spec.choices.empty()) kind = fmt::format("{}", fmt::join(spec.choices, ", "));
  std::string note = spec.is_required ? "required" : "optional";
  if (spec.default_value) note = "default " + attribute_text(*spec.default_value);
  if (spec.derive_default != nullptr) note = "default: " + spec.default_text;
  return {"attribute " + spec.name, kind, note};
}

Table operand_table(const Op& op) {
  Table table{{"", "type", "notes"}};
  for (const Input& input : op.inputs) table.push_back(input_row(op, input));
  for (const AttributeSpec& spec : op.attributes) table.push_back(attribute_row(spec));
  return table;
}

std::string page(const Op& op, bool markdown) {
  const auto prose = [&](const std::string& text) {
    return markdown ? escape_markdown(text) : text;
  };
  std::string text =
      markdown ? fmt::format("### {}\n\n`{}`", op.name, signature(op)) : signature(op);
  text += "\n\n" + prose(op.summary) + (op.conventions.empty() ? "" : " " + prose(op.conventions)) +
          "\n\n";
  text += (markdown ? to_markdown(operand_table(op)) : to_text(operand_table(op), "  ")) + "\n";
  for (size_t i = 0; i < op.constraints.size(); ++i) {
    text += fmt::format("- C{}: {}\n", i + 1, prose(op.constraints[i].rule));
  }
  for (const Revision& revision : op.revisions) {
    text += fmt::format("- Revision {} if {}\n", revision.number, prose(revision.calls));
  }
  text += "- Allowance: " + prose(op.allowance) + "\n";
  for (const Leniency leniency : op.leniencies) {
    const LeniencyRow& row = row_of(leniency);
    text += fmt::format("- Leniency {}{}: {}\n", row.name, row.is_usual ? "" : ", by profile only",
                        prose(std::string(row.summary)));
  }
  for (const Convention convention : conventions_of(op)) {
    const ConventionRow& row = row_of(convention);
    text += fmt::format("- Convention {}, from {}: {}\n", row.name, row.source,
                        prose(std::string(row.summary)));
  }
  return text;
}

std::string manual() {
  std::vector<std::string> families;
  std::map<std::string, std::vector<const Op*>> by_family;
  for (const Op& op : all_ops()) {
    if (!by_family.contains(op.family)) families.push_back(op.family);
    by_family[op.family].push_back(&op);
  }
  std::string index = "| Family | Ops |\n|---|---|\n";
  std::string pages;
  for (const std::string& family : families) {
    index += "| " + family + " |";
    pages += "\n## " + family + "\n";
    for (const Op* op : by_family[family]) {
      std::string anchor = op->name;
      for (char& c : anchor) c = static_cast<char>(std::tolower(c));
      std::erase(anchor, '.');
      index += fmt::format(" [{}](#{}){}", op->name, anchor, op->backward ? "\\*" : "");
      pages += "\n" + page(*op, true);
    }
    index += " |\n";
  }
  return "# Ops\n\nWritten by `opconform ops --markdown` from the definitions in core/ops. Names, "
         "operands and\n"
         "attributes are those of ONNX opset 29, unless an op says otherwise. A star marks an op "
         "with\n"
         "gradients. [Tolerances](tolerances.md) explains the terms of an allowance.\n"
         "A call has [revision](upgrading.md#revisions) 1, unless its op names a later one for "
         "it.\n\n" +
         index + pages;
}

Table overview() {
  Table table{{"family", "gradient", "op"}};
  for (const Op& op : all_ops())
    table.push_back({op.family, op.backward ? "yes" : "no", signature(op)});
  return table;
}

}  // namespace

Outcome ops_command(const OpsOptions& options) {
  if (options.schema || options.json) {
    fmt::print("{}", options.schema ? case_schema() : signatures_json());
    return Outcome::clean;
  }
  if (options.names.empty()) fmt::print("{}", options.markdown ? manual() : to_text(overview()));
  for (const std::string& name : options.names) {
    fmt::print("{}{}", &name == options.names.data() ? "" : "\n",
               page(parse_op(name), options.markdown));
  }
  return Outcome::clean;
}

}  // namespace opconform::cli
