#include "core/ops/attention/attention_formulas.hpp"

#include <array>
#include <optional>

#include "core/numerics/parallel.hpp"
#include "core/numerics/sum.hpp"
#include "core/ops/attention/attention_noise.hpp"
#include "core/ops/attention/weighted_sums.hpp"
#include "core/ops/common/softmax_row.hpp"

namespace opconform::attention {
namespace {

// x after a kernel has rounded it, or some multiple of it, to `format`. Blockwise kernels round the
// weights before they normalise them, so the error is relative, and not half an ulp of x itself.
Bounded narrowed(const Bounded& x, const FloatFormat& format) {
  const double size = std::abs(x.value);
  if (size == 0 || !std::isfinite(size)) return x;
  if (size > format.max()) return waive(x, Waiver::overflow);
  double lost = 0;
  if (size < format.min_normal()) {
    lost = x.arithmetic->flushes_subnormals ? size : std::min(size, format.min_subnormal() / 2);
  }
  return widened(x, format.unit_roundoff() * (size + x.error) + lost);
}

std::vector<double> side_by_side(const std::vector<const double*>& rows, int64_t width) {
  std::vector<double> all;
  all.reserve(rows.size() * width);
  for (const double* row : rows) all.insert(all.end(), row, row + width);
  return all;
}

// The keys or the values, past and new, by their position in the present cache.
class Cache {
 public:
  struct Row {
    size_t input;
    int64_t start;
  };

  Cache(const Call& call, Operand own, Operand past, const Heads& heads, int64_t past_length)
      : call_(call),
        own_(own),
        past_(past),
        own_heads_(heads),
        past_heads_{heads.batch, heads.count, past_length, heads.size} {}

  int64_t width() const { return own_heads_.size; }
  Row row(int64_t sample, int64_t head, int64_t j) const {
    if (j < past_heads_.length) return {past_, past_heads_.start(sample, head, j)};
    return {own_, own_heads_.start(sample, head, j - past_heads_.length)};
  }
  // The rows of one head.
  std::vector<const double*> rows(int64_t sample, int64_t head) const {
    std::vector<const double*> all(past_heads_.length + own_heads_.length);
    for (int64_t j = 0; j < std::ssize(all); ++j) {
      const Row at = row(sample, head, j);
      all[j] = call_.input(at.input).reals().data() + at.start;
    }
    return all;
  }

 private:
  const Call& call_;
  Operand own_;
  Operand past_;
  Heads own_heads_;
  Heads past_heads_;
};

// One query, and where it is in each tensor.
struct Query {
  int64_t position;
  int64_t q_start;
  int64_t y_start;
  int64_t scores_start;
  int64_t mask_start;
};

// One head of keys and values, and the queries of all heads that share it.
struct Block {
  int64_t sample;
  int64_t head;
  std::vector<const double*> keys;
  std::vector<const double*> values;
  std::vector<Query> queries;
};

// The keys from `first` up to `end`.
struct KeyRange {
  bool has(int64_t j) const { return j >= first && j < end; }

  int64_t first;
  int64_t end;
};

// One query's scores against each key, at every stage.
struct Scores {
  std::array<std::vector<Bounded>, 4> stages;
  // The weights as they enter the product with V.
  std::vector<Bounded> weights;
  // Each element of Y, where V has no say: the weights are NaN, or unknown.
  std::optional<Bounded> decided;
};

// No bound is a window that is wider than any tensor.
int64_t window_size(const Call& call, std::string_view name) {
  constexpr int64_t unbounded = 2 * max_elements;
  const int64_t size = call.has(name) ? call.integer(name) : -1;
  return size < 0 ? unbounded : std::min(size, unbounded);
}

class Formulas {
 public:
  explicit Formulas(const Call& call)
      : call_(call),
        arithmetic_(call.arithmetic),
        sizes_(call),
        keys_(call, key, past_key, sizes_.k, sizes_.past),
        values_(call, value, past_value, sizes_.v, sizes_.past),
        // Kernels apply the scale as its root twice, or fold log2(e) into it.
        scale_(call.real("scale"),
               (8 * arithmetic_.wide_u() + (arithmetic_.evaluation ? 2 * arithmetic_.u() : 0)) *
                   std::abs(call.real("scale")),
               &arithmetic_),
        softcap_(call.read(call.real("softcap"))),
        is_noise_(has_only_stored_noise(arithmetic_) && softcap_.value <= 0),
        left_window_(window_size(call, "left_window_size")),
        right_window_(call.flag("is_causal") ? 0 : window_size(call, "right_window_size")),
        mask_(call.inputs[mask].get()),
        mask_width_(mask_ != nullptr ? mask_->dim(-1) : sizes_.keys) {}

  void forward(Expectation& y) const;
  void backward(const Operands& dy, Expectation& dx) const;

 private:
  // Terms for one block: a row for each query, a column for each key.
  using Table = std::vector<std::vector<Bounded>>;

  template <typename Visit>
  void for_each_block(const Visit& visit) const;
  KeyRange visible_keys(const Block& block, const Query& at) const;
  bool is_masked(const Query& at, int64_t j) const;
  Bounded dot(const double* a, const double* b, int64_t size) const;
  Bounded squashed(const Bounded& score) const;
  Bounded with_mask(const Bounded& score, const Query& at, int64_t j, bool visible) const;
  Scores score(const Block& block, const Query& at, const Bounded* products = nullptr) const;
  double prescaling() const;
  std::vector<Bounded> outputs_in_blocks(const Block& block, std::span<const Query> queries,
                                         const MatrixRef& keys, const MatrixRef& values) const;
  bool set_in_blocks(const Block& block, Expected& y) const;
  std::vector<double> errors_from_stored_scores(const Scores& scores,
                                                const FloatFormat& format) const;
  void normalise(Scores& scores) const;
  void narrow_weights(const Block& block, const double* q, Scores& scores) const;
  void give_no_weight(Scores& scores) const;
  void copy_present(const Cache& cache, const Heads& own, Expected& present) const;

  std::vector<Bounded> logit_gradient(const Block& block, const Scores& scores,
                                      const double* dy) const;
  void set_cache_gradient(const Cache& cache, const Block& block, const Table& factors,
                          const std::vector<const double*>& rows, double scale,
                          const Tensor& incoming, Expectation& dx) const;

  const Call& call_;
  const Arithmetic& arithmetic_;
  Sizes sizes_;
  Cache keys_;
  Cache values_;
  Bounded scale_;
  Bounded softcap_;
  bool is_noise_;
  int64_t left_window_;
  int64_t right_window_;
  const Tensor* mask_;
  int64_t mask_width_;
};

template <typename Visit>
void Formulas::for_each_block(const Visit& visit) const {
  const Heads& q = sizes_.q;
  if (q.length == 0 && sizes_.keys == 0) return;
  const Shape mask_rows = mask_ != nullptr ? slice(mask_->shape(), 0, mask_->rank() - 1) : Shape{};
  const BroadcastIndex mask_row(mask_rows, {q.batch, q.count, q.length});
  const int64_t sharing = q.count / sizes_.k.count;
  for_each_index({q.batch, sizes_.k.count}, [&](const Index& at, int64_t /*flat*/) {
    const int64_t b = at[0];
    Block block{b, at[1], keys_.rows(b, at[1]), values_.rows(b, at[1])};
    for (int64_t h = at[1] * sharing; h < (at[1] + 1) * sharing; ++h) {
      for (int64_t i = 0; i < q.length; ++i) {
        const int64_t row = (b * q.count + h) * q.length + i;
        block.queries.push_back({i, q.start(b, h, i), sizes_.output().start(b, h, i),
                                 row * sizes_.keys, mask_row(row) * mask_width_});
      }
    }
    visit(block);
  });
}

// What the windows, causality, padding and a short mask leave.
KeyRange Formulas::visible_keys(const Block& block, const Query& at) const {
  int64_t end = mask_width_;
  int64_t offset = sizes_.past;
  if (call_.has_input(key_counts)) {
    const int64_t count = call_.input(key_counts).integer(block.sample);
    end = std::min(end, count);
    if (!call_.has_older_meaning()) offset = count - sizes_.q.length;
  }
  const int64_t position = offset + at.position;
  return {position - left_window_, std::min(end, position + right_window_ + 1)};
}

bool Formulas::is_masked(const Query& at, int64_t j) const {
  return mask_ != nullptr && (*mask_)[at.mask_start + j] == (mask_->is_floating() ? -infinity : 0);
}

// Each factor of a score may have been scaled first, which rounds it. A sum of stored terms has one
// of the two roundings already.
double Formulas::prescaling() const {
  return arithmetic_.evaluation ? arithmetic_.u() : 2 * arithmetic_.u();
}

Bounded Formulas::dot(const double* a, const double* b, int64_t size) const {
  const double relative = prescaling();
  return sum(arithmetic_, size, [&](int64_t d) {
    const double term = a[d] * b[d];
    return Bounded(term, std::isfinite(term) ? relative * std::abs(term) : 0, nullptr);
  });
}

Bounded Formulas::squashed(const Bounded& score) const {
  const auto tanh = [](double x) { return std::tanh(x); };
  const Bounded x = score / softcap_;
  return lenient(Leniency::softcap_tanh, elementary(tanh, x, {16, 0, Function::tanh}),
                 elementary(tanh, x, {8, 1}));
}

Bounded Formulas::with_mask(const Bounded& score, const Query& at, int64_t j, bool visible) const {
  if (visible && mask_ == nullptr) return score;
  if (visible)
    return mask_->is_floating() ? score + call_.read((*mask_)[at.mask_start + j]) : score;
  // Adding -inf and overwriting with it differ on NaN and on +inf, which an overflow gives too.
  const bool has_bias = mask_ != nullptr && mask_->is_floating() && j < mask_width_;
  const double bias = has_bias ? (*mask_)[at.mask_start + j] : 0;
  const double highest = score.value + score.error + std::max(bias, 0.0);
  const Bounded hidden{-infinity, 0, &arithmetic_};
  if (highest <= arithmetic_.compute.max() && bias < infinity) return hidden;
  const bool overflows = std::isfinite(score.value) && bias < infinity;
  return waive(hidden, overflows ? Waiver::overflow : Waiver::non_finite);
}

// `products` has the query times each key, if those are known.
Scores Formulas::score(const Block& block, const Query& at, const Bounded* products) const {
  Scores scores;
  for (auto& stage : scores.stages) stage.resize(sizes_.keys);
  const double* q = call_.input(query).reals().data() + at.q_start;
  const KeyRange range = visible_keys(block, at);
  bool is_blind = true;
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    Bounded s = (products != nullptr ? products[j] : dot(q, block.keys[j], sizes_.q.size)) * scale_;
    scores.stages[scaled][j] = s;
    if (softcap_.value > 0) s = squashed(s) * softcap_;
    scores.stages[capped][j] = s;
    const bool visible = range.has(j) && !is_masked(at, j);
    scores.stages[biased][j] = with_mask(s, at, j, visible);
    is_blind = is_blind && !visible;
  }
  if (is_blind) {
    give_no_weight(scores);
  } else {
    normalise(scores);
    if (is_noise_ && !scores.decided) narrow_weights(block, q, scores);
  }
  return scores;
}

void Formulas::narrow_weights(const Block& block, const double* q, Scores& scores) const {
  if (call_.has("softmax_precision") &&
      format_of(call_.dtype("softmax_precision")).digits < arithmetic_.compute.digits)
    return;
  std::vector<Logit> logits(sizes_.keys);
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    logits[j] = {scores.stages[biased][j].value, scores.stages[scaled][j].value};
    for (int64_t d = 0; d < sizes_.q.size; ++d)
      logits[j].squares += std::pow(q[d] * block.keys[j][d] * scale_.value, 2);
  }
  narrow_to_noise(arithmetic_, logits, scores.weights);
  scores.stages[normalised] = scores.weights;
}

// For a query that sees no key. Revision 1 left its zeros unjudged.
void Formulas::give_no_weight(Scores& scores) const {
  Bounded zero = waive_if(call_.op->is_superseded, {0, 0, &arithmetic_}, Waiver::undefined);
  for (const Bounded& logit : scores.stages[biased]) zero = waive(zero, logit.waiver());
  if (zero.is_waived()) scores.decided = zero;
  scores.weights.assign(sizes_.keys, zero);
  scores.stages[normalised] = scores.weights;
}

// A second bound on the weights, far tighter for one near 1: a score that was stored is off alike
// in its own term and in the total, and the two cancel. It may have been stored before scaling too.
// Its other errors do not cancel, since a blockwise gradient computes the scores again.
std::vector<double> Formulas::errors_from_stored_scores(const Scores& scores,
                                                        const FloatFormat& format) const {
  const SoftmaxRow row(arithmetic_, scores.stages[biased]);
  std::vector<double> low(sizes_.keys);
  std::vector<double> high(sizes_.keys);
  double least = 0;
  double most = 0;
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    const double logit = scores.stages[biased][j].value;
    if (logit == -infinity) continue;
    const double slack =
        format.unit_roundoff() * (std::abs(logit) + std::abs(scores.stages[scaled][j].value)) +
        format.min_normal();
    least += low[j] = std::exp(row.log_probability(j).value - slack);
    most += high[j] = std::exp(row.log_probability(j).value + slack);
  }
  std::vector<double> errors(sizes_.keys, infinity);
  for (int64_t j = 0; most < 2 && j < sizes_.keys; ++j) {
    const Bounded p = row.probability(j);
    const double largest = high[j] / (least - low[j] + high[j]);
    const double smallest = low[j] / (most - high[j] + low[j]);
    if (p.value > 0) {
      errors[j] = std::max(largest - p.value, p.value - smallest) + p.error * largest / p.value;
    }
  }
  return errors;
}

void Formulas::normalise(Scores& scores) const {
  const FloatFormat format =
      format_of(call_.has("softmax_precision") ? call_.dtype("softmax_precision")
                                               : call_.input(query).dtype());
  const bool narrows = format.digits < arithmetic_.compute.digits;
  std::vector<Bounded> logits = scores.stages[biased];
  bool sees_any = false;
  for (Bounded& logit : logits) {
    if (narrows && logit.value < -format.max()) logit.value = -infinity;
    if (narrows) logit = narrowed(logit, format);
    sees_any = sees_any || logit.value != -infinity;
  }
  const SoftmaxRow row(arithmetic_, std::move(logits));
  const std::vector<double> limits =
      narrows ? errors_from_stored_scores(scores, format) : std::vector<double>{};
  const Bounded unsure_zero = waive({0, 0, &arithmetic_}, Waiver::non_finite);
  if (!sees_any) {
    scores.decided = unsure_zero;
  } else if (std::isnan(row.probability(0).value)) {
    scores.decided = row.probability(0);
  }
  const FloatFormat value_format = format_of(call_.input(value).dtype());
  scores.weights.resize(sizes_.keys);
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    Bounded p = row.probability(j);
    if (narrows && !p.is_waived() && limits[j] < p.error) p.error = limits[j];
    // Libraries give 0 or NaN if every visible score is -inf, and for the hidden keys of a NaN row.
    const bool hidden = scores.stages[biased][j].value == -infinity;
    if (!sees_any || (scores.decided && hidden)) p = unsure_zero;
    if (narrows) p = narrowed(p, format);
    scores.stages[normalised][j] = p;
    scores.weights[j] = narrows && format == value_format ? p : narrowed(p, value_format);
  }
}

void Formulas::copy_present(const Cache& cache, const Heads& own, Expected& present) const {
  if (present.size() == 0) return;
  for_each_index({own.batch, own.count, sizes_.keys}, [&](const Index& at, int64_t row) {
    const Cache::Row from = cache.row(at[0], at[1], at[2]);
    for (int64_t d = 0; d < own.size; ++d) {
      present.copy(row * own.size + d, call_.input(from.input), from.start + d);
    }
  });
}

// Empty if they cannot be found in blocks.
std::vector<Bounded> Formulas::outputs_in_blocks(const Block& block, std::span<const Query> queries,
                                                 const MatrixRef& keys,
                                                 const MatrixRef& values) const {
  std::vector<const double*> rows;
  for (const Query& at : queries) rows.push_back(call_.input(query).reals().data() + at.q_start);
  const std::vector<double> q = side_by_side(rows, keys.columns);
  std::vector<Bounded> products(queries.size() * keys.rows);
  const Product product{.left = {q.data(), std::ssize(queries), keys.columns},
                        .right = keys.transposed(),
                        .term_error = prescaling()};
  const auto take = [&](int64_t i, int64_t j, const Bounded& total) {
    products[i * keys.rows + j] = total;
  };
  if (!sum_in_blocks(arithmetic_, product, take)) return {};
  WeightTable table;
  for (size_t i = 0; i < queries.size(); ++i) {
    const Scores scores = score(block, queries[i], &products[i * keys.rows]);
    if (scores.decided) return {};
    table.add_row(scores.weights);
  }
  return weighted_sums(arithmetic_, table, values);
}

// Returns whether it could.
bool Formulas::set_in_blocks(const Block& block, Expected& y) const {
  constexpr int64_t most_queries = 96;
  const int64_t count = std::ssize(block.queries);
  if (is_noise_ || call_.wants_output(3) ||
      !suits_blocks(arithmetic_, count, sizes_.q.size, sizes_.keys))
    return false;
  const std::vector<double> keys = side_by_side(block.keys, sizes_.q.size);
  const std::vector<double> values = side_by_side(block.values, sizes_.v.size);
  std::vector<std::vector<Bounded>> groups((count + most_queries - 1) / most_queries);
  const auto start = [&](int64_t group) { return group * count / std::ssize(groups); };
  in_parallel(std::ssize(groups), [&](int64_t g) {
    groups[g] = outputs_in_blocks(
        block, std::span(block.queries).subspan(start(g), start(g + 1) - start(g)),
        {keys.data(), sizes_.keys, sizes_.q.size}, {values.data(), sizes_.keys, sizes_.v.size});
  });
  if (std::ranges::any_of(groups, [](const auto& group) { return group.empty(); })) return false;
  for (int64_t g = 0; g < std::ssize(groups); ++g) {
    for (int64_t i = 0; i < std::ssize(groups[g]); ++i)
      y.set(block.queries[start(g) + i / sizes_.v.size].y_start + i % sizes_.v.size, groups[g][i]);
  }
  return true;
}

void Formulas::forward(Expectation& y) const {
  const int64_t shown = call_.integer("qk_matmul_output_mode");
  for_each_block([&](const Block& block) {
    if (set_in_blocks(block, y[0])) return;
    for (const Query& at : block.queries) {
      const Scores scores = score(block, at);
      for (int64_t d = 0; d < sizes_.v.size; ++d) {
        y[0].set(at.y_start + d, scores.decided ? *scores.decided
                                                : weighted_sum(arithmetic_, scores.weights,
                                                               block.values, d, is_noise_));
      }
      for (int64_t j = 0; call_.wants_output(3) && j < sizes_.keys; ++j) {
        y[3].set(at.scores_start + j, scores.stages[shown][j]);
      }
    }
  });
  copy_present(keys_, sizes_.k, y[1]);
  copy_present(values_, sizes_.v, y[2]);
}

// By the scores with the mask added.
std::vector<Bounded> Formulas::logit_gradient(const Block& block, const Scores& scores,
                                              const double* dy) const {
  const int64_t width = sizes_.v.size;
  std::vector<Bounded> weight_gradient(sizes_.keys);
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    weight_gradient[j] =
        sum(arithmetic_, width, [&](int64_t d) { return dy[d] * block.values[j][d]; });
  }
  // Blockwise kernels find Σ weight · its gradient as Σ dy · Y, from the stored Y.
  std::vector<Bounded> outputs(width);
  std::vector<const double*> incoming(width);
  for (int64_t d = 0; d < width; ++d) {
    outputs[d] = stored(sum(arithmetic_, sizes_.keys, [&](int64_t j) {
      return scores.weights[j].value * block.values[j][d];
    }));
    incoming[d] = dy + d;
  }
  const Bounded through_output = weighted_sum(arithmetic_, outputs, incoming, 0, false);
  std::vector<Bounded> gradient =
      softmax_gradient(arithmetic_, scores.weights, weight_gradient, through_output.error);
  if (is_noise_) {
    narrow_gradient_to_noise(arithmetic_, scores.weights, weight_gradient, through_output.error,
                             gradient);
  }
  return gradient;
}

// The gradient of a cache's row j is Σ factors[i][j] · rows[i], and what its present output got.
void Formulas::set_cache_gradient(const Cache& cache, const Block& block, const Table& factors,
                                  const std::vector<const double*>& rows, double scale,
                                  const Tensor& incoming, Expectation& dx) const {
  const int64_t count = std::ssize(rows);
  const int64_t first_row = (block.sample * sizes_.k.count + block.head) * sizes_.keys;
  std::vector<Bounded> column(count);
  for (int64_t j = 0; j < sizes_.keys; ++j) {
    for (int64_t i = 0; i < count; ++i) column[i] = factors[i][j];
    const Cache::Row to = cache.row(block.sample, block.head, j);
    for (int64_t d = 0; d < cache.width(); ++d) {
      const Bounded own = scaled_sum(arithmetic_, column, rows, d, scale, is_noise_);
      const double passed = incoming[(first_row + j) * cache.width() + d];
      dx[to.input].set(to.start + d, passed == 0 ? own : stored(own) + call_.read(passed));
    }
  }
}

void Formulas::backward(const Operands& dy, Expectation& dx) const {
  std::vector<std::pair<int64_t, Bounded>> mask_terms;
  for_each_block([&](const Block& block) {
    Table weights;
    Table product_gradients;
    std::vector<const double*> queries;
    std::vector<const double*> incoming;
    for (const Query& at : block.queries) {
      Scores scores = score(block, at);
      queries.push_back(call_.input(query).reals().data() + at.q_start);
      incoming.push_back(dy[0]->reals().data() + at.y_start);
      std::vector<Bounded> gradient = logit_gradient(block, scores, incoming.back());
      for (int64_t j = 0; j < sizes_.keys; ++j) {
        Bounded& g = gradient[j] = narrowed(gradient[j], arithmetic_.storage);
        if (dx.has(mask) && j < mask_width_) mask_terms.emplace_back(at.mask_start + j, g);
        if (softcap_.value > 0) {
          const Bounded t = squashed(scores.stages[scaled][j]);
          // A chain of single ops multiplies by the cap first, and divides by it last.
          g = waive(g, waiver_after(g * softcap_)) * (1 - t * t);
          // A kernel that skips a hidden key never meets the NaN in its slope.
          const bool is_hidden = scores.stages[biased][j].value == -infinity;
          g = waive_if(is_hidden && std::isnan(t.value), g, Waiver::non_finite);
        }
        g = g * scale_;
      }
      for (int64_t d = 0; d < sizes_.q.size; ++d) {
        dx[query].set(at.q_start + d,
                      scaled_sum(arithmetic_, gradient, block.keys, d, scale_.value, is_noise_));
      }
      weights.push_back(std::move(scores.weights));
      product_gradients.push_back(std::move(gradient));
    }
    set_cache_gradient(keys_, block, product_gradients, queries, scale_.value, *dy[1], dx);
    set_cache_gradient(values_, block, weights, incoming, 1, *dy[2], dx);
  });
  if (!dx.has(mask)) return;
  dx[mask].set_all(sums(arithmetic_, dx[mask].size(), [&](const auto& add) {
    for (const auto& [i, term] : mask_terms) add(i, term);
  }));
}

}  // namespace

Sizes::Sizes(const Call& call)
    : q(Heads::of(call, query, "q_num_heads")),
      k(Heads::of(call, key, "kv_num_heads")),
      v(Heads::of(call, value, "kv_num_heads")),
      past(call.has_input(past_key) ? call.input(past_key).dim(2) : 0),
      keys(past + k.length) {}

void forward(const Call& call, Expectation& y) { Formulas(call).forward(y); }

void backward(const Call& call, const Operands& dy, Expectation& dx) {
  Formulas(call).backward(dy, dx);
}

}  // namespace opconform::attention
