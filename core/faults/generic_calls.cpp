// Faults that show only in how a framework calls a kernel: with views, or again with other scalars.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/faults/generic.hpp"
#include "core/faults/tools.hpp"

namespace opconform::faults {
namespace {

using Offsets = std::vector<int64_t>;

// ---- Views

Offsets as_if_dense(const StridedOperand& x) {
  return element_offsets({strides_of(x.shape)}, x.shape);
}

template <typename Change>
Offsets with_strides(const StridedOperand& x, const Change& change) {
  View view = x.view;
  const Shape dense = strides_of(x.shape);
  std::ranges::transform(view.strides, dense, view.strides.begin(), change);
  return element_offsets(view, x.shape);
}

Offsets without_zero_strides(const StridedOperand& x) {
  return with_strides(x,
                      [](int64_t stride, int64_t dense) { return stride == 0 ? dense : stride; });
}

Offsets without_signs(const StridedOperand& x) {
  return with_strides(x, [](int64_t stride, int64_t /*dense*/) { return std::abs(stride); });
}

Offsets from_aligned_address(const StridedOperand& x) {
  return element_offsets({x.view.strides, -static_cast<int64_t>(x.address % 16) / x.bytes},
                         x.shape);
}

Offsets wrapped(const StridedOperand& x, int64_t limit) {
  Offsets offsets = element_offsets(x.view, x.shape);
  for (int64_t& offset : offsets) offset %= limit;
  return offsets;
}

Offsets in_31_bits(const StridedOperand& x) { return wrapped(x, int64_t{1} << 31); }
Offsets in_32_bits_of_bytes(const StridedOperand& x) {
  return wrapped(x, (int64_t{1} << 32) / x.bytes);
}

GenericKind::Subjects reads_data(const Op& op, bool /*backward*/) {
  const bool reads_only_shapes =
      op.name == "Shape" || op.name == "Size" || op.name.ends_with("Like");
  return GenericKind::Subjects(
      !reads_only_shapes && !std::ranges::all_of(op.inputs, &Input::is_geometry) ? 1 : 0);
}

GenericKind::Subjects writes_views(const Op& op, bool backward) {
  return GenericKind::Subjects(backward || (!op.has_data_shapes() && op.name != "Size") ? 1 : 0);
}

GenericKind address_kind(const char* name, const char* summary, AddressFault fault) {
  return {.name = name,
          .summary = summary,
          .corrupt = [](const KernelRun& /*run*/,
                        const std::string& /*subject*/) { return Corruption{}; },
          .subjects = fault.is_in_outputs ? writes_views : reads_data,
          .is_certain = true,
          .in_addresses = fault};
}

// ---- A cache

bool is_scalar(const TensorPtr& x) { return x && x->size() == 1; }

// It has the shapes and the whole numbers, and of each other number three digits.
std::string coarse_key_of(const Call& call) {
  std::string key = call.op->name;
  for (const auto& [name, value] : call.attributes) {
    key += " " + name;
    if (const auto* real = std::get_if<float>(&value)) key += fmt::format("{:.2f}", *real);
    if (const auto* whole = std::get_if<int64_t>(&value)) key += std::to_string(*whole);
    if (const auto* list = std::get_if<Shape>(&value)) key += to_string(*list);
    if (const auto* text = std::get_if<std::string>(&value)) key += *text;
    if (const auto* dtype = std::get_if<DType>(&value)) key += name_of(*dtype);
  }
  for (const TensorPtr& x : call.inputs) {
    key += x ? " " + to_string(x->type()) : " none";
    if (is_scalar(x)) key += x->is_floating() ? fmt::format("{:.2f}", (*x)[0]) : x->element_text(0);
  }
  return key;
}

// The cache lasts as long as the worker, as a real one does.
Corruption cached_coarsely(const KernelRun& run, const std::string& /*subject*/) {
  static std::map<std::string, Call> cache;
  const Call& first = cache.try_emplace(coarse_key_of(run.call), run.call).first->second;
  Operands inputs = run.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_scalar(inputs[i])) inputs[i] = first.inputs[i];
  }
  return misread(run, first.attributes, inputs);
}

}  // namespace

std::vector<GenericKind> kinds_in_calls() {
  using enum ViewForm;
  return {
      address_kind("ignore-strides", "inputs are read as if they were dense",
                   {stepped, false, as_if_dense}),
      address_kind("ignore-broadcast", "a stride of 0 is taken to be the dense one",
                   {broadcast, false, without_zero_strides}),
      address_kind("unsigned-stride", "a negative stride loses its sign",
                   {reversed, false, without_signs}),
      address_kind("assume-aligned", "an input's address is rounded down to 16 bytes",
                   {misaligned, false, from_aligned_address}),
      address_kind("dense-output", "outputs are written as if they were dense",
                   {strided_output, true, as_if_dense}),
      address_kind("offset-32", "the offset of an input's element wraps at 2^31",
                   {far, false, in_31_bits}),
      address_kind("byte-offset-32", "the offset of an output's element wraps at 4 GiB",
                   {far, true, in_32_bits_of_bytes}),
      // It takes two calls to show, so the audit, which takes one at a time, has none of these.
      {"coarse-key", "kernels are cached under a key that has two decimals of each scalar",
       cached_coarsely,
       [](const Op& /*op*/, bool /*backward*/) { return GenericKind::Subjects(); }},
  };
}

}  // namespace opconform::faults
