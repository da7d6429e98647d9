#include "core/fuzz/simplify.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "core/fuzz/resize.hpp"

namespace opconform::fuzz {
namespace {

using Sketches = std::vector<Sketch>;

Sketches fewer_roles(const Sketch& sketch) {
  Sketches all{sketch};
  all.back().roles.assign(sketch.roles.size(), {});
  for (size_t i = 0; i < sketch.roles.size(); ++i) {
    if (sketch.roles[i].has_gradient) all.emplace_back(sketch).roles[i].has_gradient = false;
    if (sketch.roles[i].is_constant) all.emplace_back(sketch).roles[i].is_constant = false;
  }
  if (!sketch.only_differentiated_output) all.emplace_back(sketch).only_differentiated_output = 0;
  return all;
}

Sketches fewer_operands(const Sketch& sketch) {
  Sketches all;
  if (!sketch.listed_outputs.empty()) {
    all.emplace_back(sketch).listed_outputs.clear();
    all.emplace_back(sketch).listed_outputs.pop_back();
  }
  const auto leave_out = [](Sketch& fewer, size_t i) {
    fewer.inputs[i] = nullptr;
    while (!fewer.inputs.empty() && !fewer.inputs.back()) fewer.inputs.pop_back();
    fewer.roles.resize(fewer.inputs.size());
  };
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.inputs[i]) continue;
    if (sketch.op->input_at(i)->is_variadic) {
      Sketch& fewer = all.emplace_back(sketch);
      fewer.inputs.erase(fewer.inputs.begin() + static_cast<ptrdiff_t>(i));
      fewer.roles.erase(fewer.roles.begin() + static_cast<ptrdiff_t>(i));
    } else if (sketch.op->input_at(i)->is_optional) {
      leave_out(all.emplace_back(sketch), i);
      // Some come only in pairs, as a past key and a past value do.
      if (i + 1 < all.back().inputs.size()) leave_out(all.emplace_back(Sketch(all.back())), i + 1);
    }
  }
  return all;
}

Sketches plainer_types(const Sketch& sketch) {
  Sketches all;
  Sketch unpacked = sketch;
  Sketch floating = sketch;
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.inputs[i]) continue;
    const Tensor& input = *sketch.inputs[i];
    TensorType type = input.type();
    if (type.layout != Layout::nchw) {
      all.push_back(with_input(sketch, i, in_layout(input, Layout::nchw)));
      unpacked.inputs[i] = all.back().inputs[i];
    }
    if (!type.lod.empty()) {
      for (const Lod& lod : {Lod{}, Lod{{0, input.dim(0)}}}) {
        all.push_back(
            with_input(sketch, i, retyped(input, {type.dtype, type.shape, lod, type.layout})));
      }
    }
    type.dtype = DType::float64;
    if (!sketch.op->input_at(i)->default_dtype()) floating.inputs[i] = share(retyped(input, type));
  }
  all.insert(all.begin(), {unpacked, floating});
  return all;
}

Sketches fewer_attributes(const Sketch& sketch) {
  Sketches all;
  for (const auto& [name, value] : sketch.attributes) {
    all.emplace_back(sketch).attributes.erase(name);
    if (const auto* real = std::get_if<float>(&value); real != nullptr && std::isfinite(*real)) {
      all.emplace_back(sketch).attributes[name] = std::round(*real * 2) / 2;
    }
  }
  return all;
}

void add_resizings(const Sketch& sketch, const Size& size, int64_t target, Sketches& all) {
  // Several ways, since the smallest set of sizes that is valid may be the one that loses the
  // fault.
  const Sketches fronts = resizings(sketch, size, target, Keep::front, 3);
  all.insert(all.end(), fronts.begin(), fronts.end());
  if (fronts.empty() || size.kind != Size::Kind::dimension) return;
  const Sketches backs = resizings(sketch, size, target, Keep::back, 2);
  all.insert(all.end(), backs.begin(), backs.end());
}

// An empty axis is a test of its own, so a length of 1 counts as simpler.
Sketches least_sizes(const Sketch& sketch) {
  Sketches all;
  for (const Size& size : sizes_of(sketch)) {
    const bool is_axis = size.kind == Size::Kind::dimension;
    if (!is_axis && size.value > 0) add_resizings(sketch, size, 0, all);
    if (size.value > 1 || (is_axis && size.value == 0)) add_resizings(sketch, size, 1, all);
  }
  return all;
}

Sketches halved_sizes(const Sketch& sketch) {
  Sketches all;
  for (const Size& size : sizes_of(sketch)) {
    if (size.value > 2) add_resizings(sketch, size, (size.value + 1) / 2, all);
  }
  return all;
}

// By steps that are powers of two, which keep a remainder that the fault may depend on.
Sketches reduced_sizes(const Sketch& sketch) {
  Sketches all;
  for (const Size& size : sizes_of(sketch)) {
    for (const int64_t step : {256, 64, 16, 8, 4, 2, 1}) {
      if (size.value - step > 1) add_resizings(sketch, size, size.value - step, all);
    }
  }
  return all;
}

// ---- Values

double with_two_digits(double value) {
  return std::isfinite(value) ? std::strtod(fmt::format("{:.2g}", value).c_str(), nullptr) : value;
}

int64_t complexity(const Tensor& tensor) {
  int64_t total = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor[i];
    total += value != 1 ? 1 : 0;
    total += value < 0 || value > 9 || value != std::round(value) ? 1 : 0;
    total += value != std::round(value) ? 1 : 0;
    total += value != with_two_digits(value) ? 1 : 0;
    total += is_extreme(value) ? 4 : 0;
  }
  return total;
}

/// Gives the new value of an element, or nothing to leave it.
using Rewrite = std::function<std::optional<double>(int64_t index, double value)>;

Tensor rewritten(Tensor tensor, const Rewrite& rewrite) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::optional<double> value = rewrite(i, tensor[i]);
    if (value && tensor.is_floating()) tensor.set(i, *value);
    if (value && !tensor.is_floating()) tensor.set_integer(i, static_cast<int64_t>(*value));
  }
  return tensor;
}

std::vector<Rewrite> rewrites_for(const Tensor& tensor) {
  std::vector<Rewrite> rewrites{
      [](int64_t, double) { return 1; }, [](int64_t i, double) { return 1 + i % 9; },
      [](int64_t, double x) { return is_extreme(x) ? std::nullopt : std::optional(1.0); },
      [](int64_t, double) { return 0; }};
  if (tensor.is_floating()) {
    rewrites.emplace_back([](int64_t, double x) { return std::round(x); });
    rewrites.emplace_back([](int64_t, double x) { return with_two_digits(x); });
  }
  // Ever smaller blocks, down to single elements in a small tensor.
  const int64_t least_block = tensor.size() / 16;
  for (int64_t block = tensor.size() / 2; block > least_block; block /= 2) {
    for (int64_t start = 0; start < tensor.size(); start += block) {
      rewrites.emplace_back([=](int64_t i, double) {
        return i >= start && i < start + block ? std::optional(1.0) : std::nullopt;
      });
    }
  }
  return rewrites;
}

Sketches simpler_values(const Sketch& sketch) {
  Sketches all;
  all.emplace_back(sketch).incoming_gradient =
      source::Fill{share({{DType::float64, {1}}, std::vector{1.0}})};
  if (std::holds_alternative<source::Automatic>(sketch.incoming_gradient)) {
    all.emplace_back(sketch).incoming_gradient = source::Integers{-2, 2};
  }
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.inputs[i]) continue;
    const int64_t before = complexity(*sketch.inputs[i]);
    for (const Rewrite& rewrite : rewrites_for(*sketch.inputs[i])) {
      Tensor tensor = rewritten(*sketch.inputs[i], rewrite);
      if (complexity(tensor) < before) all.push_back(with_input(sketch, i, std::move(tensor)));
    }
  }
  return all;
}

}  // namespace

std::span<const Simplification> simplifications() {
  static constexpr std::array<Simplification, 10> all{
      fewer_roles,  fewer_operands, plainer_types, fewer_attributes, least_sizes,
      halved_sizes, axis_removals,  reduced_sizes, joint_reductions, simpler_values};
  return all;
}

bool is_extreme(double value) {
  return !(std::abs(value) < 1e4) || (value != 0 && std::abs(value) < 1e-4);
}

}  // namespace opconform::fuzz
