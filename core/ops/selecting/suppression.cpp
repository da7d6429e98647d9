// NonMaxSuppression. Each choice decides those after it, so where several are right, the definition
// takes the backend's and goes on from there.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/numerics/work_meter.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/selecting/along_axis.hpp"

namespace opconform::selecting {
namespace {

struct Side {
  Bounded low;
  Bounded high;
};

using Box = std::array<Side, 2>;

Box box_at(const Call& call, int64_t index) {
  Box box;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t at = 4 * index + static_cast<int64_t>(axis);
    const Bounded first = call.read(call.input(0)[at]);
    const Bounded second = call.read(call.input(0)[at + 2]);
    box[axis] = call.flag("center_point_box") ? Side{first - second * 0.5, first + second * 0.5}
                                              : Side{min(first, second), max(first, second)};
  }
  return box;
}

/// A rule that removes a box, as the reference applies it and as an honest backend might.
struct Removal {
  Removal& operator|=(const Removal& other) {
    return *this = {is_usual || other.is_usual, is_possible || other.is_possible,
                    is_certain || other.is_certain};
  }

  bool is_usual = false;
  bool is_possible = false;
  bool is_certain = false;
};

bool is_before(const Side& a, const Side& b) {
  return a.high.value + a.high.error <= b.low.value - b.low.error;
}

Removal overlap_removal(const Box& a, const Box& b, const Bounded& threshold) {
  const auto is_inside_out = [](const Side& side) { return side.high.value < side.low.value; };
  if (std::ranges::any_of(a, is_inside_out) || std::ranges::any_of(b, is_inside_out))
    return {.is_possible = true};
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (is_before(a[axis], b[axis]) || is_before(b[axis], a[axis])) return {};
  }
  const auto area = [](const Box& box) {
    return (box[0].high - box[0].low) * (box[1].high - box[1].low);
  };
  const auto common = [&](size_t axis) {
    return max(min(a[axis].high, b[axis].high) - max(a[axis].low, b[axis].low), 0);
  };
  const Bounded intersection = common(0) * common(1);
  if (intersection.value == 0 && intersection.error == 0) return {};
  const Bounded share = flushable(intersection) / (area(a) + area(b) - intersection);
  const double room = share.error + threshold.error;
  return {.is_usual = fp32_format.round(share.value) > threshold.value,
          .is_possible = !(share.value + room <= threshold.value),
          .is_certain = share.value - room > threshold.value};
}

// ONNX's text keeps a score that equals the threshold, and its evaluator does not.
Removal score_removal(const Call& call, double score) {
  if (!call.has_input(4)) return {};
  const Bounded threshold = call.read(call.input(4)[0]);
  const double room = threshold.error + call.read(score).error;
  return {score <= threshold.value, score - room <= threshold.value,
          score + room < threshold.value};
}

int64_t most_per_class(const Call& call) {
  const int64_t asked = call.has_input(2) ? call.input(2).integer(0) : 0;
  return std::clamp<int64_t>(asked, 0, call.input(0).dim(1));
}

class Suppression {
 public:
  explicit Suppression(const Call& call)
      : call_(call),
        given_(call.given_output(0)),
        threshold_(call.read(call.has_input(3) ? call.input(3)[0] : 0)) {}

  /// Batch, class and box of each selection, in one list.
  std::vector<int64_t> rows() && {
    const Tensor& scores = call_.input(1);
    for (int64_t batch = 0; most_per_class(call_) > 0 && batch < scores.dim(0); ++batch) {
      boxes_.clear();
      for (int64_t k = 0; k < scores.dim(2); ++k)
        boxes_.push_back(box_at(call_, batch * scores.dim(2) + k));
      for (int64_t label = 0; label < scores.dim(1); ++label) select(batch, label);
    }
    return std::move(rows_);
  }

 private:
  struct Candidate {
    int64_t box = 0;
    Bounded score;
    Removal removal;
  };
  /// From the highest score down.
  using Candidates = std::vector<Candidate>;

  Candidates candidates_of(int64_t batch, int64_t label) const {
    const Tensor& scores = call_.input(1);
    Candidates all;
    for (int64_t k = 0; k < scores.dim(2); ++k) {
      const double score = scores[(batch * scores.dim(1) + label) * scores.dim(2) + k];
      if (!std::isnan(score)) all.push_back({k, call_.read(score), score_removal(call_, score)});
    }
    std::ranges::stable_sort(all, std::greater<>(),
                             [](const Candidate& each) { return each.score.value; });
    return all;
  }

  void select(int64_t batch, int64_t label) {
    Candidates left = candidates_of(batch, label);
    for (int64_t count = 0; count < most_per_class(call_); ++count) {
      note_work(16 * std::ssize(left));
      std::erase_if(left, [](const Candidate& each) { return each.removal.is_certain; });
      const auto next = next_of(left, batch, label);
      if (next == left.end()) return;
      const Candidate chosen = *next;
      rows_.insert(rows_.end(), {batch, label, chosen.box});
      for (Candidate& other : left) {
        other.removal |= overlap_removal(boxes_[chosen.box], boxes_[other.box], threshold_);
        other.removal.is_certain |= other.box == chosen.box || outranks(other, chosen);
      }
    }
  }

  static bool outranks(const Candidate& a, const Candidate& b) {
    return a.score.value - a.score.error > b.score.value + b.score.error;
  }

  // The backend's next row, or its end of this class, if that is right. Otherwise the usual one.
  Candidates::const_iterator next_of(const Candidates& left, int64_t batch, int64_t label) const {
    const auto usual =
        std::ranges::find_if(left, [](const Candidate& each) { return !each.removal.is_usual; });
    if (given_ == nullptr) return usual;
    const auto due =
        std::ranges::find_if(left, [](const Candidate& each) { return !each.removal.is_possible; });
    const int64_t at = std::ssize(rows_);
    const auto entry = [&](int64_t k) { return at + k < given_->size() ? (*given_)[at + k] : -1; };
    if (entry(0) != static_cast<double>(batch) || entry(1) != static_cast<double>(label))
      return due == left.end() ? due : usual;
    const auto taken = std::ranges::find_if(
        left, [&](const Candidate& each) { return static_cast<double>(each.box) == entry(2); });
    const bool is_right = taken != left.end() && (due == left.end() || !outranks(*due, *taken));
    return is_right ? taken : usual;
  }

  const Call& call_;
  const Tensor* given_;
  Bounded threshold_;
  std::vector<Box> boxes_;
  std::vector<int64_t> rows_;
};

TensorType rows_type(const std::vector<int64_t>& rows) {
  return {DType::int64, {std::ssize(rows) / 3, 3}};
}

bool has_no_order(const Call& call) {
  const auto has_nan = [&](size_t i) {
    return call.has_input(i) &&
           std::ranges::any_of(call.input(i).reals(), [](double x) { return std::isnan(x); });
  };
  return has_nan(1) || has_nan(4) ||
         !std::ranges::all_of(call.input(0).reals(), [](double x) { return std::isfinite(x); });
}

void suppression_forward(const Call& call, Expectation& y) {
  const std::vector<int64_t> rows = Suppression(call).rows();
  y.tensors[0].emplace(rows_type(rows));
  for (int64_t i = 0; i < y[0].size(); ++i) y[0].set_integer(i, rows[i]);
  if (has_no_order(call)) waive_all(call, Waiver::undefined, y);
}

Violation check_scores_fit(const Call& call) {
  const Tensor& boxes = call.input(0);
  const Tensor& scores = call.input(1);
  return unless(boxes.dim(2) == 4 && boxes.dim(0) == scores.dim(0) && boxes.dim(1) == scores.dim(2),
                "their shapes are {} and {}", to_string(boxes.shape()), to_string(scores.shape()));
}

Violation check_iou_threshold(const Call& call) {
  const double threshold = call.has_input(3) ? call.input(3)[0] : 0;
  return unless(threshold >= 0 && threshold <= 1, "it is {}", threshold);
}

void draw_suppression(Draw& draw) {
  draw.flags_and_choices();
  const int64_t batches = draw.integer(1, 3);
  const int64_t count = draw.extent() * draw.pick({1, 3});
  draw.input({batches, count, 4}, {0.25, 2});
  draw.input({batches, draw.extent(), count}, {-0.5, 1});
  if (draw.chance(0.03)) return;
  draw.input_of(draw.chance(0.5) ? Shape{} : Shape{1}, {draw.pick<int64_t>({1, 2, 5, 100})});
  draw.chance(0.85) ? draw.input({}, {0, 0.7}) : draw.input_tensor(nullptr);
  if (draw.chance(0.6)) draw.input({}, {-0.5, 0.7});
}

}  // namespace

void add_suppression_ops(std::vector<Op>& ops) {
  constexpr TypeSet single{DType::float32};
  Op op{
      .name = "NonMaxSuppression",
      .family = family,
      .summary =
          "For each batch and class in turn, takes the boxes from the highest score down, and "
          "drops each whose intersection over union with one that was taken is above "
          "iou_threshold. Gives a row of batch, class and box for each. A box is two opposite "
          "corners, or with center_point_box its centre and its sizes.",
      .conventions =
          "Without max_output_boxes_per_class, or with one below 1, no box is taken. Of tied "
          "scores any may come first, and one that equals score_threshold may stay or go. A box of "
          "no area overlaps nothing, and one of a negative size may overlap or not. A call with a "
          "NaN, or an infinite coordinate, is not judged.",
      .allowance =
          "An overlap within the rounding of its areas and their quotient of the threshold may "
          "count either way. The later rows must follow from the choice that the backend made.",
      .inputs = {input("boxes", single), input("scores", single),
                 input("max_output_boxes_per_class", types::sizes).optional().geometry(),
                 input("iou_threshold", single).optional(),
                 input("score_threshold", single).optional()},
      .outputs = {{"selected_indices"}},
      .attributes = {flag_attribute("center_point_box", false)},
      .constraints = {rank_is(0, "boxes", 3),
                      rank_is(1, "scores", 3),
                      {"scores", "boxes is [B, N, 4] and scores is [B, C, N]", check_scores_fit},
                      one_element(2, "max_output_boxes_per_class"),
                      one_element(3, "iou_threshold"),
                      one_element(4, "score_threshold"),
                      {"iou_threshold", "iou_threshold is in [0, 1]", check_iou_threshold}},
      .infer = [](const Call& call) { return std::vector{rows_type(Suppression(call).rows())}; },
      .forward = suppression_forward,
      .draw = draw_suppression};
  op.largest_shapes = [](const Call& call) {
    const Tensor& scores = call.input(1);
    return std::vector<Shape>{Shape{most_per_class(call) * scores.dim(0) * scores.dim(1), 3}};
  };
  op.follows_backend = true;
  ops.push_back(std::move(op));
}

}  // namespace opconform::selecting
