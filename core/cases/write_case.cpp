#include "core/cases/write_case.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

using json::quote;
using Texts = std::vector<std::string>;

std::string list(const Texts& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }
std::string object(const Texts& members) { return fmt::format("{{{}}}", fmt::join(members, ", ")); }
std::string member(std::string_view key, const std::string& value) {
  return quote(key) + ": " + value;
}

std::string lines(const Texts& items) {
  return items.empty() ? "[]" : fmt::format("[\n    {}\n   ]", fmt::join(items, ",\n    "));
}

std::string real_text(double value) {
  if (!std::isfinite(value)) return quote(number_text(value));
  return value == 0 && std::signbit(value) ? "-0.0" : number_text(value);
}

// With a point, which is what makes it a float in a vendor's attributes.
std::string float_text(float value) {
  if (!std::isfinite(value)) return real_text(value);
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string element_text(const Tensor& tensor, int64_t i) {
  return tensor.is_floating() ? real_text(tensor[i]) : tensor.element_text(i);
}

std::string elements_text(const Tensor& tensor, int64_t first = 0) {
  Texts items;
  for (int64_t i = first; i < tensor.size(); ++i) items.push_back(element_text(tensor, i));
  return list(items);
}

// From the third decimal place on, the last one that was typed says how far the numbers may be from
// the reference's. So it must survive being written again.
constexpr int telling_decimals = 3;

Texts typed_texts(const source::Listed& listed) {
  const Tensor& tensor = *listed.values;
  Texts items;
  for (int64_t i = 0; i < tensor.size(); ++i) items.push_back(element_text(tensor, i));
  const auto is_plain = [](const std::string& text) {
    return text.find_first_not_of("-.0123456789") == std::string::npos;
  };
  const auto decimals = [](const std::string& text) {
    return static_cast<int>(text.size() - std::min(text.find('.'), text.size() - 1) - 1);
  };
  const auto tells = [&](const auto& text) { return decimals(text) >= telling_decimals; };
  const auto padded = std::ranges::find_if(items, is_plain);
  if (listed.decimals >= telling_decimals && padded != items.end() &&
      std::ranges::none_of(items, tells)) {
    if (decimals(*padded) == 0) *padded += ".0";
    padded->append(listed.decimals - decimals(*padded), '0');
  }
  return items;
}

// Gives a source as the member of a tensor, or "" if it is automatic.
struct SourceText {
  const NpySaver& save;

  static std::string random(std::string_view kind, const std::string& numbers) {
    return member("random", object({member(kind, numbers)}));
  }
  std::string operator()(const source::Automatic& /*nothing*/) const { return ""; }
  std::string operator()(const source::Listed& listed) const {
    const bool may_save = save && listed.decimals < telling_decimals;
    const std::optional<std::string> path = may_save ? save(*listed.values) : std::nullopt;
    return path ? member("file", quote(*path)) : member("data", list(typed_texts(listed)));
  }
  std::string operator()(const source::Fill& fill) const {
    return member("fill", typed_texts(fill.value).front());
  }
  std::string operator()(const source::Ramp& ramp) const {
    return member("ramp", object({member("start", element_text(*ramp.start_and_steps, 0)),
                                  member("steps", elements_text(*ramp.start_and_steps, 1))}));
  }
  std::string operator()(const source::Uniform& range) const {
    return random("uniform", list({real_text(range.low), real_text(range.high)}));
  }
  std::string operator()(const source::Normal& normal) const {
    return random("normal", list({real_text(normal.mean), real_text(normal.deviation)}));
  }
  std::string operator()(const source::Integers& range) const {
    return random("integers", to_string(Shape{range.low, range.high}));
  }
  std::string operator()(const source::Choice& choice) const {
    return random("choice", elements_text(*choice.values));
  }
  std::string operator()(const source::Sparse& sparse) const {
    return random("sparse", object({member("count", std::to_string(sparse.count)),
                                    member("axes", to_string(sparse.axes))}));
  }
  std::string operator()(const source::Blocks& blocks) const {
    return member("blocks", quote(blocks.format->name));
  }
  std::string operator()(const source::Sweep& sweep) const {
    Texts marks;
    for (const double mark : sweep.marks) marks.push_back(real_text(mark));
    return member("sweep", marks.empty() ? "true" : list(marks));
  }
};

std::string patch_text(const Patch& patch) {
  Texts entries;
  for (const Region::Entry& entry : patch.region.entries) {
    const std::string* slice = std::get_if<std::string>(&entry);
    entries.push_back(slice != nullptr ? quote(*slice) : std::to_string(std::get<int64_t>(entry)));
  }
  return object({member("at", patch.region.is_flat ? entries.front() : list(entries)),
                 member("to", element_text(*patch.value, 0))});
}

Texts value_members(const Values& values, const NpySaver& save) {
  Texts members;
  if (!values.is_automatic()) members.push_back(std::visit(SourceText{save}, values.source));
  Texts patches;
  for (const Patch& patch : values.patches) patches.push_back(patch_text(patch));
  if (!patches.empty()) members.push_back(member("set", list(patches)));
  return members;
}

// That of blocks counts weights, and not bytes.
Shape written_shape(Shape shape, const Values& values) {
  if (const auto* blocks = std::get_if<source::Blocks>(&values.source))
    shape.back() = shape.back() / blocks->format->bytes * blocks->format->elements;
  return shape;
}

std::string tensor_text(const TensorSpec& tensor, const NpySaver& save) {
  Texts members;
  if (!tensor.name.empty()) members.push_back(member("name", quote(tensor.name)));
  if (tensor.dtype) members.push_back(member("dtype", quote(name_of(*tensor.dtype))));
  if (tensor.shape && !tensor.values.is_sweep())
    members.push_back(member("shape", to_string(written_shape(*tensor.shape, tensor.values))));
  if (tensor.layout) members.push_back(member("layout", quote(name_of(*tensor.layout))));
  if (tensor.lod) members.push_back(member("lod", to_string(*tensor.lod)));
  if (tensor.view) {
    members.push_back(
        member("view", object({member("strides", to_string(tensor.view->strides)),
                               member("offset", std::to_string(tensor.view->offset))})));
  }
  if (tensor.constant) members.push_back(member("constant", "true"));
  for (std::string& text : value_members(tensor.values, save)) members.push_back(std::move(text));
  if (tensor.gradient) {
    const Texts source = value_members(*tensor.gradient, save);
    members.push_back(member("grad", source.empty() ? "true" : object(source)));
  }
  return object(members);
}

Texts op_members(const NodeSpec& spec, const NpySaver& save) {
  Texts attributes;
  for (const auto& [name, value] : spec.node.attributes) {
    attributes.push_back(member(name, attribute_text(value)));
  }
  for (const auto& [name, tensor] : spec.tensor_attributes) {
    attributes.push_back(member(name, tensor_text(tensor, save)));
  }
  Texts members{member("op", quote(spec.node.op))};
  if (!attributes.empty()) members.push_back(member("attrs", object(attributes)));
  return members;
}

std::string graph_node_text(const Case& spec, const NodeSpec& node, const NpySaver& save) {
  Texts inputs;
  for (const std::optional<Wire>& wire : node.node.inputs) {
    if (!wire) {
      inputs.emplace_back("null");
      continue;
    }
    inputs.push_back(quote(wire->node ? spec.nodes[*wire->node].output_names[wire->position]
                                      : spec.inputs[wire->position]->name));
  }
  Texts outputs;
  for (const std::string& name : node.output_names)
    outputs.push_back(name.empty() ? "null" : quote(name));
  Texts members = op_members(node, save);
  members.push_back(member("inputs", list(inputs)));
  members.push_back(member("outputs", list(outputs)));
  return object(members);
}

std::string tolerance_text(const Tolerance& tolerance) {
  if (tolerance.kind != Tolerance::Kind::rule)
    return quote(tolerance.is_derived() ? "auto" : "exact");
  Texts terms{member("abs", real_text(tolerance.abs))};
  if (tolerance.rel != 0) terms.push_back(member("rel", real_text(tolerance.rel)));
  if (tolerance.rel_max != 0) terms.push_back(member("rel_max", real_text(tolerance.rel_max)));
  if (tolerance.ulp != 0) terms.push_back(member("ulp", real_text(tolerance.ulp)));
  return object(terms);
}

void add_settings(const Case& spec, Texts& members) {
  Texts precisions;
  for (const Precision precision : spec.precisions) precisions.push_back(quote(name_of(precision)));
  if (precisions.size() < all_precisions.size())
    members.push_back(member("precisions", list(precisions)));
  Texts tolerances;
  for (const Precision precision : all_precisions) {
    const Tolerance& tolerance = spec.tolerance(precision);
    if (!tolerance.is_derived())
      tolerances.push_back(member(name_of(precision), tolerance_text(tolerance)));
  }
  if (!tolerances.empty()) members.push_back(member("tolerance", object(tolerances)));
  if (spec.view_form) members.push_back(member("view", quote(name_of(*spec.view_form))));
  if (spec.must_be_refused) members.push_back(member("refuse", "true"));
  if (spec.strict) members.push_back(member("strict", "true"));
  if (spec.yields_to_profile) members.push_back(member("yields_to_profile", "true"));
  if (spec.sums)
    members.push_back(member("sums", quote(spec.sums == SumBound::random ? "random" : "worst")));
  Texts tags;
  for (const std::string& tag : spec.tags) tags.push_back(quote(tag));
  if (!tags.empty()) members.push_back(member("tags", list(tags)));
  if (!spec.source.empty()) members.push_back(member("source", quote(spec.source)));
  if (!spec.note.empty()) members.push_back(member("note", quote(spec.note)));
}

struct AttributeText {
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(float value) const { return float_text(value); }
  std::string operator()(const std::string& value) const { return quote(value); }
  std::string operator()(const std::vector<int64_t>& values) const { return to_string(values); }
  std::string operator()(DType value) const { return quote(name_of(value)); }
  std::string operator()(const TensorPtr& value) const {
    return tensor_text(listed_tensor(value, false), {});
  }
  std::string operator()(const std::vector<float>& values) const {
    Texts items;
    for (const float value : values) items.push_back(float_text(value));
    return list(items);
  }
};

}  // namespace

std::string case_text(const Case& spec, const NpySaver& save) {
  Texts members{member("name", quote(spec.name))};
  add_settings(spec, members);
  if (spec.is_graph) {
    Texts nodes;
    for (const NodeSpec& node : spec.nodes) nodes.push_back(graph_node_text(spec, node, save));
    members.push_back(member("nodes", lines(nodes)));
  } else {
    for (std::string& text : op_members(spec.nodes.front(), save))
      members.push_back(std::move(text));
  }
  Texts inputs;
  for (const auto& input : spec.inputs)
    inputs.push_back(input ? tensor_text(*input, save) : "null");
  members.push_back(member("inputs", lines(inputs)));
  Texts outputs;
  for (const OutputSpec& output : spec.outputs) {
    const size_t position = spec.is_graph ? outputs.size() : output.wire.position;
    outputs.resize(std::max(outputs.size(), position + 1), "null");
    outputs[position] = tensor_text(output.tensor, save);
  }
  if (!outputs.empty()) members.push_back(member("outputs", lines(outputs)));
  return fmt::format("  {{{}}}", fmt::join(members, ",\n   "));
}

std::string case_file_text(const std::vector<std::string>& case_texts) {
  return fmt::format("{{\"format\": 1, \"cases\": [\n{}\n]}}\n", fmt::join(case_texts, ",\n"));
}

std::string write_cases(const std::vector<Case>& cases, const NpySaver& save) {
  Texts texts;
  for (const Case& spec : cases) texts.push_back(case_text(spec, save));
  return case_file_text(texts);
}

std::string attribute_text(const AttributeValue& value) {
  return std::visit(AttributeText{}, value);
}

TensorSpec listed_tensor(TensorPtr tensor, bool follows_precision) {
  const TensorType& type = tensor->type();
  TensorSpec spec{.shape = type.shape};
  if (!follows_precision || !is_wide_float(type.dtype)) spec.dtype = type.dtype;
  if (type.layout != Layout::nchw) spec.layout = type.layout;
  if (!type.lod.empty()) spec.lod = type.lod;
  spec.values.source = source::Listed{std::move(tensor)};
  return spec;
}

}  // namespace opconform
