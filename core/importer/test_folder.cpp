#include "core/importer/test_folder.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/cases/read_case.hpp"
#include "core/cases/write_case.hpp"
#include "core/importer/data_set.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/graph_walk.hpp"
#include "core/importer/precision.hpp"
#include "core/model/layer_cases.hpp"
#include "core/runner/typed_meaning.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

void collect_tests(const fs::path& folder, std::set<fs::path>& visited,
                   std::vector<fs::path>& tests) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  if (fs::exists(fs::symlink_status(folder / "model.onnx")) || !data_sets_in(folder).empty())
    tests.push_back(folder);
  for (const fs::path& child : subfolders_of(folder)) {
    if (!child.filename().string().starts_with('.')) collect_tests(child, visited, tests);
  }
}

// ---- ONNX's rule

Tolerance read_rule(const fs::path& folder) {
  Tolerance rule{.kind = Tolerance::Kind::rule, .abs = 1e-7, .rel = 1e-3};
  const fs::path path = folder / "data.json";
  if (!fs::exists(path)) return rule;
  try {
    constexpr size_t max_bytes = 1 << 20;
    const json::Value root = json::parse(json::decode(read_file(path, max_bytes)));
    const auto term = [&](const char* key, double otherwise) {
      const json::Value* value = root.find(key);
      const double number = value == nullptr ? otherwise : value->real().value_or(-1);
      if (number >= 0 && std::isfinite(number)) return number;
      throw std::runtime_error(fmt::format("{} must be a finite number, and not negative", key));
    };
    rule.abs = term("atol", rule.abs);
    rule.rel = term("rtol", rule.rel);
  } catch (const std::runtime_error& error) {
    throw BadInput(path.string() + ": " + error.what());
  }
  return rule;
}

// ONNX's runner allows bfloat16 outputs two of their ulps.
Tolerance rule_for(const Case& spec, Tolerance rule) {
  for (const OutputSpec& output : spec.outputs) {
    if (output.tensor.dtype == DType::bfloat16) rule.rel = std::max(rule.rel, 0x1p-6);
  }
  return rule;
}

// As `opconform check` would. Where ONNX's numbers are sound but too coarse for their own rule,
// the derived tolerance takes its place.
void check_expected_values(Case& spec) {
  std::optional<Trial> trial;
  try {
    if (adopt_typed_meaning(spec, 0, trial)) {
      spec.tags.emplace_back("superseded");
      add_note(spec, "Its values are those of an older ONNX.");
    }
  } catch (const CaseError& error) {
    throw NotImportable(std::string("its expected values are not the reference's: ") +
                        error.what());
  }
  try {
    trial->check_rule_is_fair();
  } catch (const CaseError&) {
    spec.tolerances = {};
    add_note(spec, "The correctly rounded result breaks ONNX's rule, so the tolerance is auto.");
    check_expected_values(spec);
  }
}

// Values that one generator drew bind no other. Returns whether the case has such.
bool leave_out_random_values(Case& spec) {
  if (!Trial(spec, Precision::fp32, 0).is_random()) return false;
  for (OutputSpec& output : spec.outputs) output.tensor.values = {};
  spec.tolerances = {};
  add_note(spec, "Its values are random, so they are left out and the distribution is judged.");
  return true;
}

// ---- Data sets

// A case's outputs come from nodes, and each is listed once.
model::Trace trace_test(const OnnxModel& model, const Operands& inputs) {
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i)
    bindings[model.graph.inputs[i].name] = {known_value(inputs[i], Origin::data)};
  Tracer tracer;
  const std::vector<Binding> results = walk_model(model, bindings, tracer);
  for (const model::Layer& layer : tracer.trace().layers) {
    if (layer.is_left_out()) throw NotImportable(layer.root_cause);
  }
  std::vector<model::ModelOutput> outputs;
  std::set<ValuePtr> listed;
  for (const Binding& result : results) {
    const std::string& name = model.graph.outputs[outputs.size()].name;
    ValuePtr value = result.get();
    if (!value) throw NotImportable(fmt::format("output {} has no name", outputs.size()));
    if (!value->id || !listed.insert(value).second)
      value = tracer.builder().op("Identity", {value});
    tracer.name(value, name);
    outputs.push_back({name, value->id});
  }
  tracer.end_layer({"outputs"});
  model::Trace trace = tracer.take(std::move(outputs));
  model::unfix_results(trace);
  return trace;
}

Case as_single_op(const Case& graph) {
  NodeSpec node = graph.nodes.front();
  std::vector<std::optional<TensorSpec>> inputs;
  for (const std::optional<Wire>& wire : std::exchange(node.node.inputs, {})) {
    inputs.push_back(wire ? graph.inputs[wire->position] : std::nullopt);
    if (wire) inputs.back()->name.clear();
  }
  node.output_names.clear();
  const std::vector<bool> listed = node.node.listed_outputs;
  Case spec = single_op_case("", std::move(node), std::move(inputs));
  for (size_t i = 0; i < listed.size(); ++i) {
    const OutputSpec* output = graph.find_output({0, i});
    if (listed[i]) add_output(spec, i, output != nullptr ? output->tensor : TensorSpec{});
    if (listed[i]) spec.outputs.back().tensor.name.clear();
  }
  return spec;
}

// It states the dtype of every input.
Case case_of_data_set(const OnnxModel& model, const fs::path& data_set) {
  const model::Trace trace = trace_test(model, read_inputs(data_set, model));
  const Operands expected = read_outputs(data_set, model);
  const model::Part part = model::whole_of(trace);
  if (part.steps.size() > max_nodes) {
    throw NotImportable(
        fmt::format("{} nodes are over the limit of {}", part.steps.size(), max_nodes));
  }
  Case spec = model::graph_case(trace, part, [&](model::TensorId id) {
    return model::listed_input(trace.tensors[id], trace.tensors[id].load());
  });
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorType& type = trace.tensors[part.outputs[i]].type;
    if (expected[i]->type() != type) {
      throw NotImportable(fmt::format("the output \"{}\" is given as {}, but the graph gives {}",
                                      trace.outputs[i].name, to_string(expected[i]->type()),
                                      to_string(type)));
    }
    // An output without a dtype has what the op gives, at any precision.
    TensorSpec typed = listed_tensor(expected[i], type.dtype == DType::float32);
    typed.name = spec.outputs[i].tensor.name;
    spec.outputs[i].tensor = std::move(typed);
  }
  return part.steps.size() == 1 ? as_single_op(spec) : spec;
}

void check_declared_types(const OnnxGraph& graph) {
  for (const auto* declarations : {&graph.inputs, &graph.outputs}) {
    for (const Declaration& declaration : *declarations) {
      if (!declaration.problem.empty()) throw NotImportable(declaration.problem);
    }
  }
  if (graph.outputs.empty()) throw NotImportable("the model has no outputs");
}

}  // namespace

std::vector<fs::path> find_test_folders(const fs::path& root) {
  std::set<fs::path> visited;
  std::vector<fs::path> tests;
  collect_tests(root, visited, tests);
  return tests;
}

std::vector<Case> import_test_folder(const fs::path& folder, const std::string& name) {
  const OnnxModel model = read_model(model_in(folder).value());
  const std::vector<fs::path> data_sets = data_sets_in(folder);
  if (data_sets.empty()) {
    throw NotImportable("it has no test_data_set_* folder; name model.onnx to import its nodes");
  }
  check_declared_types(model.graph);
  const Tolerance rule = read_rule(folder);

  std::vector<Case> cases;
  UniqueNames suffixes;
  for (const fs::path& data_set : data_sets) {
    Case spec = case_of_data_set(model, data_set);
    const std::string suffix = suffix_of(data_set);
    spec.name = data_sets.size() == 1 ? name : name + "/" + suffixes.claim(plain_name(suffix));
    spec.tags = {"onnx"};
    spec.source = fmt::format("ONNX backend test, opset {}", model.opset);
    spec.tolerances.at(static_cast<size_t>(Precision::fp32)) = rule_for(spec, rule);
    follow_precision(spec);
    if (!leave_out_random_values(spec)) check_expected_values(spec);
    cases.push_back(std::move(spec));
  }
  return cases;
}

}  // namespace opconform::importer
