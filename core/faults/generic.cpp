#include "core/faults/generic.hpp"

#include <algorithm>
#include <cmath>

#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::faults {
namespace {

using Subjects = GenericKind::Subjects;

bool is_subject(const std::string& name, const std::string& subject) {
  return subject.empty() || name == subject;
}

// ---- Which ops can have a fault

Subjects one_if(bool condition) { return Subjects(condition ? 1 : 0); }

Subjects any_op(const Op& /*op*/, bool /*backward*/) { return one_if(true); }

auto all_but(std::vector<std::string> names) {
  return [names = std::move(names)](const Op& op, bool /*backward*/) {
    return one_if(std::ranges::count(names, op.name) == 0);
  };
}

// Their results follow from what a kernel is told when it is prepared.
const std::vector<std::string> generators{
    "Shape", "Size", "Range", "ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow"};

Subjects stale_data_subjects(const Op& op, bool backward) {
  if (op.name == "EyeLike" || op.name == "MelWeightMatrix" || op.name.starts_with("Random"))
    return {};
  return all_but(generators)(op, backward);
}

// The last axis of a global pool's output has one element, and that of a complex tensor, a grid or
// a selection of boxes a few. DequantizePacked's has whole blocks.
Subjects vector_tail_subjects(const Op& op, bool backward) {
  if (!backward && (op.name.starts_with("Global") || op.name == "STFT")) return {};
  return all_but({"Shape", "Size", "DFT", "AffineGrid", "NonMaxSuppression", "DequantizePacked"})(
      op, backward);
}

auto taking(DType dtype) {
  return [=](const Op& op, bool backward) {
    const auto takes = [&](const Input& in) { return !in.is_geometry && in.types.has(dtype); };
    return one_if((is_floating(dtype) || !backward) && std::ranges::any_of(op.inputs, takes));
  };
}

template <typename Named, typename Keep>
Subjects names_of(const std::vector<Named>& all, const Keep& keep) {
  Subjects names;
  for (const Named& each : all) {
    if (std::invoke(keep, each)) names.push_back(each.name);
  }
  return names;
}

Subjects result_names(const Op& op, bool backward) {
  return backward ? names_of(op.inputs, &Input::is_differentiable)
                  : names_of(op.outputs, [](const Output&) { return true; });
}

// Free text, such as an equation, has no plainest value for a kernel to assume.
Subjects attribute_names(const Op& op, bool /*backward*/) {
  return names_of(op.attributes, [](const AttributeSpec& spec) {
    return spec.kind != AttributeKind::text || !spec.choices.empty();
  });
}

Subjects optional_input_names(const Op& op, bool /*backward*/) {
  return names_of(op.inputs, &Input::is_optional);
}

bool names_axes(const std::string& name) { return name.ends_with("axis") || name == "axes"; }

Subjects axis_names(const Op& op, bool /*backward*/) {
  const auto is_about_axes = [](const auto& each) { return names_axes(each.name); };
  Subjects names = names_of(op.attributes, is_about_axes);
  std::ranges::copy(names_of(op.inputs, is_about_axes), std::back_inserter(names));
  return names;
}

// ---- Faults in where results go

void spoil_element(Tensor& result, int64_t i) {
  if (!result.is_floating()) return result.set_integer(i, result.integer(i) == 0 ? 1 : 0);
  result.set(i, std::abs(result[i]) < 0.5 ? 1 : 0);
}

Corruption last_element(const KernelRun& run, const std::string& subject) {
  const Op& op = *run.call.op;
  Corruption corruption{run.right};
  for (size_t i = 0; i < run.right.size(); ++i) {
    if (!run.right[i] || run.right[i]->size() == 0) continue;
    if (!is_subject(run.is_backward() ? op.input_at(i)->name : op.output_at(i)->name, subject)) {
      continue;
    }
    Tensor wrong = *run.right[i];
    spoil_element(wrong, wrong.size() - 1);
    corruption.results[i] = share(std::move(wrong));
  }
  return corruption;
}

// Such a length leaves a tail after whole vectors of 4, 8 and 16 alike.
Corruption vector_tail(const KernelRun& run, const std::string& /*subject*/) {
  return with_each_result(
      run, [](const Tensor& y) { return y.rank() > 0 && y.dim(-1) > 16 && y.dim(-1) % 4 != 0; },
      [](Tensor& y) {
        const int64_t length = y.dim(-1);
        for (int64_t i = 0; i < y.size(); ++i) {
          if (i % length >= length - length % 4) put(y, i, 0);
        }
      });
}

// Each element from `period` on takes the value of the one `period` before it.
void repeat_start(Tensor& y, int64_t period) {
  for (int64_t i = period; i < y.size(); ++i) y.copy(i, y, i - period);
}

Corruption later_batches(const KernelRun& run, const std::string& /*subject*/) {
  return with_each_result(
      run, [](const Tensor& y) { return y.rank() > 1 && y.dim(0) > 1; },
      [](Tensor& y) { repeat_start(y, y.size() / y.dim(0)); });
}

Corruption short_counter(const KernelRun& run, const std::string& /*subject*/) {
  static constexpr int64_t period = 1 << 16;
  return with_each_result(
      run, [](const Tensor& y) { return y.size() > period; },
      [](Tensor& y) {
        for (int64_t i = period; i < y.size(); ++i) put(y, i, 0);
      });
}

Corruption high_rank(const KernelRun& run, const std::string& /*subject*/) {
  const auto is_high = [](const TensorPtr& x) { return x && x->rank() > 4; };
  const bool strikes =
      std::ranges::any_of(run.call.inputs, is_high) || std::ranges::any_of(run.right, is_high);
  return strikes ? last_element(run, "") : Corruption{};
}

Corruption long_at_high_rank(const KernelRun& run, const std::string& /*subject*/) {
  const auto is_long = [](const TensorType& type) {
    return type.shape.size() > 4 && type.shape.end()[-2] * type.shape.back() > 1 << 16;
  };
  const auto is_long_input = [&](const TensorPtr& x) { return x && is_long(x->type()); };
  const bool strikes = std::ranges::any_of(run.call.inputs, is_long_input) ||
                       std::ranges::any_of(run.call.output_types, is_long);
  return strikes ? last_element(run, "") : Corruption{};
}

Corruption stale_data(const KernelRun& run, const std::string& /*subject*/) {
  return run.first_results != nullptr ? Corruption{*run.first_results} : Corruption{};
}

// ---- Faults in how inputs are read

// The kernel sees `read(tensor, i)` for the elements of those data inputs and incoming gradients
// that it `applies` to. `read` changes the element in place, and says whether it did.
template <typename Applies, typename Read>
Corruption misread_data(const KernelRun& run, const Applies& applies, const Read& read) {
  bool has_changed = false;
  const auto change = [&](TensorPtr& operand) {
    if (!operand || !applies(*operand)) return;
    Tensor seen = *operand;
    for (int64_t i = 0; i < seen.size(); ++i) has_changed = read(seen, i) || has_changed;
    operand = share(std::move(seen));
  };
  Operands inputs = run.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!run.call.op->input_at(i)->is_geometry) change(inputs[i]);
  }
  Operands incoming = run.is_backward() ? *run.incoming : Operands{};
  std::ranges::for_each(incoming, change);
  if (!has_changed) return {};
  return misread({run.call, run.is_backward() ? &incoming : nullptr, run.right},
                 run.call.attributes, inputs);
}

template <typename Map>
Corruption misread_reals(const KernelRun& run, const Map& map) {
  return misread_data(run, std::mem_fn(&Tensor::is_floating), [&](Tensor& x, int64_t i) {
    const double seen = map(x[i], x.dtype());
    if (seen == x[i] || std::isnan(seen)) return false;
    x.set(i, seen);
    return true;
  });
}

template <typename Map>
Corruption misread_integers(const KernelRun& run, const Map& map) {
  const auto is_wide = [](const Tensor& x) {
    return x.dtype() == DType::int32 || x.dtype() == DType::int64;
  };
  return misread_data(run, is_wide, [&](Tensor& x, int64_t i) {
    const int64_t given = x.integer(i);
    x.set_integer(i, map(given));
    return x.integer(i) != given;
  });
}

Corruption swallow_nan(const KernelRun& run, const std::string& /*subject*/) {
  return misread_reals(run, [](double x, DType /*dtype*/) { return std::isnan(x) ? 0 : x; });
}

Corruption clamp_infinity(const KernelRun& run, const std::string& /*subject*/) {
  return misread_reals(run, [](double x, DType dtype) {
    return std::isinf(x) ? std::copysign(format_of(dtype).max(), x) : x;
  });
}

Corruption int64_as_int32(const KernelRun& run, const std::string& /*subject*/) {
  return misread_integers(run, [](int64_t x) { return wrap_integer(DType::int32, x); });
}

Corruption integer_as_float(const KernelRun& run, const std::string& /*subject*/) {
  return misread_integers(run, [](int64_t x) {
    const double held = fp32_format.round(static_cast<double>(x));
    return held < 0x1p63 ? static_cast<int64_t>(held) : x;
  });
}

Corruption packed_batch_stride(const KernelRun& run, const std::string& /*subject*/) {
  if (!run.call.has_input(0)) return {};
  const Tensor& x = run.input(0);
  if (x.type().layout != Layout::nc4hw4 || x.size() == 0 || x.dim(1) % 4 == 0) return {};
  const MemoryOrder order(x.shape(), Layout::nc4hw4);
  Tensor memory({x.dtype(), {order.slot_count()}});
  for (int64_t i = 0; i < x.size(); ++i) memory.copy(order.slot(i), x, i);
  const int64_t batch_size = x.size() / x.dim(0);
  Tensor seen = x;
  for (int64_t i = batch_size; i < x.size(); ++i) {
    seen.copy(i, memory, i / batch_size * batch_size + order.slot(i % batch_size));
  }
  Operands inputs = run.call.inputs;
  inputs[0] = share(std::move(seen));
  return misread(run, run.call.attributes, inputs);
}

// ---- Faults in rounding

// The input that a quantised result is divided by, which is the last of the scales but for Concat.
std::optional<size_t> output_scale(const Call& call) {
  if (is_floating(call.output_types[0].dtype)) return std::nullopt;
  for (size_t i = call.op->inputs.size(); i-- > 0;) {
    const Input& input = call.op->inputs[i];
    if (input.name.ends_with("_scale") && !input.is_variadic) return i;
  }
  return std::nullopt;
}

Corruption truncate_results(const KernelRun& run, const std::string& /*subject*/) {
  if (const std::optional<size_t> scale = output_scale(run.call))
    return truncated_quantisation(run, *scale);
  return with_each_result(run, &Tensor::is_floating, [](Tensor& y) {
    const FloatFormat format = format_of(y.dtype());
    for (int64_t i = 0; i < y.size(); ++i) {
      if (std::isfinite(format.round(y[i]))) y.set(i, y[i] - std::fmod(y[i], format.ulp(y[i])));
    }
  });
}

// As tf32 and fp16 units do to float32, but with the range kept, so that only digits are lost.
Corruption low_precision(const KernelRun& run, const std::string& /*subject*/) {
  const auto narrowed = [](double x, DType dtype) {
    const double fewer_digits = tf32_format.round(x);
    return dtype == DType::float32 && std::isfinite(fewer_digits) ? fewer_digits : x;
  };
  const Corruption read = misread_reals(run, narrowed);
  const KernelRun computed{run.call, run.incoming, read ? read.results : run.right};
  const Corruption held = with_each_result(
      computed, [](const Tensor& y) { return y.dtype() == DType::float32; },
      [&](Tensor& y) {
        for (int64_t i = 0; i < y.size(); ++i) y.set(i, narrowed(y[i], y.dtype()));
      });
  return held ? held : read;
}

Subjects function_subjects(const Op& op, bool /*backward*/) {
  return one_if(op.family == "Unary" || op.family == "Activation");
}

// As log(1 + exp(x)) and exp(x) - 1 do: what is below the last bit of a float32 1 is gone.
Corruption lost_tail(const KernelRun& run, const std::string& /*subject*/) {
  // In float64 any rounding to float32 shows, which would say nothing of the tails.
  const auto is_narrow = [](const Tensor& y) {
    return y.is_floating() && y.dtype() != DType::float64;
  };
  return with_each_result(run, is_narrow, [](Tensor& y) {
    for (int64_t i = 0; i < y.size(); ++i) {
      if (std::abs(y[i]) < 1) y.set(i, fp32_format.round(1 + y[i]) - 1);
    }
  });
}

// ---- Faults in what the call says

// A required attribute has no default to fall back on, so the kernel assumes the plainest value.
void drop_attribute(const Call& call, const AttributeSpec& spec, Attributes& attributes) {
  if (!spec.is_required) {
    attributes.erase(spec.name);
  } else if (spec.kind == AttributeKind::integer) {
    attributes[spec.name] = int64_t{names_axes(spec.name) ? 0 : 1};
  } else if (spec.kind == AttributeKind::integers) {
    attributes[spec.name] = Shape(call.integers(spec.name).size(), 1);
  } else if (spec.kind == AttributeKind::dtype) {
    attributes[spec.name] = call.input(0).dtype();
  } else if (!spec.choices.empty()) {
    attributes[spec.name] = spec.choices.front();
  }
}

Corruption ignore_attribute(const KernelRun& run, const std::string& subject) {
  Attributes attributes = run.call.attributes;
  for (const AttributeSpec& spec : run.call.op->attributes) {
    if (!is_subject(spec.name, subject) || !run.call.has(spec.name)) continue;
    if (attributes.at(spec.name) != spec.default_value) drop_attribute(run.call, spec, attributes);
  }
  if (attributes == run.call.attributes) return {};
  return misread(run, attributes, run.call.inputs);
}

Corruption ignore_input(const KernelRun& run, const std::string& subject) {
  Operands inputs = run.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& spec = *run.call.op->input_at(i);
    if (spec.is_optional && is_subject(spec.name, subject)) inputs[i].reset();
  }
  return inputs != run.call.inputs ? misread(run, run.call.attributes, inputs) : Corruption{};
}

Corruption negative_axis(const KernelRun& run, const std::string& subject) {
  const auto matters = [&](const std::string& name) {
    return names_axes(name) && is_subject(name, subject);
  };
  const auto clamp = [](int64_t& axis) { axis = std::max<int64_t>(axis, 0); };
  Attributes attributes = run.call.attributes;
  for (auto& [name, value] : attributes) {
    if (!matters(name)) continue;
    if (auto* axis = std::get_if<int64_t>(&value)) clamp(*axis);
    if (auto* axes = std::get_if<Shape>(&value)) std::ranges::for_each(*axes, clamp);
  }
  Operands inputs = run.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || !matters(run.call.op->input_at(i)->name)) continue;
    Shape axes = inputs[i]->integers();
    std::ranges::for_each(axes, clamp);
    if (axes != inputs[i]->integers()) inputs[i] = share(Tensor(inputs[i]->type(), axes));
  }
  if (attributes == run.call.attributes && inputs == run.call.inputs) return {};
  return misread(run, attributes, inputs);
}

std::vector<GenericKind> kinds_in_any_op() {
  constexpr bool certain = true;
  return {
      {"last-element", "the last element of a result is wrong", last_element, result_names,
       certain},
      {"truncate", "results are cut toward zero instead of rounded", truncate_results, any_op},
      {"low-precision", "float32 operands and results are held in 11 bits", low_precision, any_op},
      {"lost-tail", "results below 1 are added to 1 in float32, and 1 is subtracted again",
       lost_tail, function_subjects},
      {"ignore-attribute", "an attribute is taken to have its default", ignore_attribute,
       attribute_names, !certain, true},
      {"swallow-nan", "NaN is read as 0", swallow_nan, taking(DType::float32)},
      {"clamp-infinity", "an infinity is read as the largest finite value", clamp_infinity,
       taking(DType::float32)},
      {"ignore-input", "an optional input is taken to be absent", ignore_input,
       optional_input_names, !certain, true},
      {"negative-axis", "a negative axis is read as 0", negative_axis, axis_names, !certain, true},
      {"vector-tail", "in rows longer than 16, what follows the last whole 4 is zero", vector_tail,
       vector_tail_subjects, certain},
      {"later-batches", "each batch after the first repeats it", later_batches, all_but(generators),
       certain},
      {"packed-batch", "the first input's batch stride leaves out the filler lanes of nc4hw4",
       packed_batch_stride, any_op},
      {"high-rank", "the last element is wrong if an operand has more than 4 axes", high_rank,
       any_op},
      {"long-high-rank",
       "the last element is wrong if an operand has more than 4 axes, and over 65536 elements in "
       "the last two",
       long_at_high_rank, any_op},
      {"short-counter", "elements past the first 65536 are zero", short_counter,
       all_but({"Shape", "Size"}), certain},
      {"int64-as-int32", "int64 data keeps its low 32 bits", int64_as_int32, taking(DType::int64)},
      {"integer-as-float", "int32 and int64 data pass through float32", integer_as_float,
       taking(DType::int64)},
      {"stale-data", "a kernel gives its first results on every later run", stale_data,
       stale_data_subjects, certain, false, true},
  };
}

}  // namespace

const std::vector<GenericKind>& generic_kinds() {
  static const std::vector<GenericKind> kinds = [] {
    std::vector<GenericKind> all;
    for (const auto part : {kinds_in_any_op, kinds_in_counts, kinds_in_draws, kinds_in_low_bits,
                            kinds_in_serving, kinds_in_calls})
      std::ranges::move(part(), std::back_inserter(all));
    return all;
  }();
  return kinds;
}

}  // namespace opconform::faults
