#include "core/ops/linear/convolution_sums.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "core/numerics/product_sums.hpp"
#include "core/numerics/sum.hpp"
#include "core/ops/linear/transform_error.hpp"

namespace opconform::linear {
namespace {

bool is_not_finite(double value) { return !std::isfinite(value); }

// The largest size in each run of `length` values.
std::vector<double> largest_by_run(std::span<const double> values, int64_t length) {
  std::vector<double> largest;
  for (size_t start = 0; length > 0 && start < values.size(); start += length)
    largest.push_back(largest_size(values.subspan(start, length)));
  return largest;
}

// [outer, a, b, inner] as [outer, b, a, inner].
std::vector<double> swap_middle_axes(const std::vector<double>& values, int64_t a, int64_t b,
                                     int64_t inner) {
  std::vector<double> swapped(values.size());
  for (int64_t block = 0; block * inner < std::ssize(values); ++block) {
    const int64_t outer = block / (a * b);
    const int64_t target = (outer * b + block % b) * a + block / b % a;
    std::copy_n(values.begin() + block * inner, inner, swapped.begin() + target * inner);
  }
  return swapped;
}

// The values under a window, without its padding, and where in a row each finds its factor.
// Gathering them once for many rows is what makes real layers affordable.
struct Patch {
  std::vector<double> values;
  std::vector<int64_t> columns;
  /// The same values at their columns, between zeros. It may be left empty.
  std::vector<double> padded;
};

class Rows {
 public:
  /// Refers to the values.
  Rows(std::span<const double> values, int64_t count)
      : values_(values), length_(std::ssize(values_) / count) {
    for (int64_t i = 0; i < count; ++i) {
      not_finite_.push_back(std::count_if(row(i).begin(), row(i).end(), is_not_finite));
    }
  }

  std::span<const double> row(int64_t i) const { return values_.subspan(i * length_, length_); }

  MatrixRef matrix(int64_t first, int64_t count) const {
    return {row(first).data(), count, length_};
  }

  Bounded dot(const Arithmetic& arithmetic, int64_t i, const Patch& patch,
              std::optional<double> bias = std::nullopt) const {
    const double* factors = row(i).data();
    const double* values = patch.values.data();
    const int64_t* columns = patch.columns.data();
    const int64_t products = std::ssize(patch.values);
    const int64_t padding = length_ - products;
    if (auto total = SumTally::of_long_dot(arithmetic, patch.padded, row(i), bias, padding))
      return *total;
    const Bounded total = sum(arithmetic, products + (bias ? 1 : 0), [&](int64_t k) {
      return k < products ? values[k] * factors[columns[k]] : *bias;
    });
    return waive_if(padding_matters(i, patch), total, Waiver::non_finite);
  }

 private:
  // The rule of padding_times, for all the factors of a row that the patch leaves out.
  bool padding_matters(int64_t i, const Patch& patch) const {
    const auto counts = [&](int64_t column) { return is_not_finite(row(i)[column]); };
    return not_finite_[i] > 0 &&
           not_finite_[i] > std::count_if(patch.columns.begin(), patch.columns.end(), counts);
  }

  std::span<const double> values_;
  int64_t length_;
  std::vector<int64_t> not_finite_;
};

// From the window's input to its output, or back.
struct Direction {
  std::vector<Tap> (Window::*taps_of)(int64_t) const;
  int64_t Tap::*source;
  int64_t WindowAxis::*target;
};
constexpr Direction onward{&Window::taps_of_output, &Tap::input, &WindowAxis::output};
constexpr Direction back{&Window::taps_of_input, &Tap::output, &WindowAxis::input};

// `total`, where the product in it was stored before the bias was added.
Bounded stored_before(const Bounded& total, double bias) {
  Bounded product = total;
  product.value -= bias;
  product.is_rounded = false;
  product = stored(product);
  product.value = total.value;
  return product;
}

// Filters sliding over a source. `filters` has one row for each channel of the result. It refers to
// its arguments.
class Sweep {
 public:
  Sweep(const Correlation& correlation, Direction direction, const Tensor& source,
        std::span<const double> filters, int64_t channels)
      : correlation_(correlation),
        direction_(direction),
        source_(source),
        planes_(source.shape(), 1),
        depth_(source.dim(1) / correlation.groups),
        filters_(filters, channels),
        result_({source.dim(0), channels, correlation.window.count(direction.target)}, 1) {}

  std::vector<Bounded> results(const Tensor* bias) const {
    const Arithmetic& arithmetic = correlation_.arithmetic;
    std::vector<Bounded> totals(result_.outer * result_.length * result_.inner);
    const auto bias_of = [&](int64_t channel) {
      return bias != nullptr ? std::optional((*bias)[channel]) : std::nullopt;
    };
    if (!sum_as_products(bias, totals)) {
      for_each_patch(correlation_.window, [&](int64_t i, int64_t channel, const Patch& patch) {
        totals[i] = filters_.dot(arithmetic, channel, patch, bias_of(channel));
      });
    }
    for (int64_t i = 0; bias != nullptr && arithmetic.bias_after_store && i < std::ssize(totals);
         ++i)
      totals[i] = stored_before(totals[i], (*bias)[i / result_.inner % result_.length]);
    if (const auto transform = Transform::of(arithmetic, correlation_.window))
      allow_for(*transform, totals);
    return totals;
  }

 private:
  // The filters times a matrix with a patch in each column, a stretch of positions at a time.
  // Returns whether it could.
  bool sum_as_products(const Tensor* bias, std::vector<Bounded>& totals) const {
    const Window& window = correlation_.window;
    const int64_t length = depth_ * window.count(&WindowAxis::kernel);
    const int64_t group_width = result_.length / correlation_.groups;
    if (group_width < 4 ||
        !suits_blocks(correlation_.arithmetic, group_width, length, result_.inner))
      return false;
    const int64_t stretches = 1 + result_.inner / std::max<int64_t>((1 << 19) / length, 128);
    for (int64_t stretch = 0; stretch < stretches; ++stretch) {
      const int64_t first = stretch * result_.inner / stretches;
      std::vector<std::vector<Tap>> taps((stretch + 1) * result_.inner / stretches - first);
      for (int64_t j = 0; j < std::ssize(taps); ++j)
        taps[j] = (window.*direction_.taps_of)(first + j);
      for (int64_t plane = 0; plane < result_.outer * correlation_.groups; ++plane) {
        const int64_t n = plane / correlation_.groups;
        const int64_t group = plane % correlation_.groups;
        if (!sum_stretch(n, group, taps, bias,
                         &totals[result_.flat(n, group * group_width, first)]))
          return false;
      }
    }
    return true;
  }

  bool sum_stretch(int64_t n, int64_t group, const std::vector<std::vector<Tap>>& taps,
                   const Tensor* bias, Bounded* totals) const {
    const int64_t kernel_size = correlation_.window.count(&WindowAxis::kernel);
    const int64_t group_width = result_.length / correlation_.groups;
    const int64_t columns = std::ssize(taps);
    std::vector<double> patches(depth_ * kernel_size * columns);
    for (int64_t c = 0; c < depth_; ++c) {
      const double* plane = source_.reals().data() + planes_.flat(n, group * depth_ + c, 0);
      for (int64_t j = 0; j < columns; ++j) {
        for (const Tap& tap : taps[j])
          patches[(c * kernel_size + tap.kernel) * columns + j] = plane[tap.*direction_.source];
      }
    }
    Product product{filters_.matrix(group * group_width, group_width),
                    {patches.data(), depth_ * kernel_size, columns}};
    for (const std::vector<Tap>& own : taps)
      product.padding.push_back(depth_ * (kernel_size - std::ssize(own)));
    if (bias != nullptr)
      product.addend = [&](int64_t m, int64_t /*j*/) { return (*bias)[group * group_width + m]; };
    return sum_in_blocks(
        correlation_.arithmetic, product,
        [&](int64_t m, int64_t j, const Bounded& total) { totals[m * result_.inner + j] = total; });
  }

  // Calls visit(index into the result, its channel, patch).
  template <typename Visit>
  void for_each_patch(const Window& window, const Visit& visit) const {
    const int64_t kernel_size = window.count(&WindowAxis::kernel);
    const int64_t group_width = result_.length / correlation_.groups;
    Patch patch;
    for (int64_t position = 0; position < result_.inner; ++position) {
      const std::vector<Tap> taps = (window.*direction_.taps_of)(position);
      patch.columns.clear();
      for (int64_t c = 0; c < depth_; ++c) {
        for (const Tap& tap : taps) patch.columns.push_back(c * kernel_size + tap.kernel);
      }
      for (int64_t n = 0; n < result_.outer; ++n) {
        for (int64_t channel = 0; channel < result_.length; ++channel) {
          if (channel % group_width == 0) {
            gather(n, channel / group_width, taps, patch);
            pad(depth_ * kernel_size, patch);
          }
          visit(result_.flat(n, channel, position), channel, patch);
        }
      }
    }
  }

  void gather(int64_t n, int64_t group, const std::vector<Tap>& taps, Patch& patch) const {
    patch.values.clear();
    for (int64_t c = group * depth_; c < (group + 1) * depth_; ++c) {
      for (const Tap& tap : taps) {
        patch.values.push_back(source_[planes_.flat(n, c, tap.*direction_.source)]);
      }
    }
  }

  // A window that is mostly padding is quicker to sum without it.
  static void pad(int64_t length, Patch& patch) {
    patch.padded.assign(4 * std::ssize(patch.values) >= length ? length : 0, 0);
    for (size_t k = 0; !patch.padded.empty() && k < patch.values.size(); ++k)
      patch.padded[patch.columns[k]] = patch.values[k];
  }

  void allow_for(const Transform& transform, std::vector<Bounded>& totals) const {
    if (depth_ == 0) return;
    const int64_t kernel_size = correlation_.window.count(&WindowAxis::kernel);
    std::vector<std::vector<double>> filters(result_.length);
    for (int64_t m = 0; m < result_.length; ++m)
      filters[m] = largest_by_run(filters_.row(m), kernel_size);
    const int64_t group_width = result_.length / correlation_.groups;
    const std::vector<double> planes = largest_by_run(source_.reals(), planes_.inner);
    std::vector<double> tiles;
    const auto& neighbourhood = transform.neighbourhood();
    for_each_patch(
        neighbourhood.value_or(correlation_.window), [&](int64_t i, int64_t m, const Patch& patch) {
          if (m % group_width == 0 && neighbourhood) {
            tiles = largest_by_run(patch.values, std::ssize(patch.values) / depth_);
          } else if (m % group_width == 0 && !planes.empty()) {
            const int64_t n = i / (result_.length * result_.inner);
            const auto first = planes.begin() + n * planes_.length + m / group_width * depth_;
            tiles.assign(first, first + depth_);
          }
          tiles.resize(depth_);
          Transform::Products products;
          for (int64_t c = 0; c < depth_; ++c) products.add(tiles[c], filters[m][c]);
          totals[i] = transform.allow_for(products, totals[i]);
        });
  }

  const Correlation& correlation_;
  Direction direction_;
  const Tensor& source_;
  AxisSplit planes_;
  int64_t depth_;
  Rows filters_;
  AxisSplit result_;
};

// For the sums that give the filters, where each element of the output may meet any of its plane
// of the input.
void allow_in_filters(const Transform& transform, const Tensor& input, const Tensor& output,
                      int64_t groups, std::vector<Bounded>& totals) {
  const AxisSplit from(input.shape(), 1);
  const AxisSplit to(output.shape(), 1);
  const std::vector<double> planes = largest_by_run(input.reals(), from.inner);
  const int64_t depth = from.length / groups;
  const int64_t taps = std::ssize(totals) / (to.length * depth);
  for (int64_t pair = 0; !planes.empty() && pair < to.length * depth; ++pair) {
    const int64_t m = pair / depth;
    const int64_t c = m / (to.length / groups) * depth + pair % depth;
    Transform::Products products;
    for (int64_t n = 0; n < to.outer; ++n) {
      for (const double& dy : std::span(output.reals()).subspan(to.flat(n, m, 0), to.inner))
        products.add(planes[n * from.length + c], largest_size({&dy, 1}));
    }
    for (Bounded& total : std::span(totals).subspan(pair * taps, taps))
      total = transform.allow_for(products, total);
  }
}

}  // namespace

std::vector<Bounded> Correlation::output(const Tensor& input, const Tensor& filters,
                                         const Tensor* bias) const {
  if (input.dim(0) == 0 || filters.dim(0) == 0) return {};
  return Sweep(*this, onward, input, filters.reals(), filters.dim(0)).results(bias);
}

std::vector<Bounded> Correlation::input(const Tensor& output, const Tensor& filters,
                                        const Tensor* bias) const {
  if (output.dim(0) == 0 || filters.dim(1) == 0) return {};
  const std::vector<double> by_input_channel = swap_middle_axes(
      filters.reals(), filters.dim(0) / groups, filters.dim(1), window.count(&WindowAxis::kernel));
  return Sweep(*this, back, output, by_input_channel, filters.dim(1) * groups).results(bias);
}

std::vector<Bounded> Correlation::filters(const Tensor& input, const Tensor& output) const {
  const AxisSplit from(input.shape(), 1);
  const AxisSplit to(output.shape(), 1);
  const int64_t depth = from.length / groups;
  const int64_t group_width = to.length / groups;
  const AxisSplit result({to.length, depth, window.count(&WindowAxis::kernel)}, 1);
  std::vector<Bounded> totals(result.outer * result.length * result.inner);
  if (totals.empty() || output.size() == 0) return totals;

  const std::vector<double> by_channel =
      swap_middle_axes(output.reals(), to.outer, to.length, to.inner);
  const Rows channels(by_channel, to.length);
  Patch patch;
  for (int64_t k = 0; k < result.inner; ++k) {
    const std::vector<Tap> taps = window.taps_of_kernel(k);
    patch.columns.clear();
    for (int64_t n = 0; n < to.outer; ++n) {
      for (const Tap& tap : taps) patch.columns.push_back(n * to.inner + tap.output);
    }
    for (int64_t c = 0; c < from.length; ++c) {
      patch.values.clear();
      for (int64_t n = 0; n < from.outer; ++n) {
        for (const Tap& tap : taps) patch.values.push_back(input[from.flat(n, c, tap.input)]);
      }
      for (int64_t m = c / depth * group_width; m < (c / depth + 1) * group_width; ++m) {
        totals[result.flat(m, c % depth, k)] = channels.dot(arithmetic, m, patch);
      }
    }
  }
  if (const auto transform = Transform::of(arithmetic, window))
    allow_in_filters(*transform, input, output, groups, totals);
  return totals;
}

}  // namespace opconform::linear
