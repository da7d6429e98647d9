// Ops that make a tensor larger by repeating or bordering it.
#include <algorithm>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// ---- Pad

enum PadInput : size_t { pads = 1, constant_value, pad_axes };

// One axis. Negative amounts crop it, and the borders are made from what is kept.
struct Padding {
  int64_t padded() const { return before + length + after; }
  int64_t first_kept() const { return std::max<int64_t>(-before, 0); }
  int64_t kept() const { return length - first_kept() + std::min<int64_t>(after, 0); }

  int64_t length = 0;
  int64_t before = 0;
  int64_t after = 0;
};

Shape padded_axes(const Call& call) {
  return axes_or_leading(call, pad_axes, call.input(0).rank());
}

std::vector<Padding> paddings_of(const Call& call) {
  std::vector<Padding> paddings;
  for (const int64_t length : call.input(0).shape()) paddings.push_back({length});
  const Shape listed = padded_axes(call);
  for (int64_t i = 0; i < std::ssize(listed); ++i) {
    Padding& padding = paddings[from_end(listed[i], call.input(0).rank())];
    padding.before = call.input(pads).integer(i);
    padding.after = call.input(pads).integer(std::ssize(listed) + i);
  }
  return paddings;
}

Violation check_padded_axes(const Call& call) {
  return check_axes(padded_axes(call), call.input(0).rank());
}

Violation check_pad_count(const Call& call) {
  const int64_t count = std::ssize(padded_axes(call));
  const Shape& shape = call.input(pads).shape();
  return unless(shape == Shape{2 * count}, "its shape is {}, for {} axes", to_string(shape), count);
}

Violation check_cropping(const Call& call) {
  const bool repeats_data = call.text("mode") != "constant";
  for (const Padding& padding : paddings_of(call)) {
    if (padding.padded() < 0 || (repeats_data && padding.padded() > 0 && padding.kept() <= 0)) {
      return fmt::format("an axis of {} gets {} and {} in mode {}", padding.length, padding.before,
                         padding.after, call.text("mode"));
    }
  }
  return std::nullopt;
}

std::vector<TensorType> infer_pad(const Call& call) {
  Shape dims;
  for (const Padding& padding : paddings_of(call)) dims.push_back(padding.padded());
  return moved_to(call, dims);
}

// Each of these folds a position outside [0, length) back into it.
int64_t nearest_edge(int64_t at, int64_t length) { return std::clamp<int64_t>(at, 0, length - 1); }
int64_t wrapped(int64_t at, int64_t length) { return (at % length + length) % length; }
int64_t reflected(int64_t at, int64_t length) {
  if (length == 1) return 0;
  const int64_t period = 2 * (length - 1);
  return std::min(wrapped(at, period), wrapped(-at, period));
}

Sources pad_sources(const Call& call) {
  const std::vector<Padding> paddings = paddings_of(call);
  const std::string& mode = call.text("mode");
  const bool constant_border = mode == "constant";
  const auto fold = mode == "edge" ? nearest_edge : mode == "wrap" ? wrapped : reflected;
  return sources_by_axis(call, [&](int64_t axis, int64_t at) {
    const Padding& padding = paddings[axis];
    const int64_t position = at - padding.before - padding.first_kept();
    if (position >= 0 && position < padding.kept()) return padding.first_kept() + position;
    return constant_border ? no_source : padding.first_kept() + fold(position, padding.kept());
  });
}

void pad_forward(const Call& call, Expectation& y) {
  const Sources sources = pad_sources(call);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    if (sources[i] != no_source) {
      y[0].copy(i, call.input(0), sources[i]);
    } else if (call.has_input(constant_value)) {
      y[0].copy(i, call.input(constant_value), 0);
    } else if (call.input(0).dtype() == DType::float8_e8m0fnu) {
      y[0].waive(i, Waiver::undefined);  // The type has no zero.
    }
  }
}

Padding draw_padding(Draw& draw, int64_t length, const std::string& mode) {
  Padding padding{length};
  for (int64_t* side : {&padding.before, &padding.after}) {
    if (padding.kept() > 1 && draw.chance(0.12)) *side = -draw.integer(1, padding.kept() - 1);
  }
  // Borders wider than the data are valid, but rare in models.
  const bool narrow = (mode == "reflect" || mode == "wrap") && draw.chance(0.9);
  const int64_t widest = narrow ? std::clamp<int64_t>(padding.kept() - 1, 0, 3) : 3;
  for (int64_t* side : {&padding.before, &padding.after}) {
    if (*side == 0 && draw.chance(0.7)) *side = draw.integer(0, widest);
  }
  return padding;
}

void draw_pad(Draw& draw) {
  constexpr int64_t element_budget = 3000;
  const std::string mode = draw.pick({"constant", "reflect", "edge", "wrap"});
  const Shape shape = draw.shape(1, 8, mode == "constant" ? 0 : 1);
  const int64_t rank = std::ssize(shape);
  const bool has_axes = draw.chance(0.4);
  const int64_t count = has_axes ? draw.integer(1, rank) : rank;
  const Shape listed = draw_axes(draw, count, rank);
  Shape amounts(2 * count);
  Shape padded = shape;
  for (int64_t i = count - 1; i >= 0 && element_count(padded) < element_budget; --i) {
    int64_t& length = padded[has_axes ? from_end(listed[i], rank) : i];
    const Padding padding = draw_padding(draw, length, mode);
    amounts[i] = padding.before;
    amounts[count + i] = padding.after;
    length = padding.padded();
  }
  draw.attribute("mode", mode);
  draw.input(shape, {-9, 9});
  draw.input_list(amounts);
  if (draw.chance(mode == "constant" ? 0.7 : 0.1)) {
    draw.input({}, {-9, 9});
  } else {
    draw.input_tensor(nullptr);
  }
  if (has_axes) draw.input_list(listed);
}

Op pad() {
  Op op{
      .name = "Pad",
      .summary =
          "Adds borders to the axes, or to all if axes is left out. pads lists the amounts before "
          "each axis, then those after. A border holds constant_value (default 0), the data "
          "mirrored about its edge element, that element, or the data from the other end.",
      .conventions =
          "A negative amount crops, and borders are made from what is kept. A border wider than "
          "the data goes on reflecting or wrapping. constant_value has no gradient.",
      .inputs = {input("data", types::any_or_small).differentiable(),
                 input("pads", types::sizes).geometry(),
                 input("constant_value", types::any_or_small).like(0).optional(),
                 input("axes", types::index).optional().geometry()},
      .outputs = {{"output"}},
      .attributes = {choice_attribute("mode", {"constant", "reflect", "edge", "wrap"})},
      .constraints = {one_element(constant_value, "constant_value"),
                      rank_is(pad_axes, "axes", 1),
                      {"axes", "axes holds different axes of data", check_padded_axes},
                      {"pads", "pads has two entries for each axis", check_pad_count},
                      entries_at_least(pads, "pads", -max_elements),
                      {"pads", "no length becomes negative, and a border has data to repeat",
                       check_cropping}},
      .infer = infer_pad,
      .draw = draw_pad,
  };
  op = moving_op(std::move(op), pad_sources);
  op.forward = pad_forward;
  return op;
}

// ---- Tile

Violation check_repeat_count(const Call& call) {
  const Shape& shape = call.input(1).shape();
  return unless(shape == Shape{call.input(0).rank()}, "its shape is {}, and the rank is {}",
                to_string(shape), call.input(0).rank());
}

std::vector<TensorType> infer_tile(const Call& call) {
  Shape dims = call.input(0).shape();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) dims[axis] *= call.input(1).integer(axis);
  return moved_to(call, dims);
}

Sources tile_sources(const Call& call) {
  const Shape& shape = call.input(0).shape();
  return sources_by_axis(call, [&](int64_t axis, int64_t at) { return at % shape[axis]; });
}

void draw_tile(Draw& draw) {
  const Shape shape = draw.shape();
  Shape repeats(shape.size(), 1);
  for (int64_t i = 0; i < 3 && !shape.empty(); ++i) {
    const int64_t axis = draw.integer(0, std::ssize(shape) - 1);
    repeats[axis] = draw.chance(0.02) ? 0 : draw.integer(1, 3);
  }
  draw.input(shape, {-9, 9});
  draw.input_list(repeats);
}

Op tile() {
  Op op{
      .name = "Tile",
      .summary = "Repeats the whole of input, repeats[i] times along axis i.",
      .conventions = "A count of 0 gives an empty output and a gradient of zeros.",
      .inputs = {input("input", types::any).differentiable(),
                 input("repeats", types::sizes).geometry()},
      .outputs = {{"output"}},
      .constraints = {{"repeats", "repeats has one entry for each axis", check_repeat_count},
                      entries_at_least(1, "repeats", 0)},
      .infer = infer_tile,
      .draw = draw_tile,
  };
  return moving_op(std::move(op), tile_sources);
}

// ---- Expand

std::optional<Shape> expanded_shape(const Call& call) {
  return broadcast_shapes(call.input(0).shape(), call.input(1).integers());
}

Violation check_expansion(const Call& call) {
  return unless(expanded_shape(call).has_value(), "input is {}, and shape is {}",
                to_string(call.input(0).shape()), to_string(call.input(1).integers()));
}

Sources expand_sources(const Call& call) {
  const Shape& shape = call.output_types[0].shape;
  const BroadcastIndex source(call.input(0).shape(), shape);
  Sources sources(element_count(shape));
  for (int64_t i = 0; i < std::ssize(sources); ++i) sources[i] = source(i);
  return sources;
}

Op expand() {
  Op op{
      .name = "Expand",
      .summary =
          "Broadcasts input and shape against each other, so an entry of 1 keeps the dimension "
          "that input has there.",
      .inputs = {input("input", types::any).differentiable(),
                 input("shape", types::sizes).geometry()},
      .outputs = {{"output"}},
      .constraints = {rank_is(1, "shape", 1),
                      entries_at_least(1, "shape", 0),
                      {"shape", "input and shape broadcast", check_expansion}},
      .infer = [](const Call& call) { return moved_to(call, expanded_shape(call).value()); },
      .draw =
          [](Draw& draw) {
            const Shape full = draw.shape();
            draw.input(draw.broadcast_from(draw.broadcast_from(full)), {-9, 9});
            draw.input_list(draw.chance(0.5) ? full : draw.broadcast_from(full));
          },
  };
  return moving_op(std::move(op), expand_sources);
}

}  // namespace

void add_pad_and_repeat_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {pad(), tile(), expand()});
}

}  // namespace opconform::movement
