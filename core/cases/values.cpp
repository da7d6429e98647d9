#include "core/cases/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include "core/cases/sweep_inputs.hpp"
#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

bool holds(DType dtype, int64_t value) {
  return value < 0 ? value >= lowest_integer(dtype)
                   : static_cast<uint64_t>(value) <= highest_integer(dtype);
}

class TensorMaker {
 public:
  TensorMaker(const Place& place, const TensorType& type, RandomStream random)
      : place_(place), tensor_(type), random_(random) {}

  const RandomStream& random() const { return random_; }

  Tensor take() {
    if (is_small_float(dtype()))
      std::ranges::for_each(tensor_.reals(), [&](double x) { require_held(x); });
    return std::move(tensor_);
  }

  void operator()(const source::Listed& listed) {
    for (int64_t i = 0; i < tensor_.size(); ++i) put(i, *listed.values, i);
  }

  void operator()(const source::Fill& fill) {
    for (int64_t i = 0; i < tensor_.size(); ++i) put(i, *fill.value.values, 0);
  }

  void operator()(const source::Choice& choice) {
    // Checked first, so that whether the case is valid does not depend on the seed.
    for (int64_t j = 0; j < choice.values->size() && !tensor_.is_floating(); ++j) {
      whole(*choice.values, j);
    }
    for (int64_t i = 0; i < tensor_.size(); ++i) {
      put(i, *choice.values, random_.integer(0, choice.values->size() - 1));
    }
  }

  void operator()(const source::Ramp& ramp) {
    const Tensor& numbers = *ramp.start_and_steps;
    for_each_index(tensor_.shape(), [&](const Index& at, int64_t i) {
      if (!tensor_.is_floating()) return tensor_.set_integer(i, whole_ramp(numbers, at));
      double value = numbers[0];
      for (int64_t axis = 0; axis < tensor_.rank(); ++axis) {
        value += numbers[axis + 1] * static_cast<double>(at[axis]);
      }
      tensor_.set(i, value);
    });
  }

  void operator()(const source::Integers& range) {
    if (!tensor_.is_floating() && !(holds(dtype(), range.low) && holds(dtype(), range.high))) {
      refuse(fmt::format("the range from {} to {}", range.low, range.high));
    }
    for (int64_t i = 0; i < tensor_.size(); ++i) {
      put_whole(i, random_.integer(range.low, range.high));
    }
  }

  void operator()(const source::Sparse& sparse) {
    const Shape& shape = tensor_.shape();
    Region first_slice{std::vector<Region::Entry>(shape.size(), int64_t{0})};
    Region starts{std::vector<Region::Entry>(shape.size(), ":")};
    for (const int64_t axis : sparse.axes) {
      first_slice.entries[from_end(axis, tensor_.rank())] = ":";
      starts.entries[from_end(axis, tensor_.rank())] = int64_t{0};
    }
    if (tensor_.size() == 0) return;
    const std::vector<int64_t> offsets = elements_in(first_slice, shape);
    const int64_t last = std::ssize(offsets) - 1;
    for (const int64_t start : elements_in(starts, shape)) {
      for (int64_t k = 0; k < std::min(sparse.count, last + 1); ++k) {
        const int64_t along = k < 2 ? k * last : random_.integer(0, last);
        const int64_t sign = is_unsigned(dtype()) || random_.integer(0, 1) == 0 ? 1 : -1;
        put_whole(start + offsets[sparse.count > last ? k : along], sign * random_.integer(1, 2));
      }
    }
  }

  void operator()(const source::Sweep& sweep) {
    if (!can_sweep(dtype())) refuse("a sweep, which is of a floating type other than float64");
    tensor_ = Tensor(tensor_.type(), sweep_inputs(dtype(), sweep.marks, random_));
  }

  void operator()(const source::Blocks& blocks) {
    quantised::draw_blocks(*blocks.format, random_, tensor_);
  }

  void apply(const Patch& patch) {
    try {
      for (const int64_t i : elements_in(patch.region, tensor_.shape())) put(i, *patch.value, 0);
    } catch (const std::invalid_argument& error) {
      patch.place.fail(error.what());
    }
  }

  void operator()(const source::Automatic& /*nothing*/) {
    if (dtype() == DType::float8_e8m0fnu) return draw_powers_of_two();
    if (is_small(dtype())) return deal(finite_values(dtype()));
    if (tensor_.is_floating()) return (*this)(source::Uniform{});
    (*this)(source::Integers{is_unsigned(dtype()) ? 0 : -1, 1});
  }

  void operator()(const source::Uniform& range) {
    if (tensor_.is_floating()) {
      const double scale = std::max(std::abs(range.low), std::abs(range.high));
      return draw_reals(scale, [&] { return random_.uniform(range.low, range.high); });
    }
    const double low = std::ceil(range.low);
    const double high = std::floor(range.high);
    if (low > high || low < -0x1p53 || high > 0x1p53) refuse_distribution();
    (*this)(source::Integers{static_cast<int64_t>(low), static_cast<int64_t>(high)});
  }

  void operator()(const source::Normal& normal) {
    if (!tensor_.is_floating()) refuse_distribution();
    draw_reals(std::abs(normal.mean) + normal.deviation,
               [&] { return random_.normal(normal.mean, normal.deviation); });
  }

 private:
  DType dtype() const { return tensor_.dtype(); }

  [[noreturn]] void refuse(const std::string& what) const {
    place_.fail(fmt::format("{} cannot hold {}", name_of(dtype()), what));
  }

  [[noreturn]] void refuse_distribution() const {
    refuse(R"(this distribution; use {"integers": [low, high]})");
  }

  // These types have no infinity to stand for what is too large, and some have no NaN.
  void require_held(double x) const {
    const FloatFormat format = format_of(dtype());
    const bool is_held =
        std::isnan(x)
            ? format.has_nan()
            : !std::isnan(format.round(x)) &&
                  (format.has_nan() || std::abs(x) < format.max() + format.ulp(format.max()) / 2);
    if (!is_held) refuse(number_text(x));
  }

  // Each value comes once before any comes again.
  void deal(const Tensor& values) {
    std::vector<int64_t> left;
    for (int64_t i = 0; i < tensor_.size(); ++i) {
      if (left.empty()) {
        left.resize(values.size());
        std::iota(left.begin(), left.end(), 0);
      }
      std::swap(left.back(), left[random_.integer(0, std::ssize(left) - 1)]);
      tensor_.copy(i, values, left.back());
      left.pop_back();
    }
  }

  // Scales, from 1/16 to 1. None is like the one before it.
  void draw_powers_of_two() {
    int64_t octave = 0;
    for (int64_t i = 0; i < tensor_.size(); ++i) {
      octave = (octave + random_.integer(1, 4)) % 5;
      tensor_.set(i, std::ldexp(1.0, -static_cast<int>(octave)));
    }
  }

  // Subnormals are a test of their own, so ordinary data steps over them. Data whose whole scale
  // is that small is asking for them, and in a small type they are ordinary.
  template <typename Next>
  void draw_reals(double scale, const Next& next) {
    const FloatFormat format = format_of(dtype());
    const double least =
        !is_small(dtype()) && scale > 16 * format.min_normal() ? format.min_normal() : 0;
    for (int64_t i = 0; i < tensor_.size(); ++i) {
      const double value = next();
      tensor_.set(i, std::abs(value) < least ? std::copysign(least, value) : value);
    }
  }

  int64_t whole(const Tensor& numbers, int64_t j) const {
    const double real = numbers[j];
    if (numbers.is_floating() && (real != std::trunc(real) || std::abs(real) >= 0x1p53)) {
      refuse(numbers.element_text(j) + (std::abs(real) >= 0x1p53 ? " exactly" : ""));
    }
    const int64_t value = numbers.is_floating() ? static_cast<int64_t>(real) : numbers.integer(j);
    const bool above_int64 = numbers.dtype() == DType::uint64 && value < 0;
    if (above_int64 ? dtype() != DType::uint64 : !holds(dtype(), value)) {
      refuse(numbers.element_text(j));
    }
    return value;
  }

  int64_t whole_ramp(const Tensor& numbers, const Index& at) const {
    if (numbers.dtype() != DType::int64)
      refuse("this ramp: its numbers must be whole and fit int64");
    int64_t value = numbers.integer(0);
    for (int64_t axis = 0; axis < tensor_.rank(); ++axis) {
      int64_t rise = 0;
      if (__builtin_mul_overflow(numbers.integer(axis + 1), at[axis], &rise) ||
          __builtin_add_overflow(value, rise, &value)) {
        refuse("this ramp");
      }
    }
    if (!holds(dtype(), value)) refuse(fmt::format("{}, which this ramp reaches", value));
    return value;
  }

  void put_whole(int64_t i, int64_t value) {
    if (tensor_.is_floating()) {
      tensor_.set(i, static_cast<double>(value));
    } else {
      tensor_.set_integer(i, value);
    }
  }

  void put(int64_t i, const Tensor& numbers, int64_t j) {
    if (tensor_.is_floating()) {
      tensor_.set(i, numbers[j]);
    } else {
      tensor_.set_integer(i, whole(numbers, j));
    }
  }

  const Place& place_;
  Tensor tensor_;
  RandomStream random_;
};

}  // namespace

void check_fits(const Values& values, const Shape& shape) {
  if (const auto* listed = std::get_if<source::Listed>(&values.source)) {
    const Tensor& given = *listed->values;
    if (given.size() != element_count(shape)) {
      values.place.fail(fmt::format("{} values given, {} needed for shape {}", given.size(),
                                    element_count(shape), to_string(shape)));
    }
    if (given.rank() > 1 && given.size() > 0 && given.shape() != shape) {
      values.place.fail(fmt::format("the values are arranged as {}, but the shape is {}",
                                    to_string(given.shape()), to_string(shape)));
    }
  }
  if (const auto* sparse = std::get_if<source::Sparse>(&values.source)) {
    for (const int64_t axis : sparse->axes) {
      if (is_axis(axis, std::ssize(shape))) continue;
      values.place.fail(fmt::format("shape {} has no axis {}", to_string(shape), axis));
    }
  }
  if (const auto* ramp = std::get_if<source::Ramp>(&values.source)) {
    const int64_t steps = ramp->start_and_steps->size() - 1;
    if (steps != std::ssize(shape)) {
      values.place.fail(
          fmt::format("{} steps given, one for each of the {} axes needed", steps, shape.size()));
    }
  }
}

Tensor make_tensor(const Values& values, const TensorType& type, RandomStream random) {
  check_fits(values, type.shape);
  TensorMaker maker(values.place, type, random);
  std::visit(maker, values.source);
  for (const Patch& patch : values.patches) maker.apply(patch);
  return maker.take();
}

// An integer takes a second draw less than once in 2^48 if its range is that short.
bool PiecewiseDraw::can_skip() const {
  const auto* range = std::get_if<source::Integers>(&values_.source);
  if (range != nullptr)
    return static_cast<double>(range->high) - static_cast<double>(range->low) < 0x1p16;
  return values_.is_automatic() ||
         (std::holds_alternative<source::Uniform>(values_.source) && is_floating(dtype_));
}

Tensor PiecewiseDraw::next(int64_t count) {
  TensorMaker maker(values_.place, {dtype_, {count}}, random_);
  std::visit(maker, values_.source);
  random_ = maker.random();
  return rounded(maker.take());
}

void check_view(const View& view, const TensorType& type, bool is_output, const Place& place) {
  if (!can_have_view(type))
    place.fail("a view needs the layout nchw, and elements of 8 bits or more");
  if (const auto problem = view_problem(view, type.shape, is_output)) place.fail(*problem);
}

void share_elements(const Values& values, const View& view, Tensor& tensor) {
  if (!has_shared_elements(view, tensor.shape())) return;
  const std::vector<int64_t> firsts = first_sharers(view, tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t first = firsts[i];
    if (!values.is_drawn() && tensor.element_text(i) != tensor.element_text(first)) {
      values.place.fail(fmt::format("the view puts {} and {} at one place, but they are {} and {}",
                                    to_string(coordinates(tensor.shape(), first)),
                                    to_string(coordinates(tensor.shape(), i)),
                                    tensor.element_text(first), tensor.element_text(i)));
    }
    tensor.copy(i, tensor, first);
  }
}

int typed_decimals(const Values& values) {
  if (const auto* fill = std::get_if<source::Fill>(&values.source)) return fill->value.decimals;
  const auto* listed = std::get_if<source::Listed>(&values.source);
  return listed != nullptr ? listed->decimals : 0;
}

}  // namespace opconform
