#include "plugins/onnx_model/model.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <sstream>

#include <opconform/sdk/errors.hpp>

namespace opconform::onnx_model {
namespace {

// Protobuf's wire format. Linking a protobuf library could clash with ONNX Runtime's own.
class Proto {
 public:
  Proto& integer(int field, int64_t value) { return varint(field << 3).varint(value); }
  Proto& bytes(int field, std::string_view value) {
    varint(field << 3 | 2).varint(std::ssize(value)).text_ += value;
    return *this;
  }
  Proto& real(int field, float value) {
    varint(field << 3 | 5).text_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Proto& message(int field, const Proto& value) { return bytes(field, value.text_); }

  const std::string& text() const { return text_; }

 private:
  Proto& varint(int64_t number) {
    auto rest = static_cast<uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7U) text_ += static_cast<char>(rest | 0x80U);
    text_ += static_cast<char>(rest);
    return *this;
  }

  std::string text_;
};

// Field numbers and codes of onnx.proto.
namespace field {
enum ModelProto { ir_version = 1, graph = 7, opset_import = 8 };
enum OperatorSetIdProto { opset_domain = 1, opset_version = 2 };
enum GraphProto { node = 1, graph_name = 2, initializer = 5, graph_input = 11, graph_output = 12 };
enum NodeProto { node_input = 1, node_output = 2, op_type = 4, attribute = 5, domain = 7 };
enum AttributeProto { name = 1, f, i, s, t, floats = 7, ints, strings, kind = 20 };
enum TensorProto { dims = 1, data_type = 2, initializer_name = 8, raw_data = 9 };
enum TypeProto { type = 2, tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1 };
}  // namespace field
enum AttributeKind { real_kind = 1, int_kind, text_kind, tensor_kind };
enum ListKind { reals_kind = 6, ints_kind, texts_kind };

// The only other owner of ops in the catalogue. It has a single opset.
constexpr std::string_view runtime_domain = "com.microsoft";

Proto tensor_proto(const oc_tensor& tensor, const std::string& name) {
  Proto proto;
  for (const int64_t length : sdk::TensorView(&tensor).shape()) proto.integer(field::dims, length);
  return proto.integer(field::data_type, onnx_type_of(tensor.dtype))
      .bytes(field::initializer_name, name)
      .bytes(field::raw_data, {static_cast<const char*>(tensor.values), tensor.byte_size});
}

Proto value_proto(const oc_tensor& tensor, const std::string& name, bool with_lengths) {
  Proto shape;
  for (const int64_t length : sdk::TensorView(&tensor).shape())
    shape.message(field::dim, with_lengths ? Proto().integer(field::dim_value, length) : Proto());
  const Proto type =
      Proto().integer(field::elem_type, onnx_type_of(tensor.dtype)).message(field::shape, shape);
  return Proto()
      .bytes(field::name, name)
      .message(field::type, Proto().message(field::tensor_type, type));
}

// The ABI sends a list of strings as one text with commas.
Proto& add_texts(Proto& proto, std::string list) {
  std::erase(list, ' ');
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) proto.bytes(field::strings, item);
  return proto.integer(field::kind, texts_kind);
}

Proto attribute_proto(const sdk::CallView& call, const oc_attribute& attribute) {
  const std::string_view name = attribute.name;
  Proto proto = Proto().bytes(field::name, name);
  switch (attribute.kind) {
    case OC_ATTRIBUTE_INT:
      return proto.integer(field::kind, int_kind).integer(field::i, call.integer(name));
    case OC_ATTRIBUTE_DTYPE:
      return proto.integer(field::kind, int_kind).integer(field::i, onnx_type_of(call.dtype(name)));
    case OC_ATTRIBUTE_FLOAT:
      return proto.integer(field::kind, real_kind).real(field::f, call.real(name));
    case OC_ATTRIBUTE_STRING:
      if (name == "activations") return add_texts(proto, std::string(call.text(name)));
      return proto.integer(field::kind, text_kind).bytes(field::s, call.text(name));
    case OC_ATTRIBUTE_INTS:
      for (const int64_t value : call.integers(name)) proto.integer(field::ints, value);
      return proto.integer(field::kind, ints_kind);
    case OC_ATTRIBUTE_FLOATS:
      for (const float value : call.reals(name)) proto.real(field::floats, value);
      return proto.integer(field::kind, reals_kind);
    case OC_ATTRIBUTE_TENSOR:
      return proto.integer(field::kind, tensor_kind)
          .message(field::t, tensor_proto(call.tensor(name).raw(), ""));
    default:
      sdk::decline_code("attribute kind", attribute.kind);
  }
}

// The host fills in every default, and ONNX forbids some of them beside another attribute.
bool is_left_out(const sdk::CallView& call, const oc_attribute& attribute) {
  // Opsets before 29 lack its epsilon, and its default axes are not the empty list.
  if (call.op() == "MeanVarianceNormalization")
    return std::string_view(attribute.name) == "epsilon" && call.real("epsilon") == 1e-9F;
  // It is always required, and that of a scalar is empty.
  if (std::string_view(attribute.name) == "shape") return false;
  if (attribute.kind == OC_ATTRIBUTE_INTS && attribute.count == 0) return true;
  if (attribute.kind == OC_ATTRIBUTE_FLOATS && attribute.count == 0) return true;
  // Opsets before 29 lack these.
  if (std::string_view(attribute.name) == "dilation") return call.integer("dilation") == 1;
  if (std::string_view(attribute.name) == "v_num_heads") return call.integer("v_num_heads") == 0;
  // Opsets before 24 lack it.
  if (std::string_view(attribute.name) == "round_mode") return call.text("round_mode") == "up";
  return std::string_view(attribute.name) == "pads" && call.has("auto_pad") &&
         call.text("auto_pad") != "NOTSET";
}

void add_operands(Proto& node, int field, std::span<const int32_t> ids) {
  while (!ids.empty() && ids.back() < 0) ids = ids.first(ids.size() - 1);
  for (const int32_t id : ids) node.bytes(field, id < 0 ? "" : tensor_name(id));
}

// Here the ops that move data take every small type. In ONNX they lack a few.
bool moves_type_that_onnx_does_not(const sdk::CallView& call) {
  if (call.op() == "Cast" || call.op().ends_with("uantizeLinear")) return false;
  const sdk::TensorView moved = call.op() == "ConstantOfShape" ? call.output(0) : call.input(0);
  if (!moved) return false;
  const oc_dtype dtype = moved.dtype();
  return dtype == OC_FLOAT6_E2M3FN || dtype == OC_FLOAT6_E3M2FN ||
         (call.op() == "TensorScatter" && (dtype == OC_INT2 || dtype == OC_UINT2));
}

// The catalogue has a few ops, and a few forms of ONNX's own, that ONNX lacks.
void decline_unless_in_onnx(const sdk::CallView& call) {
  static const std::set<std::string_view> ours{"ConvertLayout", "MatrixBandPart", "Relu6",
                                               "SequenceConv", "TopKTopP"};
  const bool has_other_owner = call.op().starts_with("vendor.") || call.op().starts_with("ggml.") ||
                               call.op().starts_with("torch.");
  if (ours.contains(call.op()) || has_other_owner)
    throw sdk::Unsupported("ONNX has no op " + std::string(call.op()));
  if (call.revision() > 2) throw sdk::Unsupported("unknown revision of " + std::string(call.op()));
  if (call.op() == "ReverseSequence" &&
      std::set{call.integer("batch_axis"), call.integer("time_axis")} != std::set<int64_t>{0, 1})
    throw sdk::Unsupported("ONNX's ReverseSequence takes only the axes 0 and 1");
  if (call.op().ends_with("uantizeLinear") && call.input(1) &&
      call.input(1).dtype() == OC_FLOAT8_E4M3FN)
    throw sdk::Unsupported("ONNX has no scales of float8_e4m3fn");
  if (moves_type_that_onnx_does_not(call))
    throw sdk::Unsupported("ONNX's " + std::string(call.op()) + " lacks this dtype");
  if (call.op() == "OneHot" && call.input(0).rank() == 0)
    throw sdk::Unsupported("ONNX's OneHot takes no scalar index");
}

// The id of an empty float32 initialiser, which no tensor of a graph has.
constexpr int32_t empty_id = std::numeric_limits<int32_t>::max();

Proto empty_tensor_proto() {
  constexpr int64_t length = 0;
  return tensor_proto({.dtype = OC_FLOAT32, .rank = 1, .shape = &length}, tensor_name(empty_id));
}

std::vector<int32_t> input_ids(const oc_graph_node& node, const OlderForm& form) {
  if (!form.list_name.empty()) return {node.input_ids[0]};
  std::vector ids(node.input_ids, node.input_ids + node.call->input_count);
  ids.resize(std::max(ids.size(), form.required_inputs), -1);
  for (int32_t& id : std::span(ids).first(form.required_inputs)) id = id < 0 ? empty_id : id;
  return ids;
}

void add_older_attributes(Proto& node, const OlderForm& form) {
  if (!form.list.empty()) {
    Proto list = Proto().bytes(field::name, form.list_name).integer(field::kind, ints_kind);
    for (const int64_t value : form.list) list.integer(field::ints, value);
    node.message(field::attribute, list);
  }
  if (form.mode) {
    Proto mode = Proto().bytes(field::name, "mode").integer(field::kind, text_kind);
    node.message(field::attribute, mode.bytes(field::s, *form.mode));
  }
}

Proto runtime_domain_field() { return Proto().bytes(field::domain, runtime_domain); }

Proto named_node(std::string_view op) {
  if (!op.starts_with(std::string(runtime_domain) + ".")) return Proto().bytes(field::op_type, op);
  return runtime_domain_field().bytes(field::op_type, op.substr(runtime_domain.size() + 1));
}

Proto node_proto(const oc_graph_node& node, const OlderForm& form) {
  const sdk::CallView call(*node.call);
  Proto proto = named_node(call.op());
  add_operands(proto, field::node_input, input_ids(node, form));
  add_older_attributes(proto, form);
  if (call.op() == "BatchNormalization" && call.integer("training_mode") != 0) {
    // ONNX wants the running statistics named, even if nothing reads them.
    for (uint32_t i = 0; i < 3; ++i) {
      const std::string unread = tensor_name(node.output_ids[0]) + "_" + std::to_string(i);
      proto.bytes(field::node_output, call.output(i) ? tensor_name(node.output_ids[i]) : unread);
    }
  } else {
    add_operands(proto, field::node_output, {node.output_ids, node.call->output_count});
  }
  for (const oc_attribute* attribute :
       std::span(node.call->attributes, node.call->attribute_count)) {
    if (std::ranges::count(form.attributes_left_out, attribute->name) > 0) continue;
    if (!is_left_out(call, *attribute))
      proto.message(field::attribute, attribute_proto(call, *attribute));
  }
  return proto;
}

std::vector<uint32_t> inputs_with_values(const oc_call& call) {
  std::vector<uint32_t> positions;
  bool is_all_constant = true;
  for (uint32_t i = 0; i < call.input_count; ++i) {
    if (call.inputs[i] == nullptr) continue;
    if (call.inputs[i]->values != nullptr) positions.push_back(i);
    is_all_constant = is_all_constant && call.inputs[i]->values != nullptr;
  }
  // ONNX Runtime would fold a graph of constants on its CPU, whatever the provider.
  return is_all_constant ? std::vector<uint32_t>{} : positions;
}

}  // namespace

int onnx_type_of(oc_dtype dtype) {
  // From OC_FLOAT32 to OC_UINT2.
  constexpr std::array codes{1,  10, 16, 11, 3,  5,  6,  7,  2,  4,  12, 13, 9,
                             17, 18, 19, 20, 24, 27, 28, 23, 22, 21, 26, 25};
  if (dtype < OC_FLOAT32 || dtype > OC_UINT2) sdk::decline_code("dtype", dtype);
  return codes.at(dtype - OC_FLOAT32);
}

std::string tensor_name(int32_t id) { return "t" + std::to_string(id); }

std::string Model::bytes(int in_opset) const {
  // The graph comes before the opsets: OpenVINO takes a file for another format if a field repeats
  // among its first three.
  Proto proto =
      Proto()
          .integer(field::ir_version, std::max(ir_version_of(in_opset), needed_ir_version))
          .bytes(field::graph, graph)
          .message(field::opset_import, Proto().integer(field::opset_version, in_opset));
  // Only where a node names it, since a stack may refuse a domain that it does not know.
  if (graph.find(runtime_domain_field().text()) != std::string::npos) {
    proto.message(
        field::opset_import,
        Proto().bytes(field::opset_domain, runtime_domain).integer(field::opset_version, 1));
  }
  return proto.text();
}

void Model::add_initialiser(uint32_t position, const oc_tensor& tensor) {
  graph += Proto().message(field::initializer, tensor_proto(tensor, tensor_name(position))).text();
}

Model model_of(const oc_graph& graph, const Style& style) {
  Model model;
  Proto proto = Proto().bytes(field::graph_name, "case");
  const std::span nodes(graph.nodes, graph.node_count);
  for (const oc_graph_node* node : nodes) {
    const sdk::CallView call(*node->call);
    decline_unless_in_onnx(call);
    model.needed_opset = std::max(model.needed_opset, first_opset(call));
    model.needed_ir_version = std::max(model.needed_ir_version, needed_ir_version(*node->call));
  }
  model.opset = std::max(style.opset, model.needed_opset);
  std::set<int32_t> read_ids;
  for (const oc_graph_node* node : nodes) {
    const OlderForm form = form_in(model.opset, sdk::CallView(*node->call));
    proto.message(field::node, node_proto(*node, form));
    for (const int32_t id : input_ids(*node, form)) read_ids.insert(id);
  }
  if (read_ids.contains(empty_id)) proto.message(field::initializer, empty_tensor_proto());
  const std::span inputs(graph.call->inputs, graph.call->input_count);
  const auto initialisers = style.initialisers.value_or(inputs_with_values(*graph.call));
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    if (!read_ids.contains(static_cast<int32_t>(i))) continue;
    if (std::ranges::count(initialisers, i) > 0) {
      model.initialisers.push_back(i);
      continue;
    }
    proto.message(field::graph_input, value_proto(*inputs[i], tensor_name(i), true));
    model.fed_inputs.push_back(i);
  }
  for (uint32_t i = 0; i < graph.call->output_count; ++i) {
    const oc_tensor* output = graph.call->outputs[i];
    if (output == nullptr) continue;
    const std::string name = tensor_name(inputs.size() + i);
    proto.message(field::graph_output, style.types_outputs ? value_proto(*output, name, false)
                                                           : Proto().bytes(field::name, name));
    model.outputs.push_back(i);
  }
  model.graph = proto.text();
  if (!style.initialisers) {
    for (const uint32_t i : model.initialisers) model.add_initialiser(i, *inputs[i]);
  }
  return model;
}

Model model_of(const oc_call& call, const Style& style) {
  std::vector<int32_t> ids;
  for (const auto& operands :
       {std::span(call.inputs, call.input_count), std::span(call.outputs, call.output_count)}) {
    for (const oc_tensor* operand : operands)
      ids.push_back(operand != nullptr ? static_cast<int32_t>(ids.size()) : -1);
  }
  const oc_graph_node node{sizeof node, 0, &call, ids.data(), ids.data() + call.input_count};
  const oc_graph_node* const nodes = &node;
  return model_of(oc_graph{sizeof(oc_graph), 1, &nodes, &call}, style);
}

}  // namespace opconform::onnx_model
