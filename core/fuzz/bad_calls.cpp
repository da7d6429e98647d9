#include "core/fuzz/bad_calls.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "core/cases/drawn_case.hpp"
#include "core/cases/instance.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::fuzz {
namespace {

constexpr int valid_calls_per_op = 120;

struct BadSample {
  /// What was changed: "shape", "rank", "low", "high" or "length".
  std::string change;
  Sample sample;
};

TensorPtr with_shape(const Tensor& tensor, Shape shape) {
  Tensor changed({tensor.dtype(), std::move(shape)});
  for (int64_t i = 0; i < changed.size(); ++i) changed.copy(i, tensor, i % tensor.size());
  return share(std::move(changed));
}

bool names_axis(std::string_view name) {
  return name.ends_with("axis") || name == "axes" || name == "perm";
}

// Axes go just past their range, where a check that is off by one shows.
std::vector<std::pair<const char*, int64_t>> bad_numbers(std::string_view name, int64_t number,
                                                         int64_t rank) {
  if (names_axis(name))
    return {{"high", rank}, {"high", rank + 3}, {"low", -rank - 1}, {"low", -rank - 4}};
  return {{"low", 0}, {"low", -2}, {"high", number + 1}, {"high", number + 40}};
}

class Changes {
 public:
  Changes(const Op& op, const Sample& valid) : op_(op), valid_(valid) {
    for (size_t i = 0; i < valid.inputs.size(); ++i) {
      if (valid.inputs[i]) change_input(i);
    }
    for (const auto& [name, value] : valid.attributes) change_attribute(name, value);
  }

  std::vector<BadSample> take() && { return std::move(all_); }

 private:
  Sample& add(const char* change) { return all_.emplace_back(BadSample{change, valid_}).sample; }
  int64_t rank() const {
    return !valid_.inputs.empty() && valid_.inputs[0] ? valid_.inputs[0]->rank() : 0;
  }

  // A higher rank is left alone, since a backend may rightly take more than the catalogue does.
  void change_input(size_t i) {
    const Tensor& tensor = *valid_.inputs[i];
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
      Shape shape = tensor.shape();
      ++shape[axis];
      add("shape").inputs[i] = with_shape(tensor, shape);
    }
    if (tensor.rank() > 0)
      add("rank").inputs[i] = with_shape(tensor, slice(tensor.shape(), 1, tensor.rank()));
    const Input& declared = *op_.input_at(i);
    if (!declared.is_geometry || tensor.is_floating()) return;
    for (const auto& [change, number] : bad_numbers(declared.name, tensor.integer(0), rank())) {
      Tensor changed = tensor;
      changed.set_integer(0, number);
      add(change).inputs[i] = share(std::move(changed));
    }
  }

  void change_attribute(const std::string& name, const AttributeValue& value) {
    const AttributeSpec& spec = *op_.find_attribute(name);
    if (!spec.choices.empty()) add("choice").attributes[name] = std::string("unheard-of");
    // Many backends read any other number as true.
    if (const auto* own = std::get_if<int64_t>(&value); own != nullptr && !spec.is_flag) {
      for (const auto& [change, number] : bad_numbers(name, *own, rank()))
        add(change).attributes[name] = number;
    }
    const auto* list = std::get_if<Shape>(&value);
    if (list == nullptr || list->empty()) return;
    add("length").attributes[name] = concatenate(*list, {list->back()});
    for (const auto& [change, number] : bad_numbers(name, list->front(), rank()))
      std::get<Shape>(add(change).attributes[name]).front() = number;
  }

  const Op& op_;
  const Sample& valid_;
  std::vector<BadSample> all_;
};

// Empty tensors and later revisions give a backend other reasons to decline.
bool is_plain_sample(const Op& op, const Sample& sample) {
  const auto is_plain = [](const TensorPtr& x) {
    return !x || (x->size() > 0 && x->size() <= 600 && x->type().layout == Layout::nchw);
  };
  return std::ranges::all_of(sample.inputs, is_plain) &&
         check_call(op, sample.attributes, sample.inputs, sample.listed_outputs).revision == 1;
}

// Floating data is what most backends take, so it counts as smaller.
int64_t cost_of(const Sample& sample) {
  int64_t cost = 0;
  for (const TensorPtr& x : sample.inputs)
    cost += x ? std::max<int64_t>(x->size(), 6) + (x->dtype() == DType::float64 ? 0 : 1000) : 0;
  return cost;
}

struct Breach {
  /// "C2", or the name of an attribute with choices.
  std::string rule;
  std::string message;
};

// The catalogue refuses these, but the op's own specification gives them a meaning or leaves them
// open. An honest backend may answer them.
bool may_be_answered(const Op& op, const std::string& change, std::string_view message) {
  const auto says = [&](std::string_view words) {
    return message.find(words) != std::string::npos;
  };
  const bool repeats_axis = (says("are distinct") || says("different axes")) &&
                            (change == "shape" || change == "length") && op.name != "Unsqueeze";
  const bool has_no_plane = says("has rank 3 or more") &&
                            (op.name.starts_with("Global") || op.name == "InstanceNormalization");
  const bool has_scalar_mask = says("attn_mask broadcasts") && change == "rank";
  return repeats_axis || has_no_plane || has_scalar_mask || says("the dilated kernel fits") ||
         says("the range has at most") || says("context_stride is 1");
}

std::optional<Breach> breach_in(const Op& op, const BadSample& bad) {
  try {
    check_call(op, bad.sample.attributes, bad.sample.inputs, bad.sample.listed_outputs);
  } catch (const InvalidCall& error) {
    const std::string message = error.what();
    const std::string start = op.name + " constraint ";
    if (bad.change == "choice") return Breach{error.subject, message};
    if (message.starts_with(start) && !may_be_answered(op, bad.change, message))
      return Breach{message.substr(start.size(), message.find(' ', start.size()) - start.size()),
                    message};
  }
  return std::nullopt;
}

bool breaks_rule_at(const Case& spec, const std::string& message) try {
  const Instance instance(spec, Precision::fp32, 0);
  const Node& node = instance.nodes().front();
  check_call(*node.definition, node.attributes, instance.inputs(), node.listed_outputs);
  return false;
} catch (const InvalidCall& error) {
  return error.what() == message;
}

// Floating data is left to be drawn, where its values have no part in the rule. Indices that have
// a part in it are constant, since a kernel on a device cannot report what it finds in its data.
Case bad_case(const Op& op, const Sample& sample, const std::string& name,
              const std::string& message) {
  Case spec = sample_case(op, sample, "refuse/" + op.name + "/" + name);
  spec.must_be_refused = true;
  spec.precisions = {Precision::fp32};
  spec.tags = {"refuse"};
  spec.note = message;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i] || op.input_at(i)->is_geometry) continue;
    const bool is_floating = sample.inputs[i]->is_floating();
    const Values drawn =
        is_floating ? Values{source::Uniform{0.5, 1}} : Values{source::Integers{0, 0}};
    const Values listed = std::exchange(spec.inputs[i]->values, drawn);
    const bool has_part = !breaks_rule_at(spec, message);
    if (has_part || !is_floating) spec.inputs[i]->values = listed;
    if (has_part && !is_floating) spec.inputs[i]->constant = true;
  }
  return spec;
}

}  // namespace

std::vector<Case> bad_calls_of(const Op& op) {
  RandomStream random(0, op.name);
  std::map<std::string, std::pair<Sample, std::string>> smallest;
  for (int draw = 0; draw < valid_calls_per_op; ++draw) {
    const Sample valid = draw_sample(op, random);
    if (!is_plain_sample(op, valid)) continue;
    for (BadSample& bad : Changes(op, valid).take()) {
      std::optional<Breach> breach = breach_in(op, bad);
      if (!breach) continue;
      const auto [known, is_new] = smallest.try_emplace(breach->rule + "/" + bad.change);
      if (is_new || cost_of(bad.sample) < cost_of(known->second.first))
        known->second = {std::move(bad.sample), std::move(breach->message)};
    }
  }
  std::vector<Case> cases;
  cases.reserve(smallest.size());
  for (const auto& [name, found] : smallest)
    cases.push_back(bad_case(op, found.first, name, found.second));
  return cases;
}

}  // namespace opconform::fuzz
