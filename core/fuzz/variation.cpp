#include "core/fuzz/variation.hpp"

#include <algorithm>
#include <set>

#include "core/fuzz/hard_values.hpp"
#include "core/fuzz/resize.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::fuzz {
namespace {

// In one operand. Many small cases find more than a few large ones.
constexpr int64_t most_grown_elements = 6000;

// At or next to the width of a vector, a tile or a work group.
int64_t long_extent(Draw& draw) {
  return draw.pick({4, 8, 8, 16, 16, 32, 32, 64, 64, 128, 256, 1024}) + draw.integer(-1, 1);
}

// A longer axis repeats its elements, which would hide a wrong index.
Tensor redrawn(const Tensor& repeated, Draw& draw) {
  Tensor tensor = repeated;
  if (tensor.size() == 0) return tensor;
  if (tensor.is_floating()) {
    const auto [low, high] = std::ranges::minmax(repeated.reals());
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, draw.real(low, high));
    return tensor;
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.copy(i, repeated, draw.integer(0, tensor.size() - 1));
  }
  return tensor;
}

void lengthen_an_axis(Sketch& sketch, Draw& draw) {
  std::vector<Size> axes = sizes_of(sketch);
  std::erase_if(axes, [&](const Size& size) {
    return size.kind != Size::Kind::dimension || !sketch.is_data(size.input) || size.value == 0;
  });
  if (axes.empty()) return;
  const Size& axis = axes[draw.integer(0, std::ssize(axes) - 1)];
  const int64_t length = long_extent(draw);
  const int64_t elements = sketch.inputs[axis.input]->size() / axis.value * length;
  if (length <= axis.value || elements > most_grown_elements) return;
  for (Sketch& longer : resizings(sketch, axis, length, Keep::front, 1)) {
    for (size_t i = 0; i < longer.inputs.size(); ++i) {
      if (longer.is_data(i) && longer.inputs[i] != sketch.inputs[i]) {
        longer.inputs[i] = share(redrawn(*longer.inputs[i], draw));
      }
    }
    if (is_valid(longer, most_grown_elements)) sketch = std::move(longer);
  }
}

void use_one_layout(Sketch& sketch, Draw& draw) {
  const Layout layout = draw.pick({Layout::nhwc, Layout::nc4hw4, Layout::c4nhw4});
  Sketch arranged = sketch;
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (sketch.is_data(i) && fits_layout(sketch.inputs[i]->shape(), layout)) {
      arranged.inputs[i] = share(in_layout(*sketch.inputs[i], layout));
    }
  }
  if (is_valid(arranged)) sketch = std::move(arranged);
}

// Operands often share a hardship, so that ties and offsets meet across them.
void harden_values(Sketch& sketch, Draw& draw) {
  Hardship hardship = draw_hardship(draw);
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.is_data(i) || !draw.chance(i == 0 ? 0.85 : 0.45)) continue;
    if (draw.chance(0.3)) hardship = draw_hardship(draw);
    Sketch harder = with_input(sketch, i, with_hardship(*sketch.inputs[i], hardship, draw));
    if (is_valid(harder)) sketch = std::move(harder);
  }
}

void draw_roles(Sketch& sketch, Draw& draw) {
  const Call call = checked_call(sketch).value();
  const double gradient_share = takes_gradient(call, 0) ? draw.pick({0.0, 0.5, 1.0, 1.0}) : 0;
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    sketch.roles[i].is_constant = draw.chance(i == 0 ? 0.05 : 0.25);
    sketch.roles[i].has_gradient = has_gradient(call, i) && draw.chance(gradient_share);
  }
  if (draw.chance(0.15)) sketch.incoming_gradient = source::Integers{-2, 2};
  const auto output = static_cast<size_t>(draw.integer(0, std::ssize(call.wanted_outputs) - 1));
  if (draw.chance(0.4) && call.wants_output(output) && takes_gradient(call, output)) {
    sketch.only_differentiated_output = output;
  }
}

// Rounding errors cancel as the random bound assumes only where terms do not repeat.
bool has_varied_data(const Sketch& sketch) {
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.is_data(i)) continue;
    const std::vector<double>& values = sketch.inputs[i]->reals();
    if (2 * std::set(values.begin(), values.end()).size() < values.size()) return false;
  }
  return std::holds_alternative<source::Automatic>(sketch.incoming_gradient);
}

}  // namespace

Sketch draw_sketch(const Op& op, const std::string& name, uint64_t seed) {
  RandomStream random(seed, name);
  Sketch sketch{draw_sample(op, random), &op};
  sketch.roles.resize(sketch.inputs.size());
  if (!is_valid(sketch, max_elements)) return sketch;

  Draw draw(op, random);
  for (int64_t axes = draw.pick({0, 0, 0, 1, 1, 2}); axes > 0; --axes) {
    lengthen_an_axis(sketch, draw);
  }
  if (draw.chance(0.1)) use_one_layout(sketch, draw);
  const bool is_hard = draw.chance(0.6);
  if (is_hard) harden_values(sketch, draw);
  draw_roles(sketch, draw);
  if (!is_hard && has_varied_data(sketch)) sketch.sums = SumBound::random;
  return sketch;
}

}  // namespace opconform::fuzz
