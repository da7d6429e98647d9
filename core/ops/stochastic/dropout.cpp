// Dropout. In training, the values must follow from the mask that the backend itself drew.
#include <cmath>
#include <vector>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/stochastic/drawing.hpp"

namespace opconform::stochastic {
namespace {

/// 0 outside training.
double dropped_share(const Call& call) {
  if (!call.has_input(2) || call.input(2)[0] == 0) return 0;
  return call.has_input(1) ? call.input(1)[0] : 0.5;
}

// Whether a zero in the output means that the element was dropped. A subnormal may be flushed.
bool shows_its_fate(const Tensor& x, int64_t i) {
  return std::isfinite(x[i]) && std::abs(x[i]) >= format_of(x.dtype()).min_normal();
}

// The backend's mask, or the one that its output shows, or else the reference's own.
std::vector<bool> kept_elements(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor* shown = call.given_output(call.wants_output(1) ? 1 : 0);
  const bool is_shown = shown != nullptr && shown->shape() == x.shape();
  const double ratio = dropped_share(call);
  RandomStream random = stream_of(call);
  std::vector<bool> kept(x.size());
  for (int64_t i = 0; i < x.size(); ++i)
    kept[i] = is_shown ? (*shown)[i] != 0 : random.uniform(0, 1) >= ratio;
  return kept;
}

// ONNX multiplies by the mask, and most kernels select by it.
void apply_mask(const Call& call, const std::vector<bool>& kept, const Tensor& from, Expected& to) {
  const Bounded remaining = 1 - call.read(dropped_share(call));
  for (int64_t i = 0; i < from.size(); ++i) {
    const Bounded scaled = call.read(from[i]) / remaining;
    if (kept[i]) {
      to.set(i, scaled);
    } else if (!std::isfinite(from[i])) {
      to.waive(i, Waiver::non_finite);
    } else {
      to.set(i, waive(0, waiver_after(scaled)));
    }
  }
}

Distribution mask_law(const Call& call) {
  const double ratio = dropped_share(call);
  Distribution law{.name = fmt::format("a dropout ratio of {:g}", ratio),
                   .resolution = resolution_in(call, call.input(0).dtype())};
  if (call.wants_output(1)) {
    law.kind = Distribution::Kind::discrete;
    law.quantiles = [=](int64_t /*i*/, double bit) { return coin_quantiles(1 - ratio, bit); };
    return law;
  }
  law.kind = Distribution::Kind::zero_or_not;
  law.quantiles = [=, x = call.inputs[0]](int64_t i, double y) {
    return shows_its_fate(*x, i) ? coin_quantiles(1 - ratio, y != 0 ? 1 : 0) : Quantiles{};
  };
  return law;
}

void dropout_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  if (!call.is_random()) {
    for (int64_t i = 0; i < x.size(); ++i) {
      y[0].copy(i, x, i);
      y[1].set_integer(i, 1);
    }
    return;
  }
  const std::vector<bool> kept = kept_elements(call);
  apply_mask(call, kept, x, y[0]);
  for (int64_t i = 0; i < x.size(); ++i) {
    y[1].set_integer(i, kept[i] ? 1 : 0);
    // Without a mask, a NaN may be an infinity that was dropped.
    if (!call.wants_output(1) && !std::isfinite(x[i])) y[0].waive(i, Waiver::non_finite);
  }
  y[call.wants_output(1) ? 1 : 0].set_distribution(mask_law(call));
}

void dropout_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!call.is_random()) {
    for (int64_t i = 0; i < dx[0].size(); ++i) dx[0].set_exact(i, (*dy[0])[i]);
    return;
  }
  apply_mask(call, kept_elements(call), *dy[0], dx[0]);
  for (int64_t i = 0; !call.wants_output(1) && i < dx[0].size(); ++i) {
    if (!shows_its_fate(call.input(0), i)) dx[0].waive(i, Waiver::undefined);
  }
}

Violation check_ratio(const Call& call) {
  const double ratio = call.has_input(1) ? call.input(1)[0] : 0;
  return unless(ratio >= 0 && ratio < 1, "it is {}", ratio);
}

void draw_dropout(Draw& draw) {
  const bool trains = draw.chance(0.5);
  const bool drops = trains && draw.chance(0.8);
  if (draw.chance(0.5)) draw.attribute("seed", draw.integer(0, 1000));
  draw.input(drops ? draw_sample_shape(draw) : draw.shape());
  if (trains && !drops) {
    draw.input_of({}, {0});
  } else {
    draw.chance(0.8) ? draw.input({}, {0.2, 0.8}) : draw.input_tensor(nullptr);
  }
  if (trains || draw.chance(0.5)) draw.input_of({}, {trains ? 1 : 0});
  draw.outputs(draw.integer(1, 2));
}

}  // namespace

void add_dropout_ops(std::vector<Op>& ops) {
  Op op{.name = "Dropout",
        .family = "Random",
        .summary =
            "In training, data · mask / (1 - ratio), where each element of the mask is 0 with the "
            "probability `ratio`, by default 0.5. Otherwise a copy, and a mask of ones.",
        .conventions =
            "A NaN or an infinity that is dropped is not judged. Where the mask is not asked for, "
            "the zeros of the output stand for it, and the gradient of an element that is zero, "
            "subnormal or not finite is not judged.",
        .allowance =
            "None outside training or at a ratio of 0. Otherwise the mask is judged by its "
            "distribution, and the output and the gradient, on the backend's own mask, have a "
            "difference and a quotient.",
        .inputs = {input("data", types::floating).differentiable(),
                   input("ratio", types::floating).assume(DType::float32).optional(),
                   input("training_mode", types::boolean).optional()},
        .outputs = {{"output"}, {"mask", true}},
        .attributes = {optional_attribute("seed", AttributeKind::integer)},
        .constraints = {one_element(1, "ratio"),
                        one_element(2, "training_mode"),
                        {"ratio", "ratio is in [0, 1)", check_ratio}},
        .forward = dropout_forward,
        .backward = dropout_backward,
        .draw = draw_dropout};
  op.infer = [](const Call& call) {
    const Tensor& x = call.input(0);
    return std::vector<TensorType>{{x.dtype(), x.shape()}, {DType::boolean, x.shape()}};
  };
  op.is_random = [](const Call& call) { return dropped_share(call) > 0; };
  op.follows_backend = true;
  ops.push_back(std::move(op));
}

}  // namespace opconform::stochastic
