// Max, average and Lp pooling. The global forms are one window over the whole image.
#include <algorithm>

#include "plugins/lowering/ops/lp_norm.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering {
namespace {

Window pool_window(const CallView& call) {
  if (call.has("kernel_shape")) return Window::sliding(call, call.integers("kernel_shape"));
  Window whole;
  for (const int64_t extent : tail(call.input(0).shape(), 2)) {
    whole.axes.push_back({.input = extent, .kernel = extent});
    whole.end_pads.push_back(0);
  }
  return whole;
}

/// Also the type of MaxPool's indices.
OutputTypes pool_type(const CallView& call) {
  const Dims shape =
      join({part(call.input(0).shape(), 0, 2), pool_window(call).each(&WindowAxis::output)});
  return {{call.input(0).dtype(), shape, {}}, {OC_INT64, shape, {}}};
}

/// A loop over [batch, channel, kernel..., output...].
class Pooling {
 public:
  explicit Pooling(Context& c)
      : c_(&c),
        x_(c.input(0)),
        window_(pool_window(c.call())),
        taps_(window_.taps(part(x_.shape, 0, 2))),
        per_window_(join(
            {part(x_.shape, 0, 2), Dims(window_.rank(), 1), window_.each(&WindowAxis::output)})) {}

  void maximum() const {
    const Tensor y = c_->output(0) ? spread(c_->output(0)) : c_->temporary(per_window_, x_.dtype);
    const Expr value = where(taps_.index < 0, identity_of(Fold::maximum, x_.dtype), tapped());
    c_->reduce(taps_.shape, {{y, value, Fold::maximum}});
    if (!c_->output(1)) return;
    const Tensor winners = first_winners(y);
    c_->map(spread(c_->output(1)),
            flag(c_->call(), "storage_order") ? column_major(winners) : winners);
  }

  void maximum_gradient() const {
    const Indexing winners{per_window_, first_winners(spread(c_->output(0))), {0, 1}};
    c_->scatter(c_->input_gradient(0), 0, winners, spread(c_->output_gradient(0)));
  }

  void average() const {
    c_->map(spread(c_->output(0)), c_->reduced(per_window_, taps_.shape, tapped()) / tap_counts());
  }

  void average_gradient() const { share_out(spread(c_->output_gradient(0)) / tap_counts()); }

  void norm() const {
    const LpNorm lp{c_->call().integer("p")};
    const Expr norms = lp.root(c_->reduced(per_window_, taps_.shape, lp.term(tapped())));
    if (!c_->call().is_backward()) return c_->map(spread(c_->output(0)), norms);
    share_out(spread(c_->output_gradient(0)) *
              lp.slope(tapped(), c_->evaluate(per_window_, norms)));
  }

 private:
  /// Adds each tap's share of the gradient to its element.
  void share_out(const Expr& share) const {
    if (c_->call().has("kernel_shape")) return c_->scatter(c_->input_gradient(0), 0, taps_, share);
    c_->map(c_->input_gradient(0).reshaped(taps_.shape), share);
  }

  Tensor spread(const Tensor& pooled) const { return pooled.reshaped(per_window_); }

  /// A global window needs no computed index.
  Expr tapped() const {
    return c_->call().has("kernel_shape") ? gather(x_, taps_.index) : x_.reshaped(taps_.shape);
  }

  /// The first element of each window that equals its maximum.
  Tensor first_winners(const Tensor& maxima) const {
    const Expr wins = (taps_.index >= 0) & same(tapped(), maxima);
    const Expr candidate = where(wins, taps_.index, identity_of(Fold::minimum, OC_INT64));
    return c_->reduced(per_window_, taps_.shape, candidate, Fold::minimum);
  }

  /// The same element's index if the spatial axes ran in the opposite order.
  Expr column_major(const Expr& index) const {
    Expr result = index - index % x_.stride(1);
    int64_t step = 1;
    for (int64_t axis = 2; axis < x_.rank(); ++axis) {
      result = result + index / x_.stride(axis) % x_.dim(axis) * step;
      step *= x_.dim(axis);
    }
    return result;
  }

  /// What an average divides by. Taps that `ceil_mode` puts beyond the padding never count.
  Expr tap_counts() const {
    const CallView& call = c_->call();
    const bool counts_padding = call.has("count_include_pad") && flag(call, "count_include_pad");
    std::vector<float> counts{1};
    for (int64_t i = 0; i < window_.rank(); ++i) {
      const WindowAxis& axis = window_.axes[i];
      const int64_t low = counts_padding ? -axis.pad : 0;
      const int64_t high = axis.input + (counts_padding ? window_.end_pads[i] : 0);
      std::vector<float> extended;
      for (const float count : counts) {
        for (int64_t output = 0; output < axis.output; ++output) {
          const int64_t start = output * axis.stride - axis.pad;
          const auto taps_before = [&](int64_t bound) {
            return std::clamp<int64_t>(ceil_div(bound - start, axis.dilation), 0, axis.kernel);
          };
          extended.push_back(count * static_cast<float>(taps_before(high) - taps_before(low)));
        }
      }
      counts = std::move(extended);
    }
    return c_->table(counts).reshaped(window_.each(&WindowAxis::output));
  }

  Context* c_;
  Tensor x_;
  Window window_;
  Indexing taps_;
  Dims per_window_;  ///< The output's shape, with 1 for each kernel axis.
};

}  // namespace

void add_pooling_ops(Catalogue& ops) {
  ops["MaxPool"] = {pool_type, [](Context& c) { Pooling(c).maximum(); },
                    [](Context& c) { Pooling(c).maximum_gradient(); }};
  ops["AveragePool"] = {pool_type, [](Context& c) { Pooling(c).average(); },
                        [](Context& c) { Pooling(c).average_gradient(); }};
  const auto norm = [](Context& c) { Pooling(c).norm(); };
  ops["LpPool"] = {pool_type, norm, norm};
  ops["GlobalLpPool"] = ops["LpPool"];
  ops["GlobalMaxPool"] = ops["MaxPool"];
  ops["GlobalAveragePool"] = ops["AveragePool"];
}

}  // namespace opconform::lowering
