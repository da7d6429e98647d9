#include "core/cases/read_case.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/cases/read_node.hpp"
#include "core/cases/read_tensor.hpp"

namespace opconform {
namespace {

std::vector<Field> list_at(const Field& field, std::string_view key) {
  const std::optional<Field> list = field.find(key);
  return list ? list->items() : std::vector<Field>{};
}

// Each item is read whatever is wrong with the others.
template <typename Read>
void read_each(const Field& field, std::string_view key, Mistakes& mistakes, const Read& read) {
  mistakes.attempt([&] {
    const std::vector<Field> items =
        key == "inputs" ? field.require(key).items() : list_at(field, key);
    for (size_t i = 0; i < items.size(); ++i) mistakes.attempt([&] { read(items[i], i); });
  });
}

// ---- One op

Case read_single_op(const Field& field, Mistakes& mistakes) {
  NodeSpec node;
  const std::optional<Field> refuse = field.find("refuse");
  mistakes.attempt([&] { node = read_node(field, refuse && refuse->boolean()); });
  std::vector<std::optional<TensorSpec>> inputs;
  read_each(field, "inputs", mistakes, [&](const Field& item, size_t /*index*/) {
    inputs.emplace_back();
    if (!item.value().is_null()) inputs.back() = read_tensor(item, TensorRole::input);
  });
  Case spec = single_op_case("", std::move(node), std::move(inputs));
  read_each(field, "outputs", mistakes, [&](const Field& item, size_t index) {
    if (!item.value().is_null()) add_output(spec, index, read_tensor(item, TensorRole::output));
  });
  return spec;
}

// ---- A graph

class WireNames {
 public:
  void define(const Field& name, const Wire& wire) {
    if (name.string().empty()) name.fail("a tensor of a graph needs a name");
    if (!wires_.emplace(name.string(), wire).second) {
      name.fail(fmt::format("the tensor {} is defined twice", json::quote(name.string())));
    }
  }

  Wire find(const Field& name) const {
    const auto found = wires_.find(name.string());
    if (found != wires_.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& entry : wires_) known.push_back(entry.first);
    name.fail(unknown_word("tensor", name.string(), known) +
              " (a tensor is an input, or comes from an earlier node)");
  }

 private:
  std::map<std::string, Wire> wires_;
};

// ONNX leaves an operand out with an empty name.
bool is_left_out(const Field& name) { return name.value().is_null() || name.string().empty(); }

// A number, a list or a tensor that stands in a node becomes a constant input of the graph.
Wire add_literal(const Field& literal, const Node& node, Case& spec) {
  const json::Value as_data{std::make_shared<const json::Object>(
                                json::Object{{"data", literal.value().offset, literal.value()}}),
                            literal.value().offset};
  const bool is_tensor = literal.value().object() != nullptr;
  TensorSpec tensor = read_tensor(is_tensor ? literal : literal.child(as_data), TensorRole::input);
  tensor.name = fmt::format("input {} of node {}", node.inputs.size(), spec.nodes.size());
  tensor.constant = tensor.constant || !is_tensor;
  const Input* declared =
      node.definition != nullptr ? node.definition->input_at(node.inputs.size()) : nullptr;
  if (!tensor.dtype && declared != nullptr && declared->same_dtype_as &&
      *declared->same_dtype_as < node.inputs.size()) {
    const std::optional<Wire>& leader = node.inputs[*declared->same_dtype_as];
    if (leader && !leader->node && leader->position < spec.inputs.size())
      tensor.dtype = spec.inputs[leader->position]->dtype;
  }
  spec.inputs.emplace_back(std::move(tensor));
  return {std::nullopt, spec.inputs.size() - 1};
}

// Its outputs get their names even if it is wrong, so that later nodes do not seem wrong too.
NodeSpec read_graph_node(const Field& field, size_t index, WireNames& names, Case& graph,
                         Mistakes& mistakes) {
  if (field.value().object() == nullptr) field.fail_expecting("a node, which is an object");
  mistakes.attempt([&] { field.allow_keys({"op", "inputs", "outputs", "attrs"}); });
  NodeSpec spec;
  mistakes.attempt([&] { spec = read_node(field); });
  read_each(field, "inputs", mistakes, [&](const Field& name, size_t /*position*/) {
    if (!name.value().is_null() && name.value().string() == nullptr) {
      spec.node.inputs.emplace_back(add_literal(name, spec.node, graph));
      return;
    }
    spec.node.inputs.push_back(is_left_out(name) ? std::nullopt : std::optional(names.find(name)));
  });
  for (const Field& name : field.require("outputs").items()) {
    if (!is_left_out(name)) names.define(name, {index, spec.output_names.size()});
    spec.node.listed_outputs.push_back(!is_left_out(name));
    spec.output_names.push_back(is_left_out(name) ? "" : name.string());
  }
  return spec;
}

void read_graph_output(const Field& item, const WireNames& names, Case& spec) {
  TensorSpec tensor = read_tensor(item, TensorRole::output);
  const Field name = item.require("name");
  const Wire wire = names.find(name);
  if (!wire.node) name.fail("this is an input of the graph, which no node computes");
  if (spec.find_output(wire) != nullptr) name.fail("this output is listed twice");
  spec.outputs.push_back({wire, std::move(tensor)});
}

Case read_graph(const Field& field, const Field& nodes, Mistakes& mistakes) {
  for (const char* key : {"op", "attrs"}) {
    if (const auto stray = field.find(key))
      mistakes.attempt([&] { stray->fail("in a graph, each node has its own"); });
  }
  const size_t node_count = nodes.items().size();
  if (node_count == 0) nodes.fail("a graph needs a node");
  if (node_count > max_nodes)
    nodes.fail(fmt::format("{} nodes are over the limit of {}", node_count, max_nodes));
  Case spec{.is_graph = true};
  WireNames names;
  read_each(field, "inputs", mistakes, [&](const Field& item, size_t index) {
    mistakes.attempt([&] { spec.inputs.emplace_back(read_tensor(item, TensorRole::input)); });
    if (item.value().object() != nullptr) names.define(item.require("name"), {std::nullopt, index});
  });
  read_each(field, "nodes", mistakes, [&](const Field& item, size_t index) {
    spec.nodes.push_back(read_graph_node(item, index, names, spec, mistakes));
  });
  read_each(field, "outputs", mistakes,
            [&](const Field& item, size_t /*index*/) { read_graph_output(item, names, spec); });
  return spec;
}

// ---- Settings

const std::vector<std::string> rule_terms{"abs", "rel", "rel_max", "ulp"};

Tolerance read_one_tolerance(const Field& field) {
  if (const std::string* word = field.value().string()) {
    if (equal_ignoring_case(*word, "auto")) return {};
    if (equal_ignoring_case(*word, "exact")) return {Tolerance::Kind::exact};
    field.fail(unknown_word("tolerance", *word, {"auto", "exact"}));
  }
  if (field.value().object() == nullptr) {
    field.fail_expecting(R"("auto", "exact" or a rule such as {"abs": 1e-6})");
  }
  field.allow_keys(rule_terms, "term");
  const auto term = [&](std::string_view key) {
    const std::optional<Field> number = field.find(key);
    if (number && !(number->real() >= 0 && std::isfinite(number->real()))) {
      number->fail("a term must be finite and not negative");
    }
    return number ? number->real() : 0;
  };
  return {Tolerance::Kind::rule, term("abs"), term("rel"), term("rel_max"), term("ulp")};
}

void read_tolerances(const Field& field, Case& spec) {
  spec.tolerance_place = field.place();
  // The terms of a rule are numbers, and what a precision gets never is.
  const json::Object* members = field.value().object();
  if (members == nullptr || (!members->empty() && members->front().value.real() &&
                             members->front().key.find_first_of("123456") == std::string::npos)) {
    spec.tolerances.fill(read_one_tolerance(field));
    return;
  }
  std::vector<Precision> seen;
  for (const auto& [key, value] : field.members()) {
    try {
      seen.push_back(parse_precision(key));
    } catch (const std::invalid_argument& error) {
      if (std::count(rule_terms.begin(), rule_terms.end(), key) == 0) value.fail(error.what());
      value.fail(
          "give either one rule, whose terms are numbers, or a tolerance for each precision");
    }
    if (std::count(seen.begin(), seen.end(), seen.back()) > 1)
      value.fail("a precision is repeated");
    spec.tolerances.at(static_cast<size_t>(seen.back())) = read_one_tolerance(value);
  }
}

std::vector<Precision> read_precisions(const Field& field) {
  std::vector<Precision> precisions;
  for (const Field& item : field.one_or_list()) precisions.push_back(item.parsed(parse_precision));
  if (precisions.empty()) field.fail("a case with no precision would never run");
  std::sort(precisions.begin(), precisions.end());
  precisions.erase(std::unique(precisions.begin(), precisions.end()), precisions.end());
  return precisions;
}

SumBound read_sums(const Field& field) {
  if (equal_ignoring_case(field.string(), "random")) return SumBound::random;
  if (equal_ignoring_case(field.string(), "worst")) return SumBound::worst;
  field.fail(unknown_word("bound", field.string(), {"random", "worst"}));
}

void read_settings(const Field& field, Case& spec, Mistakes& mistakes) {
  const auto read = [&](std::string_view key, const auto& take) {
    if (const auto member = field.find(key)) mistakes.attempt([&] { take(*member); });
  };
  spec.place = spec.tolerance_place = field.place();
  read("precisions", [&](const Field& value) { spec.precisions = read_precisions(value); });
  read("precision", [&](const Field& value) {
    if (field.find("precisions")) value.fail(R"(give either "precision" or "precisions")");
    spec.precisions = read_precisions(value);
  });
  read("tolerance", [&](const Field& value) { read_tolerances(value, spec); });
  read("strict", [&](const Field& value) { spec.strict = value.boolean(); });
  read("yields_to_profile", [&](const Field& value) { spec.yields_to_profile = value.boolean(); });
  read("sums", [&](const Field& value) { spec.sums = read_sums(value); });
  read("view", [&](const Field& value) { spec.view_form = value.parsed(parse_view_form); });
  read("refuse", [&](const Field& value) { spec.must_be_refused = value.boolean(); });
  read("source", [&](const Field& value) { spec.source = value.string(); });
  read("note", [&](const Field& value) { spec.note = value.string(); });
  read_each(field, "tags", mistakes,
            [&](const Field& tag, size_t /*index*/) { spec.tags.push_back(tag.string()); });
}

// ---- What follows from the ops

// An input without a dtype takes the one that an op fixes for it, if any does.
void assume_dtypes(Case& spec) {
  for (const NodeSpec& node_spec : spec.nodes) {
    const Node& node = node_spec.node;
    const auto input_at = [&](size_t i) -> TensorSpec* {
      const bool is_input = i < node.inputs.size() && node.inputs[i] && !node.inputs[i]->node;
      return is_input ? &*spec.inputs[node.inputs[i]->position] : nullptr;
    };
    for (size_t i = 0; node.definition != nullptr && i < node.inputs.size(); ++i) {
      const Input* declared = node.definition->input_at(i);
      TensorSpec* tensor = input_at(i);
      if (declared == nullptr || tensor == nullptr || tensor->dtype) continue;
      tensor->dtype = declared->default_dtype();
      const TensorSpec* leader = input_at(declared->same_dtype_as.value_or(i));
      if (tensor->dtype && leader != nullptr && leader->dtype) tensor->dtype = leader->dtype;
    }
  }
}

// With no reference to fall back on, the case must say everything.
void check_vendor_node(const Case& spec, size_t index) {
  const NodeSpec& node = spec.nodes[index];
  const std::string needs = node.node.op + " is not in the catalogue, so its case must give ";
  const std::vector<bool>& listed = node.node.listed_outputs;
  if (std::count(listed.begin(), listed.end(), true) == 0) node.place.fail(needs + "its outputs");
  for (size_t i = 0; i < listed.size(); ++i) {
    const OutputSpec* output = spec.find_output({index, i});
    if (listed[i] && (!output || !output->tensor.shape || output->tensor.values.is_automatic())) {
      (output != nullptr ? output->tensor.place : node.place)
          .fail(needs + fmt::format("the shape and values of output {}", i));
    }
  }
  for (const auto& input : spec.inputs) {
    if (input && input->gradient && input->gradient->is_automatic()) {
      input->gradient->place.fail(needs + "the values of each expected gradient");
    }
  }
  for (const Precision precision : spec.run_precisions()) {
    if (!spec.tolerance(precision).is_derived()) continue;
    spec.tolerance_place.fail(needs + fmt::format("a tolerance for {}", name_of(precision)));
  }
}

void check_bad_call(const Case& spec) {
  if (spec.is_graph || spec.has_vendor_op())
    spec.place.fail(R"("refuse" is for a single op of the catalogue, whose rules are known)");
  const auto has_values = [](const OutputSpec& output) {
    return !output.tensor.values.is_automatic();
  };
  if (spec.has_gradients() || spec.has_views() || std::ranges::any_of(spec.outputs, has_values) ||
      !std::ranges::all_of(spec.tolerances, &Tolerance::is_derived))
    spec.place.fail(
        "a call that must be refused takes no gradients, views, expected values or tolerance");
}

}  // namespace

void check_format(const Field& field) {
  const std::optional<Field> format = field.find("format");
  if (format && format->integer() != 1) {
    format->fail(fmt::format("this version reads format 1, not {}", format->integer()));
  }
}

Case read_case(const Field& field, std::string name) {
  check_format(field);
  Mistakes mistakes;
  mistakes.attempt([&] {
    field.allow_keys({"name",     "op",         "attrs",     "nodes",  "inputs",
                      "outputs",  "precisions", "tolerance", "strict", "yields_to_profile",
                      "sums",     "vary",       "cover",     "tags",   "source",
                      "note",     "format",     "$schema",   "view",   "refuse",
                      "precision"});
  });
  Case spec;
  mistakes.attempt([&] {
    const std::optional<Field> nodes = field.find("nodes");
    spec = nodes ? read_graph(field, *nodes, mistakes) : read_single_op(field, mistakes);
  });
  read_settings(field, spec, mistakes);
  mistakes.raise();
  spec.name = std::move(name);
  assume_dtypes(spec);
  if (spec.must_be_refused) check_bad_call(spec);
  for (size_t i = 0; i < spec.nodes.size(); ++i) {
    if (spec.nodes[i].node.definition == nullptr) check_vendor_node(spec, i);
  }
  return spec;
}

}  // namespace opconform
