// DeformConv: a convolution whose taps are each moved by an offset, and interpolated.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/linear/convolution.hpp"
#include "core/ops/sampling/stencil.hpp"

namespace opconform::sampling {
namespace {

constexpr size_t offset_input = 2;
constexpr size_t deform_bias_input = 3;
constexpr size_t mask_input = 4;

// The errors of the samples, which results share, outweigh those of the sum.
Bounded without_noise(Bounded total) {
  total.noise = 0;
  return total;
}

// A matrix unit, which a profile shows by its accumulator, takes factors in the tensors' type.
Bounded as_factor(const Bounded& sample) {
  const Arithmetic& arithmetic = *sample.arithmetic;
  const bool overflows = arithmetic.operands && std::isfinite(sample.value) &&
                         std::abs(sample.value) + sample.error > arithmetic.operands->format.max();
  return waive_if(overflows, arithmetic.accumulator ? stored(sample) : sample, Waiver::overflow);
}

// One tap at one output position, for the channels of one offset group in one image.
struct MovedTap {
  int64_t image;
  int64_t first_channel;
  int64_t tap;
  int64_t position;
  /// Its element of the mask, which also numbers it.
  int64_t number;
  /// For each spatial axis.
  std::vector<Bounded> places;
};

class Deformation {
 public:
  explicit Deformation(const Call& call)
      : call_(call),
        window_(sliding_window(call)),
        x_(read_all(call, call.input(0))),
        channels_(call.input(0).dim(1)),
        filters_(call.input(1).dim(0)),
        depth_(call.input(1).dim(1)),
        filters_per_group_(filters_ / call.integer("group")),
        sharing_(channels_ / call.integer("offset_group")),
        taps_(window_.count(&WindowAxis::kernel)),
        positions_(window_.count(&WindowAxis::output)),
        area_(window_.count(&WindowAxis::input)) {}

  void forward(Expected& y) const {
    std::vector<Bounded> column(channels_ * taps_);
    for (int64_t site = 0; site < call_.input(0).dim(0) * positions_; ++site) {
      for_each_tap(site, [&](const MovedTap& at) {
        const Stencil stencil = stencil_of(at);
        for (int64_t c = at.first_channel; c < at.first_channel + sharing_; ++c)
          column[c * taps_ + at.tap] = as_factor(masked(at, sample(at, c, stencil)));
      });
      for (int64_t m = 0; m < filters_; ++m)
        y.set((site / positions_ * filters_ + m) * positions_ + site % positions_,
              feature(m, column));
    }
  }

  void backward(const Tensor& dy, Expectation& dx) const {
    Index lost_images;
    // The gradients of X and W, one after the other, so that the samples are made once for both.
    const std::vector<Bounded> totals =
        sums(call_.arithmetic, dx[0].size() + dx[1].size(), [&](const auto& add) {
          for (int64_t site = 0; site < call_.input(0).dim(0) * positions_; ++site) {
            for_each_tap(site, [&](const MovedTap& at) {
              if (!pull_tap(at, dy, add, dx)) lost_images.push_back(at.image);
            });
          }
        });
    for (int64_t i = 0; i < std::ssize(totals); ++i) {
      const bool is_pixel = i < dx[0].size();
      dx[is_pixel ? 0 : 1].set(is_pixel ? i : i - dx[0].size(), without_noise(totals[i]));
    }
    std::ranges::sort(lost_images);
    lost_images.erase(std::unique(lost_images.begin(), lost_images.end()), lost_images.end());
    for (const int64_t image : lost_images) leave_image_undefined(dx[0], image);
    if (dx.has(deform_bias_input)) linear::set_bias_gradient(call_, dy, dx[deform_bias_input]);
  }

 private:
  int64_t rank() const { return std::ssize(window_.axes); }
  PixelAxis pixel_axis(int64_t a) const { return {window_.axes[a].input, Edge::zeros}; }
  int64_t offset_entry(const MovedTap& at, int64_t a) const {
    return (at.number / positions_ * rank() + a) * positions_ + at.position;
  }

  // A site is one output position of one image.
  template <typename Visit>
  void for_each_tap(int64_t site, const Visit& visit) const {
    const int64_t groups = call_.integer("offset_group");
    const int64_t image = site / positions_;
    const int64_t position = site % positions_;
    const Index output = coordinates(window_.extents(&WindowAxis::output), position);
    for_each_index(window_.extents(&WindowAxis::kernel), [&](const Index& kernel, int64_t tap) {
      for (int64_t group = 0; group < groups; ++group) {
        MovedTap at{image, group * sharing_, tap, position,
                    ((image * groups + group) * taps_ + tap) * positions_ + position};
        for (int64_t a = 0; a < rank(); ++a) {
          const WindowAxis& axis = window_.axes[a];
          const auto home = static_cast<double>(axis.start(output[a]) + kernel[a] * axis.dilation);
          const double offset = call_.input(offset_input)[offset_entry(at, a)];
          at.places.push_back(plus(held(call_.arithmetic, home), held(call_.arithmetic, offset)));
        }
        visit(at);
      }
    });
  }

  /// With `slope` in place of the stencil of the axis `sloped`.
  Stencil stencil_of(const MovedTap& at, int64_t sloped = -1, const Stencil& slope = {}) const {
    Stencil all;
    for (int64_t a = 0; a < rank(); ++a) {
      Stencil own = a == sloped ? slope : stencil_at(call_.arithmetic, at.places[a], pixel_axis(a));
      all = a == 0 ? std::move(own) : combine(call_.arithmetic, all, own, pixel_axis(a).length);
    }
    return all;
  }

  int64_t plane(const MovedTap& at, int64_t c) const { return (at.image * channels_ + c) * area_; }
  Bounded sample(const MovedTap& at, int64_t c, const Stencil& stencil) const {
    return interpolate(call_.arithmetic, stencil, &x_[plane(at, c)]);
  }

  // Kernels apply the mask to the sample, to the weights of its pixels or to the filter.
  Bounded masked(const MovedTap& at, const Bounded& x) const {
    if (!call_.has_input(mask_input)) return x;
    const double mask = call_.input(mask_input)[at.number];
    const Bounded product = x * call_.read(mask);
    return waive_if(std::isinf(mask), product, Waiver::non_finite);
  }

  Bounded feature(int64_t m, const std::vector<Bounded>& column) const {
    const int64_t terms = depth_ * taps_;
    const int64_t first = m / filters_per_group_ * terms;
    const bool has_bias = call_.has_input(deform_bias_input);
    const double bias = has_bias ? call_.input(deform_bias_input)[m] : 0;
    const Bounded total = without_noise(sum(call_.arithmetic, terms + 1, [&](int64_t k) {
      return k < terms ? call_.read(call_.input(1)[m * terms + k]) * column[first + k] : bias;
    }));
    if (!has_bias || !call_.arithmetic.bias_after_store) return total;
    return widened(total, stored(call_.read(total.value - bias)).error);
  }

  // Adds one tap's terms to the gradients of X and W, and sets those of its offsets and its mask.
  // Returns whether it is known where the tap lies.
  template <typename Add>
  bool pull_tap(const MovedTap& at, const Tensor& dy, const Add& add, Expectation& dx) const {
    const Stencil stencil = stencil_of(at);
    std::vector<Bounded> pulls;
    std::vector<Bounded> by_mask;
    for (int64_t c = at.first_channel; c < at.first_channel + sharing_; ++c) {
      const int64_t first = c / depth_ * filters_per_group_;
      const auto incoming = [&](int64_t m) {
        return dy[(at.image * filters_ + first + m) * positions_ + at.position];
      };
      const auto weight = [&](int64_t m) {
        return ((first + m) * depth_ + c % depth_) * taps_ + at.tap;
      };
      const Bounded pixel = sample(at, c, stencil);
      const Bounded column = as_factor(masked(at, pixel));
      for (int64_t m = 0; m < filters_per_group_; ++m)
        add(dx[0].size() + weight(m), call_.read(incoming(m)) * column);
      const Bounded pull = sum(call_.arithmetic, filters_per_group_,
                               [&](int64_t m) { return incoming(m) * call_.input(1)[weight(m)]; });
      by_mask.push_back(pull * pixel);
      pulls.push_back(masked(at, pull));
      for (const Weight& corner : stencil) {
        if (corner.pixel != no_source)
          add(plane(at, c) + corner.pixel,
              waive(weighted(corner, pulls.back()), waiver_after(pulls.back())));
      }
    }
    if (dx.has(mask_input)) dx[mask_input].set(at.number, total_over_channels(by_mask));
    for (int64_t a = 0; a < rank(); ++a) set_offset_gradient(at, a, pulls, dx[offset_input]);
    return !stencil.empty();
  }

  // An infinity stays one or becomes NaN, with the order of the sums.
  Bounded total_over_channels(const std::vector<Bounded>& terms) const {
    const Bounded total = sum(call_.arithmetic, sharing_, [&](int64_t k) { return terms[k]; });
    return waive_if(!std::isfinite(total.value), without_noise(total), Waiver::non_finite);
  }

  // The slope between pixel `cell` and the next.
  Bounded slope_in_cell(const MovedTap& at, int64_t a, double cell,
                        const std::vector<Bounded>& pulls) const {
    const PixelAxis axis = pixel_axis(a);
    const auto pixel = static_cast<int64_t>(cell);
    const Stencil stencil =
        stencil_of(at, a, {{axis.pixel(pixel), -1}, {axis.pixel(pixel + 1), 1}});
    std::vector<Bounded> terms;
    double reach = 0;  // A kernel may multiply each pixel before it subtracts.
    for (int64_t k = 0; k < sharing_; ++k) {
      terms.push_back(pulls[k] * sample(at, at.first_channel + k, stencil));
      for (const Weight& corner : stencil) {
        if (corner.pixel != no_source)
          reach +=
              std::abs(pulls[k].value * x_[plane(at, at.first_channel + k) + corner.pixel].value);
      }
    }
    return waive_if(call_.arithmetic.overflows(reach), total_over_channels(terms),
                    Waiver::overflow);
  }

  void set_offset_gradient(const MovedTap& at, int64_t a, const std::vector<Bounded>& pulls,
                           Expected& gradient) const {
    const int64_t i = offset_entry(at, a);
    const Bounded x = pixel_axis(a).bring_near(at.places[a], 2);
    if (is_lost(x) || x.error >= 0.5) return gradient.waive(i, Waiver::ill_conditioned);
    gradient.set(i, slope_in_cell(at, a, std::floor(x.value), pulls));
    const double kink = std::round(x.value);
    if (std::abs(x.value - kink) > x.error) return;
    accept_slopes(gradient, i, slope_in_cell(at, a, kink - 1, pulls),
                  slope_in_cell(at, a, kink, pulls), x.error > 0);
  }

  const Call& call_;
  Window window_;
  std::vector<Bounded> x_;
  int64_t channels_;
  int64_t filters_;
  int64_t depth_;
  int64_t filters_per_group_;
  /// The channels that share an offset.
  int64_t sharing_;
  int64_t taps_;
  int64_t positions_;
  int64_t area_;
};

Violation check_offset_groups(const Call& call) {
  return unless(call.input(0).dim(1) % call.integer("offset_group") == 0, "they are {} and {}",
                call.integer("offset_group"), call.input(0).dim(1));
}

// With `per_tap` entries for each tap of each offset group, at each output position.
Violation check_tap_tensor(const Call& call, size_t input, int64_t per_tap) {
  if (!call.has_input(input)) return std::nullopt;
  Shape wanted = linear::convolution_shape(call, 1);
  wanted[1] = call.integer("offset_group") * element_count(spatial_shape(call.input(1))) * per_tap;
  return unless(call.input(input).shape() == wanted, "it is {}, and not {}",
                to_string(call.input(input).shape()), to_string(wanted));
}

std::vector<Constraint> deform_constraints() {
  std::vector<Constraint> constraints = linear::convolution_constraints("X", 1, "W");
  std::erase_if(constraints, [](const Constraint& constraint) {
    return constraint.rule.find("auto_pad") != std::string::npos;
  });
  constraints.insert(
      constraints.end(),
      {image_not_empty(),
       linear::bias_per_filter(deform_bias_input, 1),
       at_least("offset_group", 1),
       {"offset_group", "offset_group divides the channels of X", check_offset_groups},
       {"offset", "offset has an entry for each offset group, tap and axis at each position",
        [](const Call& call) {
          return check_tap_tensor(call, offset_input, call.input(0).rank() - 2);
        }},
       {"mask", "mask has an entry for each offset group and tap at each position",
        [](const Call& call) { return check_tap_tensor(call, mask_input, 1); }}});
  return constraints;
}

void draw_deform_conv(Draw& draw) {
  const Window window = draw_explicit_window(draw, 120);
  const int64_t groups = draw.pick({1, 1, 2});
  const int64_t offset_groups = draw.pick({1, 1, 2});
  const int64_t channels = std::max(groups, offset_groups) * draw.integer(1, 2);
  const int64_t filters = groups * draw.integer(1, 3);
  const int64_t batch = draw.pick({1, 1, 2});
  const int64_t taps = offset_groups * window.count(&WindowAxis::kernel);
  const Shape positions = window.extents(&WindowAxis::output);
  draw.attribute("group", groups);
  draw.attribute("offset_group", offset_groups);
  draw.input(concatenate({batch, channels}, window.extents(&WindowAxis::input)));
  draw.input(concatenate({filters, channels / groups}, window.extents(&WindowAxis::kernel)));
  draw.input(concatenate({batch, taps * std::ssize(positions)}, positions), {-1.5, 1.5});
  draw.chance(0.6) ? draw.input({filters}) : draw.input_tensor(nullptr);
  if (draw.chance(0.6)) draw.input(concatenate({batch, taps}, positions), {0, 1});
}

}  // namespace

void add_deform_conv_ops(std::vector<Op>& ops) {
  std::vector<AttributeSpec> attributes =
      linear::convolution_attributes(linear::kernel_shape_of<1>);
  std::erase_if(attributes, [](const AttributeSpec& spec) { return spec.name == "auto_pad"; });
  attributes.push_back(attribute("offset_group", 1));
  ops.push_back({
      .name = "DeformConv",
      .family = "Sampling",
      .summary =
          "A Conv in which each tap, at each output position, is moved by offset [N, offset_group "
          "· taps · r, ...], interpolated linearly among zeros outside X, and multiplied by mask "
          "[N, offset_group · taps, ...]. A tap's r offsets follow the order of the spatial axes.",
      .conventions =
          "On a pixel the gradient of offset has a kink; by convention it is the slope after the "
          "pixel. What an offset that is not finite reaches is not judged. NaN and infinities in X "
          "are as in Resize.",
      .allowance =
          "Each sample is as in GridSample, and the output and the gradients are sums of products "
          "of those. A profile that narrows the factors of products narrows the samples.",
      .inputs = {input("X", types::floating).differentiable().factor(),
                 input("W", types::floating).like(0).differentiable().factor(),
                 input("offset", types::floating).like(0).differentiable(),
                 input("B", types::floating).like(0).optional().differentiable(),
                 input("mask", types::floating).like(0).optional().differentiable().factor()},
      .outputs = {{"Y"}},
      .attributes = std::move(attributes),
      .constraints = deform_constraints(),
      .infer = [](const Call& call) { return moved_to(call, linear::convolution_shape(call, 1)); },
      .forward =
          [](const Call& call, Expectation& y) {
            if (y[0].size() > 0) Deformation(call).forward(y[0]);
          },
      .backward =
          [](const Call& call, const Operands& dy, Expectation& dx) {
            if (dy[0]->size() > 0) Deformation(call).backward(*dy[0], dx);
          },
      .draw = draw_deform_conv,
  });
}

}  // namespace opconform::sampling
