#include "core/cases/labels.hpp"

#include <fmt/format.h>

namespace opconform {
namespace {

std::string wire_name(const Case& spec, const Wire& wire) {
  if (!wire.node) return spec.inputs[wire.position]->name;
  const std::vector<std::string>& names = spec.nodes[*wire.node].output_names;
  return wire.position < names.size() ? names[wire.position] : "";
}

template <typename Declared>
std::string label(const Case& spec, size_t node, std::string text, const Declared* declared,
                  const std::optional<Wire>& wire) {
  if (!spec.is_graph) return declared != nullptr ? text + " (" + declared->name + ")" : text;
  const std::string name = wire ? wire_name(spec, *wire) : "";
  if (!name.empty()) text += " (" + json::quote(name) + ")";
  return text + " of " + node_label(spec, node);
}

}  // namespace

std::string input_label(const Case& spec, size_t node, size_t position) {
  const Node& at = spec.nodes[node].node;
  return label(spec, node, fmt::format("input {}", position),
               at.definition != nullptr ? at.definition->input_at(position) : nullptr,
               position < at.inputs.size() ? at.inputs[position] : std::nullopt);
}

std::string output_label(const Case& spec, size_t node, size_t position) {
  const Op* op = spec.nodes[node].node.definition;
  return label(spec, node, fmt::format("output {}", position),
               op != nullptr ? op->output_at(position) : nullptr, Wire{node, position});
}

std::string final_label(const Case& spec, const Wire& wire) {
  if (wire.node) return output_label(spec, *wire.node, wire.position);
  if (!spec.is_graph) return "gradient of " + input_label(spec, 0, wire.position);
  return fmt::format("gradient of input {} ({})", wire.position,
                     json::quote(wire_name(spec, wire)));
}

std::string node_label(const Case& spec, size_t node) {
  return fmt::format("node {} ({})", node, spec.nodes[node].node.op);
}

}  // namespace opconform
