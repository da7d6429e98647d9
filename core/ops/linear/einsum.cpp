// Einsum. Its output and each of its gradients is a sum of products over some of the labels.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/linear/einsum_equation.hpp"

namespace opconform::linear {
namespace {

Equation equation_of(const Call& call) {
  std::vector<Shape> shapes;
  for (const TensorPtr& input : call.inputs) shapes.push_back(input->shape());
  return read_equation(call.text("equation"), shapes);
}

// A tensor with a stride for each label. It is 0 for one that the tensor lacks or is broadcast on.
struct Labelled {
  Labelled(const Tensor& of, const Index& labels, const Equation& equation)
      : tensor(&of), strides(equation.extents.size()), has(strides.size()) {
    const Shape own = strides_of(of.shape());
    for (int64_t axis = 0; axis < of.rank(); ++axis) {
      if (of.dim(axis) == 1) continue;
      strides[labels[axis]] += own[axis];
      has[labels[axis]] = true;
    }
  }

  int64_t offset(const Index& at) const {
    return std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
  }

  const Tensor* tensor;
  Shape strides;
  std::vector<bool> has;
};

// The product of the factors, summed over the labels that the result lacks.
class Contraction {
 public:
  Contraction(const Arithmetic& arithmetic, const Equation& equation, std::vector<Labelled> factors,
              Labelled result)
      : arithmetic_(arithmetic),
        factors_(std::move(factors)),
        result_(std::move(result)),
        kept_(equation.extents),
        summed_(equation.extents),
        steps_(std::max<int64_t>(std::ssize(factors_) - 2, 0)) {
    for (size_t label = 0; label < kept_.size(); ++label)
      (result_.has[label] ? summed_ : kept_)[label] = 1;
    for (const Labelled& factor : factors_) steps_ += is_summed_alone(factor) ? 1 : 0;
    terms_ = element_count(summed_);
  }

  void set(Expected& y) const {
    if (y.size() == 0) return;
    std::vector<Index> offsets(factors_.size());
    for_each_index(summed_, [&](const Index& at, int64_t) {
      for (size_t f = 0; f < factors_.size(); ++f) offsets[f].push_back(factors_[f].offset(at));
    });
    Index starts(factors_.size());
    for_each_index(kept_, [&](const Index& at, int64_t) {
      for (size_t f = 0; f < factors_.size(); ++f) starts[f] = factors_[f].offset(at);
      const auto place = [&](size_t f, int64_t k) { return starts[f] + offsets[f][k]; };
      const int64_t i = result_.offset(at);
      if (!y.values().is_floating()) return y.set_integer(i, integer_total(place));
      if (factors_.size() == 1 && terms_ == 1)
        return y.set_exact(i, (*factors_[0].tensor)[place(0, 0)]);
      y.set(i, steps_ == 0 ? plain_total(place) : stepped_total(place));
    });
  }

 private:
  // Libraries take such a sum before they multiply.
  bool is_summed_alone(const Labelled& factor) const {
    for (size_t label = 0; factors_.size() > 1 && label < summed_.size(); ++label) {
      const auto has_it = [&](const Labelled& other) { return other.has[label]; };
      if (summed_[label] > 1 && has_it(factor) && std::ranges::count_if(factors_, has_it) == 1)
        return true;
    }
    return false;
  }

  // Unsigned arithmetic wraps.
  template <typename Place>
  int64_t integer_total(const Place& place) const {
    note_work(terms_);
    uint64_t total = 0;
    for (int64_t k = 0; k < terms_; ++k) {
      uint64_t term = 1;
      for (size_t f = 0; f < factors_.size(); ++f) term *= factors_[f].tensor->integer(place(f, k));
      total += term;
    }
    return static_cast<int64_t>(total);
  }

  template <typename Place>
  Bounded plain_total(const Place& place) const {
    const Tensor& a = *factors_.front().tensor;
    const Tensor& b = *factors_.back().tensor;
    if (factors_.size() == 1)
      return sum(arithmetic_, terms_, [&](int64_t k) { return a[place(0, k)]; });
    return sum(arithmetic_, terms_, [&](int64_t k) { return a[place(0, k)] * b[place(1, k)]; });
  }

  // In any order of contraction, each intermediate result is a sum of parts of these terms.
  template <typename Place>
  Bounded stepped_total(const Place& place) const {
    const std::optional<OperandFormat>& narrow = arithmetic_.operands;
    const Accumulator held = arithmetic_.sum_format();
    // A matrix unit, which a profile shows by its accumulator, takes factors in the tensors' type.
    const FloatFormat& factor = arithmetic_.accumulator ? arithmetic_.storage : arithmetic_.compute;
    const double each =
        std::max({arithmetic_.u(), factor.unit_roundoff(), roundoff(held.format, held.rounding)}) +
        (narrow ? 2 * roundoff(narrow->format, narrow->rounding) : 0);
    const FloatFormat range = std::ranges::min(
        {arithmetic_.compute, factor, narrow ? narrow->format : factor}, {}, &FloatFormat::max);
    const auto steps = static_cast<double>(steps_);
    double reach = 0;
    Bounded total = sum(arithmetic_, terms_, [&](int64_t k) {
      double term = 1;
      double above_one = 1;
      double below_one = 1;
      for (size_t f = 0; f < factors_.size(); ++f) {
        const double x = (*factors_[f].tensor)[place(f, k)];
        term *= x;
        if (x != 0 && !std::isnan(x)) (std::abs(x) > 1 ? above_one : below_one) *= std::abs(x);
      }
      reach = std::max(reach, above_one);
      const double lost = below_one < range.min_normal() ? underflow_step(arithmetic_, range) : 0;
      const double error = steps * (each * std::abs(term) + lost * above_one);
      return Bounded(term, std::isfinite(error) ? error : 0, nullptr);
    });
    total.noise = 0;  // Results share the errors of their intermediate ones.
    if (std::isinf(reach)) return waive(total, Waiver::non_finite);
    return waive_if(reach * static_cast<double>(terms_) > range.max(), total, Waiver::overflow);
  }

  const Arithmetic& arithmetic_;
  std::vector<Labelled> factors_;
  Labelled result_;
  // By label, with 1 for those of the other kind.
  Shape kept_;
  Shape summed_;
  // The intermediate results that a backend holds.
  int64_t steps_;
  int64_t terms_ = 0;
};

std::vector<Labelled> labelled_inputs(const Call& call, const Equation& equation) {
  std::vector<Labelled> inputs;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    inputs.emplace_back(call.input(i), equation.inputs[i], equation);
  return inputs;
}

void einsum_forward(const Call& call, Expectation& y) {
  const Equation equation = equation_of(call);
  const Labelled result(y[0].values(), equation.output, equation);
  Contraction(call.arithmetic, equation, labelled_inputs(call, equation), result).set(y[0]);
}

void einsum_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Equation equation = equation_of(call);
  for (size_t i = 0; i < call.inputs.size() && dx.has(i); ++i) {
    std::vector<Labelled> factors = labelled_inputs(call, equation);
    const Labelled result = std::exchange(factors[i], {*dy[0], equation.output, equation});
    Contraction(call.arithmetic, equation, std::move(factors), result).set(dx[i]);
  }
}

Violation check_equation(const Call& call) try {
  equation_of(call);
  return std::nullopt;
} catch (const BadEquation& problem) {
  return problem.what();
}

// An element of the output or of a gradient sums over the labels that its tensor lacks.
Violation check_term_count(const Call& call) {
  const Equation equation = equation_of(call);
  const auto extent_of = [&](const std::vector<bool>& has) {
    double count = 1;
    for (size_t label = 0; label < has.size(); ++label)
      count *= has[label] ? 1 : std::max(static_cast<double>(equation.extents[label]), 1.0);
    return count;
  };
  std::vector<bool> in_output(equation.extents.size());
  for (const int64_t label : equation.output) in_output[label] = true;
  double most = extent_of(in_output);
  for (const Labelled& input : labelled_inputs(call, equation))
    most = std::max(most, extent_of(input.has));
  return unless(most <= max_elements, "one has {}", number_text(most));
}

// Terms of random letters, with some of those letters as the output.
std::string draw_equation(Draw& draw) {
  std::string equation;
  std::string used;
  for (int64_t terms = draw.pick({1, 2, 2, 2, 3}); terms > 0; --terms) {
    for (const int64_t letter : slice(draw.permutation(4), 0, draw.integer(0, 3))) {
      equation += "ijKl"[letter];
      if (used.find(equation.back()) == std::string::npos) used += equation.back();
    }
    if (terms > 1) equation += draw.pick({",", ", "});
  }
  if (draw.chance(0.25) && !equation.empty()) return equation;
  equation += "->";
  for (const int64_t i : draw.permutation(std::ssize(used))) {
    if (draw.chance(0.6)) equation += used[i];
  }
  return equation;
}

void draw_einsum(Draw& draw) {
  const std::string equation =
      draw.chance(0.5) ? draw_equation(draw)
                       : draw.pick({"ij,jk->ik", "bij,bkj->bik", "bhqd,bhkd->bhqk", "bqhd,hde->bqe",
                                    "...ij,...jk", "i...j,j...->...i", "...ii->...i", "ii",
                                    "iij,jk", "ij,jk,kl->il", "bi,oij,bj->bo"});
  draw.attribute("equation", equation);
  const Shape batch = draw.integers(draw.integer(0, 2), 1, 3);
  std::map<char, int64_t> extents;
  int64_t points = element_count(batch);
  Shape shape;
  for (const char c : equation.substr(0, equation.find('-')) + ',') {
    if (c == ',') draw.input(std::exchange(shape, {}));
    if (c == '.' && ++extents[c] % 3 == 0) {
      for (const int64_t extent : batch) shape.push_back(draw.chance(0.2) ? 1 : extent);
    }
    if (c < 'A') continue;
    if (!extents.contains(c)) {
      extents[c] = points > 60 ? draw.integer(1, 3) : draw.extent();
      points *= std::max<int64_t>(extents[c], 1);
    }
    shape.push_back(extents[c]);
  }
}

}  // namespace

void add_einsum_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "Einsum",
      .family = "Linear",
      .summary =
          "The product of the inputs, whose axes equation names by letters, summed over the "
          "letters that the output lacks: \"bij,bjk->bik\" is a batched matrix product. A letter "
          "twice in one term takes a diagonal. Without \"->\", the output has the ellipsis and "
          "then the letters that occur once, in ASCII order.",
      .conventions =
          "Each ellipsis stands for the same number of axes, which the output keeps. An axis of "
          "length 1 is broadcast. An empty sum gives 0. Integers wrap.",
      .allowance =
          "A sum of products, as in MatMul, for the output and each gradient. With more than two "
          "factors, or a letter that is summed in one alone, each intermediate result adds a "
          "rounding to each term, and an infinity is not judged. A transpose is exact.",
      .inputs = {input("Inputs", types::numeric).variadic().differentiable().factor()},
      .outputs = {{"Output"}},
      .attributes = {required_attribute("equation", AttributeKind::text)},
      .constraints = {{"equation", "equation is well formed, and fits the inputs", check_equation},
                      {"equation", fmt::format("no sum has over {} terms", max_elements),
                       check_term_count}},
      .infer =
          [](const Call& call) {
            const Equation equation = equation_of(call);
            Shape shape;
            for (const int64_t label : equation.output) shape.push_back(equation.extents[label]);
            return std::vector{TensorType{call.input(0).dtype(), shape}};
          },
      .forward = einsum_forward,
      .backward = einsum_backward,
      .draw = draw_einsum,
  });
}

}  // namespace opconform::linear
