#include "core/importer/model_nodes.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/cases/write_case.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/precision.hpp"
#include "core/importer/rewrite.hpp"
#include "core/importer/stand_in.hpp"
#include "core/ops/evaluate.hpp"
#include "core/report/escape.hpp"

namespace opconform::importer {
namespace {

// Shape arithmetic and position tables are computed; layers and their weights are not.
constexpr int64_t max_computed_elements = 1 << 16;

bool is_small(const TensorType& type) { return element_count(type.shape) <= max_computed_elements; }

// ---- Declared types

// Adds the names of its open sizes to `symbols`, and those that are not given to `missing`.
Shape declared_shape(const Declaration& declaration, const Dimensions& dimensions,
                     std::set<std::string>& symbols, std::set<std::string>& missing) {
  Shape shape;
  for (const Declaration::Dimension& dimension : *declaration.shape) {
    const std::string name = dimension.symbol.empty()
                                 ? fmt::format("{}:{}", declaration.name, shape.size())
                                 : dimension.symbol;
    const auto given = dimensions.find(name);
    if (!dimension.size) symbols.insert(name);
    if (!dimension.size && given == dimensions.end()) missing.insert(name);
    shape.push_back(dimension.size.value_or(given == dimensions.end() ? 1 : given->second));
  }
  return shape;
}

std::string ask_for(const std::set<std::string>& missing) {
  return fmt::format("--dim {}=N", fmt::join(missing, "=N --dim "));
}

// Standard ops outside the catalogue that are common in models which declare no inner shapes.
std::vector<TensorType> evident_outputs(const OnnxNode& node, const Scope& scope) {
  static const std::set<std::string_view> like_input{
      "BitwiseNot", "Dropout", "Hardmax", "LRN", "LpNormalization", "MeanVarianceNormalization",
      "Shrink"};
  const auto input =
      node.inputs.empty() ? scope.values().end() : scope.values().find(node.inputs[0]);
  if (input == scope.values().end()) return {};
  const TensorType& type = input->second->type;
  if (node.op == "DynamicQuantizeLinear") {
    return {{DType::uint8, type.shape}, {DType::float32}, {DType::uint8}};
  }
  return like_input.contains(node.op) ? std::vector{type} : std::vector<TensorType>{};
}

// ---- Distinct nodes

// Equal for two steps that a backend would prepare in the same way.
std::string signature(const Step& step) {
  std::string text = step.op->name;
  for (const auto& [name, value] : step.attributes) {
    const AttributeSpec* spec = step.op->find_attribute(name);
    if (spec != nullptr && spec->default_value == value) continue;
    text += fmt::format(" {}={}", name, attribute_text(value));
  }
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const ValuePtr& value = step.inputs[i];
    text += "\n";
    if (!value) continue;
    const Input* declared = step.op->input_at(i);
    if (declared != nullptr && declared->is_geometry && value->is_known()) {
      text += attribute_text(value->load());
    } else {
      text += to_string(value->type) + (value->is_constant ? " constant" : "");
    }
  }
  return fmt::format("{}\n{}", text, fmt::join(step.listed_outputs, ""));
}

struct DistinctStep {
  Case spec;
  std::string first_node;
  int64_t count = 0;
  std::vector<TensorType> output_types;
  /// Where they follow from the inputs' types alone.
  Operands outputs;
};

class ModelImporter {
 public:
  ModelImporter(const std::filesystem::path& path, std::string name, const Dimensions& dimensions)
      : path_(path),
        name_(std::move(name)),
        dimensions_(dimensions),
        model_(read_model(path)),
        scope_(model_.constants) {
    for (const auto* list : {&model_.outputs, &model_.value_info}) {
      for (const Declaration& declaration : *list) {
        if (declaration.shape) declared_.emplace(declaration.name, &declaration);
      }
    }
  }

  ModelCases run() && {
    define_inputs();
    ModelCases result{.node_count = model_.nodes.size()};
    for (size_t i = 0; i < model_.nodes.size(); ++i) {
      const OnnxNode& node = model_.nodes[i];
      const std::string label =
          node.name.empty() ? fmt::format("node {}", i) : fmt::format("node \"{}\"", node.name);
      if (const auto why = import_node(node, label)) {
        result.left_out.push_back({fmt::format("{}: {} ({})", name_, label, node.op), *why});
        define_from_declarations(node);
      }
    }
    for (DistinctStep& distinct : distinct_) {
      const std::string others = fmt::format(", and {} more like it", distinct.count - 1);
      distinct.spec.source =
          printable(fmt::format("{}: {}{}", path_.filename().string(), distinct.first_node,
                                distinct.count > 1 ? others : ""));
      result.cases.push_back(std::move(distinct.spec));
    }
    result.symbols = std::move(symbols_);
    return result;
  }

 private:
  void define_inputs() {
    std::set<std::string> missing;
    for (const Declaration& input : model_.inputs) {
      if (!input.problem.empty()) {
        scope_.mark_unusable(input.name, input.problem);
      } else if (!input.shape) {
        scope_.mark_unusable(input.name, "the model's input \"" + input.name + "\" has no rank");
      } else {
        const Shape shape = declared_shape(input, dimensions_, symbols_, missing);
        if (const auto problem = shape_problem(shape)) {
          throw BadInput(fmt::format("{}: input \"{}\": {}", path_.string(), input.name, *problem));
        }
        scope_.define(input.name, unknown_value({input.dtype, shape}, false));
      }
    }
    if (!missing.empty()) {
      throw BadInput(fmt::format("{}: its inputs have symbolic sizes; give {}", path_.string(),
                                 ask_for(missing)));
    }
  }

  // Gives the reason if the node is left out.
  std::optional<std::string> import_node(const OnnxNode& node, const std::string& label) {
    try {
      apply_node(node, model_.opset, scope_, [&](const Step& step) { return apply(step, label); });
      return std::nullopt;
    } catch (const BadInput&) {
      throw;
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  void define_from_declarations(const OnnxNode& node) {
    const std::vector<TensorType> evident = evident_outputs(node, scope_);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      try {
        scope_.define(name,
                      unknown_value(i < evident.size() ? evident[i] : declared_type(name), false));
      } catch (const NotImportable& error) {
        scope_.mark_unusable(name, error.what());
      }
    }
  }

  TensorType declared_type(const std::string& name) {
    const std::string after = "it follows a node that is left out, and ";
    const auto found = declared_.find(name);
    if (found == declared_.end()) throw NotImportable(after + "the model declares no shape there");
    const Declaration& declaration = *found->second;
    if (!declaration.problem.empty()) throw NotImportable(declaration.problem);
    std::set<std::string> missing;
    const Shape shape = declared_shape(declaration, dimensions_, symbols_, missing);
    if (!missing.empty()) throw NotImportable(after + "needs " + ask_for(missing));
    if (const auto problem = shape_problem(shape)) throw NotImportable(*problem);
    return {declaration.dtype, shape};
  }

  DistinctStep make_distinct(const Step& step, const std::string& label) {
    std::vector<std::optional<TensorSpec>> inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i]) inputs[i] = stand_in(step, i);
    }
    int64_t& number = numbers_[step.op];
    Case spec = single_op_case(fmt::format("{}/{}/{}", name_, step.op->name, number), node_of(step),
                               std::move(inputs));
    spec.tags = {"model"};
    for (size_t i = 0; i < step.listed_outputs.size(); ++i) {
      if (step.listed_outputs[i]) add_output(spec, i, {});
    }
    const Call call = follow_precision(spec);
    for (OutputSpec& output : spec.outputs) {
      output.tensor.shape = call.output_types.at(output.wire.position).shape;
    }
    ++number;
    return {std::move(spec), label, 0, call.output_types,
            reads_only_shape(*step.op) ? compute(call) : Operands{}};
  }

  GraphValues apply(const Step& step, const std::string& label) {
    std::string key = signature(step);
    auto found = by_signature_.find(key);
    if (found == by_signature_.end()) {
      distinct_.push_back(make_distinct(step, label));
      found = by_signature_.emplace(std::move(key), distinct_.size() - 1).first;
    }
    DistinctStep& distinct = distinct_[found->second];
    const bool is_computed = std::ranges::all_of(distinct.output_types, is_small) &&
                             std::ranges::all_of(step.inputs, [](const ValuePtr& value) {
                               return !value || (value->is_known() && is_small(value->type));
                             });
    const Operands known = is_computed ? compute(known_call(step)) : distinct.outputs;
    ++distinct.count;
    GraphValues outputs;
    for (size_t i = 0; i < distinct.output_types.size(); ++i) {
      outputs.push_back(i < known.size() && known[i]
                            ? known_value(known[i], step.is_constant())
                            : unknown_value(distinct.output_types[i], step.is_constant()));
    }
    return outputs;
  }

  std::filesystem::path path_;
  std::string name_;
  const Dimensions& dimensions_;
  OnnxModel model_;
  Scope scope_;
  std::map<std::string, const Declaration*> declared_;
  std::set<std::string> symbols_;
  std::vector<DistinctStep> distinct_;
  std::map<std::string, size_t> by_signature_;
  std::map<const Op*, int64_t> numbers_;
};

}  // namespace

ModelCases import_model(const std::filesystem::path& path, const std::string& name,
                        const Dimensions& dimensions) {
  return ModelImporter(path, name, dimensions).run();
}

}  // namespace opconform::importer
