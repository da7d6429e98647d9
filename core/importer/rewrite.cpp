#include "core/importer/rewrite.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/stored_tensor.hpp"
#include "core/model/replay.hpp"
#include "core/ops/registry.hpp"

namespace opconform::importer {
namespace {

// A node on its way to the catalogue's form.
struct Draft {
  [[noreturn]] void refuse(const std::string& cause) const {
    throw NotImportable(fmt::format("{} of opset {}: {}", node.op, opset, cause));
  }

  const GraphValue& input(size_t i) const {
    if (i >= step.inputs.size() || !step.inputs[i]) refuse(fmt::format("input {} is missing", i));
    return *step.inputs[i];
  }

  const Shape& shape(size_t i) const { return input(i).type.shape; }

  // Removes an attribute, and gives its value.
  template <typename T>
  T take(const std::string& name, T otherwise) {
    auto entry = step.attributes.extract(name);
    if (!entry) return otherwise;
    if (!std::holds_alternative<T>(entry.mapped())) refuse(name + " is of the wrong kind");
    return std::get<T>(entry.mapped());
  }

  int64_t take_integer(const std::string& name, int64_t otherwise) { return take(name, otherwise); }
  std::string take_text(const std::string& name, const char* otherwise) {
    return take<std::string>(name, otherwise);
  }

  void set(const std::string& name, AttributeValue value) {
    step.attributes.insert_or_assign(name, std::move(value));
  }

  void rename(const std::string& from, const std::string& to) {
    if (auto entry = step.attributes.extract(from)) set(to, std::move(entry.mapped()));
  }

  bool lists_output(size_t i) const {
    return i < step.listed_outputs.size() && step.listed_outputs[i];
  }

  // One more step, before or after the node's own. A stored constant is simply replaced.
  GraphValues apply_helper(const Step& extra) const {
    const auto is_stored = [](const ValuePtr& value) {
      return value->origin == Origin::weights && !value->id;
    };
    if (!std::ranges::all_of(extra.inputs, is_stored)) return apply(extra);
    return {known_value(model::rounded_outputs(known_call(extra)).at(0))};
  }

  StepBuilder helpers() const {
    return {[this](const Step& extra) { return apply_helper(extra); }};
  }

  ValuePtr reshaped(const ValuePtr& value, const Shape& to) const {
    return helpers().reshaped(value, to);
  }

  const OnnxNode& node;
  int64_t opset = 0;
  const ApplyStep& apply;
  Step step;
  // What the first output must be reshaped to, if anything.
  std::optional<Shape> result_shape;
};

// ---- Older forms

// Lines the second operand's first axis up with `axis` of the first operand.
void align_second_operand(Draft& draft, int64_t axis) {
  const int64_t rank = std::ssize(draft.shape(0));
  Shape shape = draft.shape(1);
  if (element_count(shape) == 1 && std::ssize(shape) <= rank) return;
  if (!is_axis(axis, rank) || from_end(axis, rank) + std::ssize(shape) > rank) {
    draft.refuse(fmt::format("{} does not fit into {} at axis {}", to_string(shape),
                             to_string(draft.shape(0)), axis));
  }
  shape.resize(rank - from_end(axis, rank), 1);
  draft.step.inputs[1] = draft.reshaped(draft.step.inputs[1], shape);
}

void explicit_broadcast(Draft& draft) {
  const bool broadcasts = draft.take_integer("broadcast", 0) != 0;
  const bool has_axis = draft.step.attributes.contains("axis");
  const int64_t axis = draft.take_integer("axis", 0);
  if (broadcasts && has_axis) align_second_operand(draft, axis);
}

void slope_per_channel(Draft& draft) {
  if (draft.shape(1).size() == 1 && draft.shape(0).size() > 2) align_second_operand(draft, 1);
}

// All the axes from `axis` on counted as one.
void coerced_softmax(Draft& draft) {
  const Shape shape = draft.shape(0);
  const int64_t rank = std::ssize(shape);
  const int64_t axis = draft.take_integer("axis", 1);
  draft.set("axis", axis);
  if (!is_axis(axis, rank) || element_count(slice(shape, from_end(axis, rank) + 1, rank)) == 1) {
    return;
  }
  const AxisSplit split(shape, from_end(axis, rank));
  draft.step.inputs[0] =
      draft.reshaped(draft.step.inputs[0], {split.outer, split.length * split.inner});
  draft.set("axis", int64_t{1});
  draft.result_shape = shape;
}

// Asking for the running statistics was what chose training.
void batch_norm_mode(Draft& draft) {
  draft.step.attributes.erase("is_test");
  if (draft.take_integer("spatial", 1) == 0 && draft.shape(0).size() > 2) {
    draft.refuse("statistics for each position (spatial = 0) have no later form");
  }
  if (draft.lists_output(3) || draft.lists_output(4)) {
    draft.refuse("the outputs saved_mean and saved_var have no later form");
  }
  if (draft.lists_output(1) || draft.lists_output(2)) draft.set("training_mode", int64_t{1});
}

void scale_per_group(Draft& draft) {
  const int64_t groups = draft.take_integer("num_groups", 0);
  draft.set("num_groups", groups);
  const Shape& shape = draft.shape(0);
  if (shape.size() < 2 || groups <= 0 || shape[1] % groups != 0 || shape[1] == groups) return;
  Integers group_of(shape[1]);
  for (int64_t c = 0; c < shape[1]; ++c) group_of[c] = c / (shape[1] / groups);
  for (const size_t i : {1, 2}) {
    if (draft.shape(i) != Shape{groups}) draft.refuse("scale and bias need one value per group");
    draft.step.inputs[i] =
        draft.helpers().op("Gather", {draft.step.inputs[i], integer_constant(group_of)});
  }
}

// "bilinear" became "linear", and "bicubic" "cubic".
void drop_bi_prefix(Draft& draft) {
  if (!draft.step.attributes.contains("mode")) return;
  const std::string mode = draft.take_text("mode", "");
  draft.set("mode", mode.starts_with("bi") ? mode.substr(2) : mode);
}

void first_upsample(Draft& draft) {
  draft.set("scales", std::vector{1.0F, 1.0F, draft.take("height_scale", 1.0F),
                                  draft.take("width_scale", 1.0F)});
}

// The nearest element was the one below when growing, and the one above when shrinking.
void asymmetric_resize(Draft& draft) {
  drop_bi_prefix(draft);
  draft.set("coordinate_transformation_mode", std::string("asymmetric"));
  bool grows = false;
  bool shrinks = false;
  if (draft.step.inputs.size() == 2 && draft.input(1).is_known()) {
    const TensorPtr scales = draft.input(1).load();
    grows = std::ranges::any_of(scales->reals(), [](double scale) { return scale > 1; });
    shrinks = std::ranges::any_of(scales->reals(), [](double scale) { return scale < 1; });
  }
  if (draft.step.inputs.size() == 2)
    draft.step.inputs.insert(draft.step.inputs.begin() + 1, nullptr);
  const std::string mode = draft.take_text("mode", "nearest");
  draft.set("mode", mode);
  if (mode != "nearest") return;
  if (grows && shrinks) draft.refuse("no nearest_mode both grows and shrinks axes in its way");
  draft.set("nearest_mode", std::string(shrinks ? "ceil" : "floor"));
}

// Its coordinate is half_pixel's plus one half, which a change of rounding makes up for.
void half_pixel_for_nearest(Draft& draft) {
  const std::string key = "coordinate_transformation_mode";
  const auto found = draft.step.attributes.find(key);
  if (found == draft.step.attributes.end() ||
      found->second != AttributeValue(std::string("tf_half_pixel_for_nn"))) {
    return;
  }
  const std::string rounding = draft.take_text("nearest_mode", "round_prefer_floor");
  if (draft.take_text("mode", "nearest") != "nearest" ||
      (rounding != "floor" && rounding != "round_prefer_floor")) {
    draft.refuse("tf_half_pixel_for_nn has a later form only for nearest, rounding down");
  }
  draft.set(key, std::string("half_pixel"));
  draft.set("nearest_mode", std::string(rounding == "floor" ? "round_prefer_ceil" : "ceil"));
}

void count_split_outputs(Draft& draft) {
  const GraphValues& inputs = draft.step.inputs;
  if (draft.step.attributes.contains("split") || (inputs.size() > 1 && inputs[1])) return;
  draft.set("num_outputs", std::ssize(draft.node.outputs));
}

void pad_attributes(Draft& draft) {
  draft.rename("paddings", "pads");
  draft.rename("value", "constant_value");
}

void first_selu(Draft& draft) {
  draft.set("alpha", draft.take("alpha", 1.6732F));
  draft.set("gamma", draft.take("gamma", 1.0507F));
}

void unshifted_rois(Draft& draft) {
  draft.set("coordinate_transformation_mode", std::string("output_half_pixel"));
}

void concat_channels(Draft& draft) { draft.set("axis", draft.take_integer("axis", 1)); }

void first_signal_axis(Draft& draft) { draft.set("axis", draft.take_integer("axis", 1)); }

void exact_hamming_coefficients(Draft& draft) {
  draft.set("alpha", 25.0F / 46);
  draft.set("beta", 21.0F / 46);
}

void drop_broadcast(Draft& draft) { draft.step.attributes.erase("broadcast"); }

// ---- Ops and attributes that the catalogue does without

void cast_like(Draft& draft) {
  const DType to = draft.input(1).type.dtype;
  draft.step.inputs.resize(1);
  draft.set("to", to);
  // Both sides may follow the run's precision, which a Cast's target cannot.
  if (to == DType::float32 && draft.input(0).type.dtype == to) {
    draft.step.op = find_op("Identity");
    draft.step.attributes.clear();
  }
}

// It could not train, and at first its mask had the type of the data.
void inference_dropout(Draft& draft) {
  draft.step.attributes.clear();
  if (draft.opset < 10) draft.step.listed_outputs.resize(1);
}

void drop_output_sequence(Draft& draft) { draft.step.attributes.erase("output_sequence"); }

constexpr int64_t every_opset = std::numeric_limits<int64_t>::max();

struct Upgrade {
  std::vector<std::string_view> ops;
  int64_t before_opset;
  void (*rewrite)(Draft&);
};

// Applied in order. An attribute that became an input of the same name needs no row.
const std::vector<Upgrade> upgrades{
    {{"Add", "Sub", "Mul", "Div", "Pow", "Equal", "Less", "Greater", "And", "Or", "Xor"},
     7,
     explicit_broadcast},
    {{"BatchNormalization"}, 14, batch_norm_mode},
    {{"CastLike"}, every_opset, cast_like},
    {{"Concat"}, 4, concat_channels},
    {{"DFT"}, 20, first_signal_axis},
    {{"Dropout"}, 12, inference_dropout},
    {{"Gemm"}, 7, drop_broadcast},
    {{"GridSample"}, 20, drop_bi_prefix},
    {{"GroupNormalization"}, 21, scale_per_group},
    {{"HammingWindow"}, 29, exact_hamming_coefficients},
    {{"LSTM", "GRU", "RNN"}, 7, drop_output_sequence},
    {{"Pad"}, 11, pad_attributes},
    {{"PRelu"}, 7, slope_per_channel},
    {{"Resize"}, 11, asymmetric_resize},
    {{"Resize"}, 18, half_pixel_for_nearest},
    {{"RoiAlign"}, 16, unshifted_rois},
    {{"Selu"}, 6, first_selu},
    {{"Softmax", "LogSoftmax", "Hardmax"}, 13, coerced_softmax},
    {{"Split"}, 18, count_split_outputs},
    {{"Upsample"}, 7, first_upsample},
    {{"Upsample"}, every_opset, asymmetric_resize},
};

const std::map<std::string_view, std::string_view> successors{{"CastLike", "Cast"},
                                                              {"OptionalGetElement", "Identity"},
                                                              {"Scatter", "ScatterElements"},
                                                              {"Upsample", "Resize"}};

const Op& definition_of(const OnnxNode& node) {
  const auto successor = successors.find(node.op);
  const Op* op = find_op(successor == successors.end() ? node.op : successor->second);
  if (op == nullptr) throw NotImportable(fmt::format("the op {} is not in the catalogue", node.op));
  return *op;
}

// ---- What follows from the definition

ValuePtr operand_from(const Draft& draft, const std::string& name, const AttributeValue& value) {
  if (const auto* list = std::get_if<Integers>(&value)) return integer_constant(*list);
  if (const auto* number = std::get_if<int64_t>(&value)) return integer_constant({*number});
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    const std::vector<double> reals(list->begin(), list->end());
    return known_value(share({{DType::float32, {std::ssize(reals)}}, reals}));
  }
  const auto* number = std::get_if<float>(&value);
  if (number == nullptr) draft.refuse(name + " is of the wrong kind");
  Tensor scalar({draft.input(0).type.dtype, {}});
  if (scalar.is_floating()) {
    scalar.set(0, *number);
  } else {
    if (std::abs(*number) < 0x1p63F) scalar.set_integer(0, static_cast<int64_t>(*number));
    if (scalar[0] != *number) draft.refuse(name + " is not a value of the input's type");
  }
  return known_value(share(rounded(std::move(scalar))));
}

void move_attributes_to_inputs(Draft& draft) {
  const Op& op = *draft.step.op;
  GraphValues& inputs = draft.step.inputs;
  for (size_t i = 1; i < op.inputs.size(); ++i) {
    const auto found = std::ranges::find_if(draft.step.attributes, [&](const auto& entry) {
      return equal_ignoring_case(entry.first, op.inputs[i].name) && !op.find_attribute(entry.first);
    });
    if (found == draft.step.attributes.end()) continue;
    inputs.resize(std::max(inputs.size(), i + 1));
    if (inputs[i]) draft.refuse(found->first + " is both an attribute and an input");
    inputs[i] = operand_from(draft, found->first, found->second);
    draft.step.attributes.erase(found);
  }
}

// A type is given by its code, with 0 for the default, or in opset 1 by its name.
void convert_dtype_attribute(Draft& draft, const std::string& name) {
  const AttributeValue& value = draft.step.attributes.at(name);
  if (kind_of(value) == AttributeKind::integer) {
    if (const int64_t code = draft.take_integer(name, 0)) draft.set(name, dtype_of_code(code));
  } else if (kind_of(value) == AttributeKind::text) {
    try {
      draft.set(name, parse_dtype(draft.take_text(name, "")));
    } catch (const std::invalid_argument& error) {
      draft.refuse(error.what());
    }
  }
}

void convert_attributes(Draft& draft) {
  Attributes& attributes = draft.step.attributes;
  attributes.erase("consumed_inputs");  // A hint on memory, in opset 1.
  for (const AttributeSpec& spec : draft.step.op->attributes) {
    const bool is_given = attributes.contains(spec.name);
    if (is_given && spec.kind == AttributeKind::dtype) convert_dtype_attribute(draft, spec.name);
    // Only a tensor that the case spells out can follow the precision.
    if (!is_given && spec.kind == AttributeKind::tensor && spec.derive_default != nullptr) {
      draft.set(spec.name, spec.derive_default(Call{draft.step.op}));
    }
  }
}

}  // namespace

bool has_definition(const std::string& op) {
  return successors.contains(op) || find_op(op) != nullptr;
}

GraphValues apply_node(const OnnxNode& node, int64_t opset, GraphValues inputs,
                       const ApplyStep& apply) {
  Draft draft{node, opset, apply, {&definition_of(node), node.attributes, std::move(inputs)}};
  for (const std::string& name : node.outputs) draft.step.listed_outputs.push_back(!name.empty());
  for (const Upgrade& upgrade : upgrades) {
    if (opset < upgrade.before_opset && std::ranges::count(upgrade.ops, node.op) > 0) {
      upgrade.rewrite(draft);
    }
  }
  move_attributes_to_inputs(draft);
  convert_attributes(draft);
  while (!draft.step.inputs.empty() && !draft.step.inputs.back()) draft.step.inputs.pop_back();

  GraphValues outputs = apply(draft.step);
  if (draft.result_shape) outputs.at(0) = draft.reshaped(outputs.at(0), *draft.result_shape);
  return outputs;
}

}  // namespace opconform::importer
