// Faults in the caches, the state and the routing of the ops that serve language models.
#include <algorithm>
#include <cmath>

#include "core/faults/named_ops.hpp"
#include "core/faults/tools.hpp"

namespace opconform::faults {
namespace {

constexpr std::string_view cached_attention = "com.microsoft.GroupQueryAttention";
constexpr std::string_view paged_attention = "com.microsoft.PagedAttention";
constexpr std::string_view mixture_of_experts = "com.microsoft.MoE";
constexpr std::string_view selective_scan = "ggml.ssm_scan";
constexpr std::string_view logit_filter = "TopKTopP";

const OpNames cache_readers{cached_attention, paged_attention};

// The kernel sees this one input after `change`.
auto misreading(size_t input, void (*change)(const Call&, Tensor&)) {
  return [=](const KernelRun& run) {
    return misread_each(run, [&](size_t position, Tensor& x) {
      if (position == input) change(run.call, x);
    });
  };
}

// ---- Caches

// The slots without a token get a weight of 0, and are multiplied by it.
Corruption unused_slots(const KernelRun& run) {
  const auto is_nan = [](double x) { return std::isnan(x); };
  if (!run.call.has_input(4) || run.right[0]->size() == 0 ||
      std::ranges::none_of(run.input(4).reals(), is_nan))
    return {};
  Tensor y = *run.right[0];
  y.set(y.size() - 1, std::nan(""));
  return with_result(run, 0, std::move(y));
}

Corruption wide_window(const KernelRun& run) {
  const int64_t window = run.call.integer("local_window_size");
  if (window < 1) return {};
  Attributes attributes = run.call.attributes;
  attributes["local_window_size"] = window + 1;
  return misread(run, attributes, run.call.inputs);
}

Corruption shortest_length(const KernelRun& run) {
  const size_t lengths = run.call.op->name == cached_attention ? 5 : 6;
  return misreading(lengths, [](const Call& /*call*/, Tensor& x) {
    const std::vector<int64_t> given = x.integers();
    for (int64_t i = 0; i < x.size(); ++i) x.set_integer(i, std::ranges::min(given));
  })(run);
}

// Each group gets the keys of the one that is next, which shows only with several groups.
void next_group(const Call& call, Tensor& keys) {
  const int64_t width = keys.dim(-1);
  const Tensor before = keys;
  for (int64_t i = 0; i < keys.size(); ++i)
    keys.copy(i, before, i - i % width + (i + width / call.integer("kv_num_heads")) % width);
}

// Head h takes group h mod G, where it should take h / (H / G).
Corruption heads_by_remainder(const KernelRun& run) {
  const int64_t heads = run.call.integer("num_heads");
  const int64_t groups = run.call.integer("kv_num_heads");
  if (groups == 1 || groups == heads) return {};
  const int64_t size = run.input(0).dim(-1) / heads;
  const auto seat_of = [&](int64_t i) {
    const int64_t head = i / size % heads;
    return i + (head % groups * (heads / groups) + head / groups - head) * size;
  };
  const Corruption seated = misread_each(run, [&](size_t position, Tensor& q) {
    for (int64_t i = 0; position == 0 && i < q.size(); ++i) q.copy(seat_of(i), run.input(0), i);
  });
  if (!seated) return {};
  Tensor y = *run.right[0];
  for (int64_t i = 0; i < y.size(); ++i) y.copy(i, *seated.results[0], seat_of(i));
  return with_result(run, 0, std::move(y));
}

// The first slot of a page is read from the end of the page before it in memory.
void slip_at_page_start(const Call& /*call*/, Tensor& cache) {
  const int64_t slot = cache.dim(2) * cache.dim(3);
  for (int64_t i = slot; i < cache.size(); ++i) {
    if (i / slot % cache.dim(1) == 0) cache.copy(i, cache, i - slot);
  }
}

void pages_in_order(const Call& /*call*/, Tensor& table) {
  for (int64_t i = 0; i < table.size(); ++i) {
    if (i % table.dim(1) > 0) table.set_integer(i, table.integer(i - 1) + 1);
  }
}

// ---- State

void clear_all(const Call& /*call*/, Tensor& x) { x = Tensor(x.type()); }

Corruption initial_state_lost(const KernelRun& run) {
  const std::vector<Input>& inputs = run.call.op->inputs;
  const auto state = std::ranges::find(inputs, "past_state", &Input::name);
  return misreading(state != inputs.end() ? state - inputs.begin() : 0, clear_all)(run);
}

// The last token of each 64 does not reach the state.
void drop_chunk_ends(const Call& /*call*/, Tensor& x) {
  const AxisSplit along(x.shape(), 1);
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t token = i / along.inner % along.length;
    if (token % 64 == 63 && token + 1 < along.length) x.set(i, 0);
  }
}

Corruption chunk_boundary(const KernelRun& run) { return misreading(1, drop_chunk_ends)(run); }

Corruption stale_final_state(const KernelRun& run) {
  const Corruption early = misreading(1, [](const Call& /*call*/, Tensor& x) {
    const AxisSplit along(x.shape(), 1);
    for (int64_t i = 0; i < x.size(); ++i) {
      if (i / along.inner % along.length == along.length - 1) x.set(i, 0);
    }
  })(run);
  return early && early.results[1] ? with_result(run, 1, *early.results[1]) : Corruption{};
}

// ---- Routing and sampling

// The exponential is taken without the largest score taken off.
Corruption unshifted_scores(const KernelRun& run) {
  const size_t scores = run.call.op->name == mixture_of_experts ? 1 : 0;
  const bool overflows = std::ranges::any_of(run.input(scores).reals(),
                                             [](double x) { return x > 89 && std::isfinite(x); });
  if (!overflows || (scores == 0 && !run.call.has_input(2))) return {};
  return with_each_result(run, &Tensor::is_floating, [](Tensor& y) {
    for (int64_t i = 0; i < y.size(); ++i) y.set(i, std::nan(""));
  });
}

// An expert has room for 32 tokens, and the last token is lost if one would get more.
Corruption full_expert(const KernelRun& run) {
  const Tensor& scores = run.input(1);
  std::vector<int64_t> load(scores.dim(1));
  for (int64_t token = 0; token < scores.dim(0); ++token) {
    const auto row = std::span(scores.reals()).subspan(token * scores.dim(1), scores.dim(1));
    ++load[std::ranges::max_element(row) - row.begin()];
  }
  if (std::ranges::max(load) <= 32) return {};
  Tensor y = *run.right[0];
  for (int64_t i = y.size() - y.dim(-1); i < y.size(); ++i) y.set(i, 0);
  return with_result(run, 0, std::move(y));
}

// Of equal scores only the first is seen, so that a tie loses the others.
void hide_equal_scores(const Call& /*call*/, Tensor& scores) {
  const Tensor before = scores;
  for (int64_t i = 0; i < scores.size(); ++i) {
    const auto earlier =
        std::span(before.reals()).subspan(i - i % scores.dim(1), i % scores.dim(1));
    if (scores.dim(1) <= 64 && std::ranges::count(earlier, before[i]) > 0) scores.set(i, -infinity);
  }
}

Corruption lost_tie(const KernelRun& run) {
  return misreading(run.call.op->name == mixture_of_experts ? 1 : 0, hide_equal_scores)(run);
}

void below_whole_row(const Call& call, Tensor& k) {
  for (int64_t i = 0; i < k.size(); ++i)
    k.set_integer(i, std::min(k.integer(i), std::max<int64_t>(call.input(0).dim(1) - 1, 1)));
}

void below_one(const Call& /*call*/, Tensor& p) {
  for (int64_t i = 0; i < p.size(); ++i) p.set(i, std::min(p[i], 0.999));
}

// The most likely token is dropped like any other, if it has more than p by itself.
Corruption empty_nucleus(const KernelRun& run) {
  if (!run.call.has_input(2)) return {};
  Tensor y = *run.right[0];
  for (int64_t i = 0; i < y.size(); ++i) {
    if (run.input(2)[i / y.dim(1)] < 1.0 / static_cast<double>(y.dim(1))) y.set(i, -infinity);
  }
  return with_result(run, 0, std::move(y));
}

}  // namespace

std::vector<GenericKind> kinds_in_serving() {
  const OpNames scans{selective_scan, "LinearAttention"};
  return {
      kind_in("unused-slots", "NaN in a slot without a token reaches the output", cache_readers,
              unused_slots),
      kind_in("wide-window", "a window has one token too many", cache_readers, wide_window),
      kind_in("shortest-length", "each sequence is taken to be as short as the shortest",
              cache_readers, shortest_length),
      kind_in("next-group", "new keys go to the next group of heads", cache_readers,
              misreading(1, next_group)),
      kind_in("heads-by-remainder", "heads are dealt to their groups in turn", cache_readers,
              heads_by_remainder),
      kind_in("page-start", "the first slot of a page is read one slot early", {paged_attention},
              misreading(4, slip_at_page_start)),
      kind_in("pages-in-order", "a sequence's pages are taken to follow each other",
              {paged_attention}, misreading(7, pages_in_order)),
      kind_in("initial-state", "the initial state is read as zero",
              joined(scans, {"CausalConvWithState"}), initial_state_lost),
      kind_in("chunk-boundary", "the last token of a chunk of 64 does not reach the state", scans,
              chunk_boundary),
      kind_in("final-state", "the final state lacks the last token", scans, stale_final_state),
      kind_in("unshifted-scores", "scores above 89 overflow in the softmax",
              {mixture_of_experts, logit_filter}, unshifted_scores),
      kind_in("full-expert", "a token is lost if one expert has more than 32", {mixture_of_experts},
              full_expert),
      kind_in("lost-tie", "of equal scores only the first is seen",
              {mixture_of_experts, logit_filter}, lost_tie),
      kind_in("k-at-its-end", "k cannot be the whole row", {logit_filter},
              misreading(1, below_whole_row)),
      kind_in("p-at-one", "p = 1 still drops the tail", {logit_filter}, misreading(2, below_one)),
      kind_in("p-near-zero", "a small p drops even the most likely token", {logit_filter},
              empty_nucleus),
  };
}

}  // namespace opconform::faults
