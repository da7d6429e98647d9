#include "core/importer/graph_walk.hpp"

#include <fmt/format.h>

#include "core/importer/errors.hpp"
#include "core/importer/fused_ops.hpp"
#include "core/importer/loops.hpp"
#include "core/importer/rewrite.hpp"

namespace opconform::importer {
namespace {

constexpr int max_nesting = 64;

// Where in the model a graph runs.
struct Frame {
  Frame within(const std::string& part) const {
    return {opset, path + part + "/", arguments, nesting + 1};
  }

  int64_t opset = 1;
  std::string path;
  /// In a function: the attributes of its call.
  const Attributes* arguments = nullptr;
  int nesting = 0;
};

std::string name_in_file(const OnnxNode& node) {
  if (!node.name.empty()) return node.name;
  return node.outputs.empty() || node.outputs[0].empty() ? node.op : node.outputs[0];
}

model::Layer layer_of(const OnnxNode& node, const Frame& frame) {
  return {name_in_file(node), frame.path + name_in_file(node), node.op};
}

// An attribute that refers to one which the call leaves out is itself left out.
OnnxNode with_arguments(OnnxNode node, const Frame& frame) {
  for (const auto& [name, argument] : node.references) {
    if (frame.arguments != nullptr && frame.arguments->contains(argument))
      node.attributes.emplace(name, frame.arguments->at(argument));
  }
  return node;
}

const OnnxGraph& graph_of(const OnnxNode& node, const std::string& attribute) {
  const auto found = node.graphs.find(attribute);
  if (found == node.graphs.end())
    throw NotImportable(fmt::format("{} needs the graph {}", node.op, attribute));
  return *found->second;
}

std::vector<Binding> bindings_of(const GraphValues& values) {
  std::vector<Binding> bindings;
  for (const ValuePtr& value : values) bindings.push_back({value});
  return bindings;
}

// Refers to the model and the tracer.
class GraphWalk {
 public:
  GraphWalk(const OnnxModel& model, Tracer& tracer, Walk walk, Dimensions dimensions)
      : model_(model), tracer_(tracer), walk_(walk), dimensions_(std::move(dimensions)) {}

  std::vector<Binding> run_graph(const OnnxGraph& graph, const Bindings& inputs, const Scope* outer,
                                 const Frame& frame) {
    check_limits(frame);
    Scope scope(graph.constants, outer);
    for (const auto& [name, binding] : inputs) scope.bind(name, binding);
    for (const Bindings* sources : {&inputs, &graph.constants}) {
      for (const auto& [name, binding] : *sources) {
        if (binding.value) tracer_.name(binding.value, name);
      }
    }
    for (const OnnxNode& node : graph.nodes) {
      visit(with_arguments(node, frame), graph, scope, frame);
      for (const std::string& name : node.last_uses) scope.forget(name);
    }
    std::vector<Binding> outputs;
    for (const Declaration& output : graph.outputs)
      outputs.push_back(scope.binding_of(output.name));
    return outputs;
  }

 private:
  void check_limits(const Frame& frame) {
    if (frame.nesting > max_nesting) {
      throw BadInput(fmt::format("{}: its graphs and functions are nested over {} deep",
                                 model_.path.string(), max_nesting));
    }
    if (++graphs_run_ > max_layers || tracer_.trace().layers.size() > max_layers) {
      throw BadInput(fmt::format("{}: it runs more than {} nodes, and was at \"{}\"",
                                 model_.path.string(), max_layers, frame.path));
    }
  }

  void visit(const OnnxNode& node, const OnnxGraph& graph, Scope& scope, const Frame& frame) {
    const size_t graphs_before = graphs_run_;
    try {
      std::vector<Binding> outputs = run_node(node, scope, frame);
      tracer_.end_layer(layer_of(node, frame));
      outputs.resize(node.outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) define(node, i, outputs[i], graph, scope);
    } catch (const BadInput&) {
      throw;
    } catch (const std::runtime_error& error) {
      const bool follows = dynamic_cast<const FollowsLeftOut*>(&error) != nullptr;
      leave_out(node, frame, error.what(), follows);
      if (graphs_run_ == graphs_before) leave_out_bodies(node, frame, error.what());
      for (const std::string& name : node.outputs)
        scope.bind(name, as_declared(name, graph, error.what()));
    }
  }

  void define(const OnnxNode& node, size_t i, Binding binding, const OnnxGraph& graph,
              Scope& scope) {
    const std::string& name = node.outputs[i];
    if (!binding.value && binding.root_cause.empty())
      binding.root_cause = fmt::format("output {} of {} is not in the catalogue", i, node.op);
    if (binding.value && !name.empty()) {
      tracer_.name(binding.value, name);
      if (graph.declared.contains(name))
        learn_dimensions(graph.declared.at(name), binding.value->type.shape, dimensions_);
    }
    scope.bind(name, std::move(binding));
  }

  std::vector<Binding> run_node(const OnnxNode& node, const Scope& scope, const Frame& frame) {
    const auto function = model_.functions.find({node.op, node.overload});
    if (function != model_.functions.end()) return call(function->second, node, scope, frame);
    if (node.op == "If") return branch(node, scope, frame);
    if (node.op == "Loop" || node.op == "Scan") return bindings_of(loop(node, scope, frame));
    if (node.op == "Constant" && node.attributes.size() == 1)
      return {{constant_of(node.attributes.begin()->second)}};
    // An expansion covers more forms of a fused op than its definition, and runs on every backend.
    const bool is_defined = has_definition(node.op) && !has_expansion(node.op);
    if (!is_defined && !has_expansion(node.op))
      throw NotImportable(fmt::format("the op {} is not in the catalogue", node.op));
    if (!node.problem.empty()) throw NotImportable(node.problem);
    const GraphValues inputs = scope.find(node.inputs);
    const StepBuilder build = tracer_.builder();
    return bindings_of(is_defined ? apply_node(node, frame.opset, inputs, build.apply)
                                  : expand(node, inputs, build));
  }

  std::vector<Binding> call(const OnnxFunction& function, const OnnxNode& node, const Scope& scope,
                            const Frame& frame) {
    for (const std::string& problem : {function.problem, node.problem}) {
      if (!problem.empty()) throw NotImportable(problem);
    }
    Bindings inputs;
    for (size_t i = 0; i < function.body.inputs.size(); ++i) {
      inputs[function.body.inputs[i].name] =
          scope.binding_of(i < node.inputs.size() ? node.inputs[i] : "");
    }
    Attributes arguments = node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Frame inner = frame.within(name_in_file(node));
    inner.opset = function.opset;
    inner.arguments = &arguments;
    return run_graph(function.body, inputs, nullptr, inner);
  }

  std::vector<Binding> branch(const OnnxNode& node, const Scope& scope, const Frame& frame) {
    const auto take = [&](bool is_then) {
      const std::string side = is_then ? "then" : "else";
      return run_graph(graph_of(node, side + "_branch"), {}, &scope,
                       frame.within(name_in_file(node) + "/" + side));
    };
    const ValuePtr condition = node.inputs.empty() ? nullptr : scope.find(node.inputs).front();
    const bool takes_both =
        walk_ == Walk::every_node && condition && condition->origin == Origin::data;
    const bool is_then = (takes_both && !condition->is_known()) ||
                         only_element(condition, "the condition of an If") != 0;
    std::vector<Binding> outputs = take(is_then);
    if (takes_both) take(!is_then);
    return outputs;
  }

  GraphValues loop(const OnnxNode& node, const Scope& scope, const Frame& frame) {
    const OnnxGraph& graph = graph_of(node, "body");
    int64_t turn = 0;
    const auto run = [&](const GraphValues& values) {
      const Frame inner = frame.within(fmt::format("{}/{}", name_in_file(node), turn++));
      tracer_.end_layer({name_in_file(node), inner.path + "inputs", node.op});
      Bindings inputs;
      for (size_t i = 0; i < values.size(); ++i) inputs[graph.inputs.at(i).name] = {values[i]};
      GraphValues outputs;
      for (const Binding& output : run_graph(graph, inputs, &scope, inner))
        outputs.push_back(output.get());
      return outputs;
    };
    const LoopBody body{graph, tracer_.builder(), run};
    const GraphValues inputs = scope.find(node.inputs);
    return node.op == "Loop" ? unroll_loop(inputs, body)
                             : unroll_scan(node, frame.opset, inputs, body);
  }

  void leave_out(const OnnxNode& node, const Frame& frame, const std::string& cause, bool follows) {
    model::Layer layer = layer_of(node, frame);
    layer.root_cause = cause;
    layer.follows_left_out = follows;
    tracer_.end_layer(std::move(layer));
  }

  void leave_out_bodies(const OnnxNode& node, const Frame& frame, const std::string& cause) {
    std::vector<const OnnxGraph*> bodies;
    for (const auto& [attribute, graph] : node.graphs) bodies.push_back(graph.get());
    const auto function = model_.functions.find({node.op, node.overload});
    if (function != model_.functions.end()) bodies.push_back(&function->second.body);
    const Frame inner = frame.within(name_in_file(node));
    for (const OnnxGraph* body : bodies) {
      check_limits(inner);
      for (const OnnxNode& within : body->nodes) {
        leave_out(within, inner, cause, true);
        leave_out_bodies(within, inner, cause);
      }
    }
  }

  // What stands for the output of a node that is left out.
  Binding as_declared(const std::string& name, const OnnxGraph& graph,
                      const std::string& cause) const {
    const auto found = graph.declared.find(name);
    if (walk_ == Walk::every_node && found != graph.declared.end()) {
      std::set<std::string> missing;
      const Shape shape = declared_shape(found->second, dimensions_, missing);
      if (found->second.problem.empty() && missing.empty() && !shape_problem(shape))
        return {unknown_value({found->second.dtype, shape})};
    }
    return {nullptr, cause, true};
  }

  const OnnxModel& model_;
  Tracer& tracer_;
  Walk walk_;
  Dimensions dimensions_;
  size_t graphs_run_ = 0;
};

}  // namespace

std::vector<Binding> walk_model(const OnnxModel& model, const Bindings& inputs, Tracer& tracer,
                                Walk walk, Dimensions dimensions) {
  return GraphWalk(model, tracer, walk, std::move(dimensions))
      .run_graph(model.graph, inputs, nullptr, {model.opset});
}

model::Trace trace_model(const OnnxModel& model, const Bindings& inputs, Walk walk,
                         const Dimensions& dimensions) {
  Tracer tracer;
  std::vector<model::ModelOutput> outputs;
  for (const Binding& output : walk_model(model, inputs, tracer, walk, dimensions)) {
    outputs.push_back({model.graph.outputs[outputs.size()].name,
                       output.value ? std::optional(tracer.id_of(output.value)) : std::nullopt});
  }
  return tracer.take(std::move(outputs));
}

std::map<std::string, int64_t> left_out_by_cause(const model::Trace& trace) {
  std::map<std::string, int64_t> counts;
  for (const model::Layer& layer : trace.layers) {
    if (layer.is_left_out()) ++counts[layer.root_cause];
  }
  return counts;
}

}  // namespace opconform::importer
