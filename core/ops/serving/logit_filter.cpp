// The filters that come before a token is sampled.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/softmax_row.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::serving {
namespace {

// The logits that top-k keeps, from the largest down.
std::vector<double> top_logits(std::span<const double> row, int64_t k) {
  std::vector<double> kept(row.begin(), row.end());
  std::ranges::sort(kept, std::greater());
  std::erase_if(
      kept, [least = kept[std::min<size_t>(k, kept.size()) - 1]](double x) { return x < least; });
  return kept;
}

struct Membership {
  bool is_kept = true;
  bool is_in_doubt = false;
};

// By logit. One is kept if those above it have less than p between them.
std::map<double, Membership> nucleus_of(const Call& call, const std::vector<double>& logits,
                                        double p) {
  std::vector<Bounded> read(logits.size());
  std::ranges::transform(logits, read.begin(), [&](double x) { return call.read(x); });
  const SoftmaxRow row(call.arithmetic, read);
  // A running sum may start at either end.
  const double error =
      sum(call.arithmetic, std::ssize(logits), [&](int64_t k) { return row.probability(k); })
          .error +
      2 * call.arithmetic.u();
  std::map<double, Membership> members;
  double above = 0;
  for (int64_t k = 0; k < std::ssize(logits); ++k) {
    // A kernel that sorts may cut between equal logits.
    Membership& member =
        members.try_emplace(logits[k], Membership{p == 1 || above < p}).first->second;
    member.is_in_doubt |=
        p < 1 && k > 0 && (member.is_kept ? !(above < p - error) : !(above >= p + error));
    above += row.probability(k).value;
  }
  return members;
}

void filter_row(const Call& call, int64_t number, Expected& y) {
  const int64_t length = call.input(0).dim(1);
  const auto row = std::span(call.input(0).reals()).subspan(number * length, length);
  const bool is_defined = std::ranges::all_of(row, [](double x) { return x < infinity; }) &&
                          std::ranges::max(row) > -infinity;
  for (int64_t k = 0; !is_defined && k < length; ++k)
    y.waive(number * length + k, Waiver::undefined);
  if (!is_defined) return;
  const std::vector<double> top =
      top_logits(row, call.has_input(1) ? call.input(1).integer(number) : length);
  const auto members = nucleus_of(call, top, call.has_input(2) ? call.input(2)[number] : 1);
  for (int64_t k = 0; k < length; ++k) {
    const auto found = members.find(row[k]);
    const Membership member = found != members.end() ? found->second : Membership{false};
    const double other = member.is_kept ? -infinity : row[k];
    y.set_exact(number * length + k, member.is_kept ? row[k] : -infinity);
    if (member.is_in_doubt) y.also_accept(number * length + k, other, other);
  }
}

Violation check_thresholds(const Call& call) {
  for (int64_t row = 0; row < call.input(0).dim(0); ++row) {
    if (call.has_input(1) && call.input(1).integer(row) < 1)
      return fmt::format("k is {}", call.input(1).integer(row));
    if (call.has_input(2) && !(call.input(2)[row] > 0 && call.input(2)[row] <= 1))
      return fmt::format("p is {}", call.input(2)[row]);
  }
  return unless(call.input(0).dim(1) > 0, "the rows are empty");
}

void draw_logit_filter(Draw& draw) {
  const Shape shape{draw.extent(1), draw.integer(1, 40)};
  draw.input(shape, {-4, 4});
  if (draw.chance(0.7)) {
    draw.input({shape[0]}, {1, static_cast<double>(shape[1] + 1)});
  } else {
    draw.input_tensor(nullptr);
  }
  if (draw.chance(0.7)) draw.input({shape[0]}, {0.05, 1});
}

}  // namespace

void add_logit_filter_ops(std::vector<Op>& ops) {
  const auto one_for_each_row = [](const Call& call) { return Shape{call.input(0).dim(0)}; };
  ops.push_back({
      .name = "TopKTopP",
      .family = "Serving",
      .summary = "The logits [rows, V], with -∞ for those that are not to be sampled. A row keeps "
                 "its k largest. Of "
                 "those it keeps each that has less than p of their softmax above it.",
      .conventions =
          "All that equal the k-th are kept, and p = 1 drops none. Where p falls among equal "
          "logits, each "
          "may be kept or dropped. A row with NaN or +∞, or with only -∞, is not judged.",
      .allowance =
          "Exact. A logit may go either way if the sum above it is within its rounding of p.",
      .inputs = {input("logits", types::floating), input("k", types::index).optional(),
                 input("p", {DType::float32}).optional()},
      .outputs = {{"y"}},
      .constraints = {rank_is(0, "logits", 2),
                      has_exact_shape(1, "k", "[rows]", one_for_each_row),
                      has_exact_shape(2, "p", "[rows]", one_for_each_row),
                      {"logits", "V and k are at least 1, and p is in (0, 1]", check_thresholds}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), call.input(0).shape()}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            for (int64_t row = 0; row < call.input(0).dim(0); ++row) filter_row(call, row, y[0]);
          },
      .draw = draw_logit_filter,
  });
}

}  // namespace opconform::serving
