#include "core/importer/onnx_file.hpp"

#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include "core/importer/errors.hpp"
#include "core/importer/mapped_file.hpp"
#include "core/importer/stored_tensor.hpp"
#include "core/importer/wire_format.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

// Fields that came after ONNX 1.12.
constexpr int node_overload_field = 8;
constexpr int function_defaults_field = 11;
constexpr int function_overload_field = 13;

std::shared_ptr<const onnx::ModelProto> parse_model(const fs::path& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) throw BadInput(path.string() + ": cannot read the file: " + error.message());
  if (size > std::numeric_limits<int32_t>::max())
    throw BadInput(path.string() + ": protobuf files end at 2 GiB; save it with external data");
  const std::optional<std::string> bytes = without_weights(MappedFile(path, 0, size).bytes());
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (size == 0 || !bytes || !proto->ParseFromString(*bytes))
    throw BadInput(path.string() + ": not an ONNX model, or corrupt or cut short");
  // A file cut between two fields still parses. The opsets come after the graph.
  if (!proto->has_graph() || (proto->ir_version() >= 3 && proto->opset_import().empty())) {
    throw BadInput(path.string() + ": not an ONNX model, or cut short: it has no " +
                   (proto->has_graph() ? "opset" : "graph"));
  }
  return proto;
}

Declaration declaration_of(const onnx::ValueInfoProto& proto) {
  Declaration declaration{proto.name()};
  if (!proto.type().has_tensor_type()) {
    declaration.problem = "sequences, maps, optionals and sparse tensors are not in the catalogue";
    return declaration;
  }
  const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
  try {
    declaration.dtype = dtype_of_code(type.elem_type());
  } catch (const NotImportable& error) {
    declaration.problem = error.what();
  }
  if (!type.has_shape()) return declaration;
  declaration.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    // Some exporters write -1 for a size that is not fixed.
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    declaration.shape->push_back(
        {is_fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return declaration;
}

// The first files did not state it.
onnx::AttributeProto::AttributeType type_of(const onnx::AttributeProto& proto) {
  using Proto = onnx::AttributeProto;
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_i()) return Proto::INT;
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  return proto.floats_size() > 0 ? Proto::FLOATS : Proto::INTS;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_name(const std::string& domain, const std::string& op) {
  return is_standard(domain) ? op : domain + "." + op;
}

template <typename Proto>
int64_t opset_of(const Proto& proto, int64_t otherwise) {
  for (const auto& opset : proto.opset_import()) {
    if (is_standard(opset.domain())) return opset.version();
  }
  return otherwise;
}

std::string overload_of(const google::protobuf::MessageLite& proto, int field) {
  const std::vector<std::string> overloads = payloads_of(proto.SerializeAsString(), field);
  return overloads.empty() ? "" : overloads.back();
}

void add_names_read(const OnnxNode& node, std::set<std::string>& names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const auto& [attribute, graph] : node.graphs) {
    for (const OnnxNode& inner : graph->nodes) add_names_read(inner, names);
    for (const Declaration& output : graph->outputs) names.insert(output.name);
  }
}

void find_last_uses(OnnxGraph& graph) {
  std::set<std::string> read_later;
  for (const Declaration& output : graph.outputs) read_later.insert(output.name);
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    OnnxNode& node = graph.nodes[i];
    std::set<std::string> names(node.outputs.begin(), node.outputs.end());
    add_names_read(node, names);
    for (const std::string& name : names) {
      if (read_later.insert(name).second) node.last_uses.push_back(name);
    }
  }
}

class ModelReader {
 public:
  explicit ModelReader(const fs::path& path) : proto_(parse_model(path)), model_{.path = path} {}

  OnnxModel read() && {
    model_.opset = opset_of(*proto_, 1);
    for (const auto& function : proto_->functions()) add_function(function);
    model_.graph = read_graph(proto_->graph());
    std::erase_if(model_.graph.inputs, [&](const Declaration& input) {
      if (!model_.graph.constants.contains(input.name)) return false;
      model_.inputs_with_defaults.push_back(input);
      return true;
    });
    return std::move(model_);
  }

 private:
  ValuePtr value_of(const onnx::TensorProto& tensor) {
    return stored_value({proto_, &tensor}, model_.path, model_.data_files);
  }

  static Binding binding_from(const std::function<ValuePtr()>& make) try {
    return {make()};
  } catch (const NotImportable& error) {
    return {nullptr, error.what()};
  }

  OnnxGraph read_graph(const onnx::GraphProto& proto) {
    OnnxGraph graph;
    for (const auto& tensor : proto.initializer())
      graph.constants[tensor.name()] = binding_from([&] { return value_of(tensor); });
    for (const auto& sparse : proto.sparse_initializer())
      graph.constants[sparse.values().name()] = {nullptr, "sparse initializers are not read"};
    for (const auto& input : proto.input()) graph.inputs.push_back(declaration_of(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(declaration_of(output));
    for (const auto* list : {&proto.output(), &proto.value_info()}) {
      for (const auto& info : *list) {
        if (Declaration declaration = declaration_of(info); declaration.shape)
          graph.declared.emplace(info.name(), std::move(declaration));
      }
    }
    for (const auto& node : proto.node()) add_node(node, graph);
    find_last_uses(graph);
    return graph;
  }

  void add_function(const onnx::FunctionProto& proto) {
    OnnxFunction function{.opset = opset_of(proto, model_.opset)};
    for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
    for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
    for (const auto& node : proto.node()) add_node(node, function.body);
    find_last_uses(function.body);
    for (const auto& bytes : payloads_of(proto.SerializeAsString(), function_defaults_field)) {
      onnx::AttributeProto attribute;
      try {
        if (attribute.ParseFromString(bytes))
          function.defaults.emplace(attribute.name(), attribute_value(attribute));
      } catch (const NotImportable& error) {
        function.problem = error.what();
      }
    }
    const std::string overload = overload_of(proto, function_overload_field);
    model_.functions[{full_name(proto.domain(), proto.name()), overload}] = std::move(function);
  }

  AttributeValue attribute_value(const onnx::AttributeProto& proto) {
    switch (type_of(proto)) {
      case onnx::AttributeProto::INT:
        return proto.i();
      case onnx::AttributeProto::FLOAT:
        return proto.f();
      case onnx::AttributeProto::STRING:
        return proto.s();
      case onnx::AttributeProto::INTS:
        return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::STRINGS:
        return fmt::format("{}", fmt::join(proto.strings(), ","));
      case onnx::AttributeProto::TENSOR:
        return value_of(proto.t())->load();
      default:
        throw NotImportable(fmt::format("no case can hold the attribute {}", proto.name()));
    }
  }

  void add_attribute(const onnx::AttributeProto& proto, OnnxNode& node) try {
    if (!proto.ref_attr_name().empty()) {
      node.references.emplace(proto.name(), proto.ref_attr_name());
    } else if (proto.has_g()) {
      node.graphs.emplace(proto.name(), std::make_shared<OnnxGraph>(read_graph(proto.g())));
    } else {
      node.attributes.emplace(proto.name(), attribute_value(proto));
    }
  } catch (const NotImportable& error) {
    node.problem = error.what();
  }

  void add_node(const onnx::NodeProto& proto, OnnxGraph& graph) {
    OnnxNode node{.name = proto.name(),
                  .op = full_name(proto.domain(), proto.op_type()),
                  .inputs = {proto.input().begin(), proto.input().end()},
                  .outputs = {proto.output().begin(), proto.output().end()}};
    if (node.op == "Constant" && node.outputs.size() == 1 && proto.attribute_size() == 1 &&
        proto.attribute(0).ref_attr_name().empty()) {
      const onnx::AttributeProto& value = proto.attribute(0);
      graph.constants[node.outputs[0]] = binding_from([&] {
        return value.has_t() ? value_of(value.t()) : constant_of(attribute_value(value));
      });
      return;
    }
    if (!is_standard(proto.domain())) node.overload = overload_of(proto, node_overload_field);
    for (const auto& attribute : proto.attribute()) add_attribute(attribute, node);
    graph.nodes.push_back(std::move(node));
  }

  std::shared_ptr<const onnx::ModelProto> proto_;
  OnnxModel model_;
};

Tensor constant_tensor(const AttributeValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return {{DType::int64, {}}, std::vector{*number}};
  }
  if (const auto* number = std::get_if<float>(&value)) {
    return {{DType::float32, {}}, std::vector<double>{*number}};
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    return {{DType::int64, {std::ssize(*list)}}, *list};
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    return {{DType::float32, {std::ssize(*list)}}, std::vector<double>(list->begin(), list->end())};
  }
  throw NotImportable("the type string is not in the catalogue");
}

}  // namespace

ValuePtr constant_of(const AttributeValue& value) {
  const auto* tensor = std::get_if<TensorPtr>(&value);
  return known_value(tensor != nullptr ? *tensor : share(constant_tensor(value)));
}

OnnxModel read_model(const fs::path& path) { return ModelReader(path).read(); }

}  // namespace opconform::importer
