// ONNX Runtime's attention on a cache of pages, for sequences that are packed without padding.
#include <algorithm>
#include <map>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/families.hpp"
#include "core/ops/serving/sequence_attention.hpp"

namespace opconform::serving {
namespace {

enum PagedInput : size_t { key_pages = 3, value_pages, first_tokens, old_counts, page_table };

struct PagedSequence {
  PagedSequence(const Call& call, int64_t number)
      : first(call.input(first_tokens).integer(number)),
        fresh(call.input(first_tokens).integer(number + 1) - first),
        old(call.input(old_counts).integer(number)),
        page_size(call.input(key_pages).dim(1)),
        pages(std::span(call.input(page_table).integers())
                  .subspan(number * call.input(page_table).dim(1), call.input(page_table).dim(1))) {
  }

  int64_t slot(int64_t token) const {
    return pages[token / page_size] * page_size + token % page_size;
  }

  int64_t first;
  int64_t fresh;
  int64_t old;
  int64_t page_size;
  std::span<const int64_t> pages;
};

Sequence::Rows paged_rows(const Call& call, size_t input, const PagedSequence& paged) {
  return [&call, input, &paged, size = HeadSizes(call).size](int64_t head, int64_t token) {
    const bool is_old = token < paged.old;
    const int64_t row = is_old ? paged.slot(token) : paged.first + token - paged.old;
    return &call.input(is_old ? input + 2 : input)
                .reals()[row * call.input(input).dim(1) + head * size];
  };
}

void paged_attention_forward(const Call& call, Expectation& y) {
  const Tensor& q = call.input(0);
  const int64_t size = HeadSizes(call).size;
  const int64_t width = call.input(1).dim(1);
  for (const size_t cache : {1, 2}) {
    for (int64_t i = 0; i < y[cache].size(); ++i) y[cache].copy(i, call.input(cache + 2), i);
  }
  for (int64_t number = 0; number < call.input(old_counts).size(); ++number) {
    const PagedSequence paged(call, number);
    const auto queries = [&](int64_t head, int64_t token) {
      return &q.reals()[(paged.first + token) * q.dim(1) + head * size];
    };
    attend(call,
           {paged.fresh, paged.old + paged.fresh, queries, paged_rows(call, 1, paged),
            paged_rows(call, 2, paged)},
           paged.first * q.dim(1), y[0]);
    for (int64_t i = 0; i < paged.fresh * width; ++i) {
      for (const size_t cache : {1, 2})
        y[cache].copy(paged.slot(paged.old + i / width) * width + i % width, call.input(cache),
                      paged.first * width + i);
    }
  }
}

Violation check_pages(const Call& call) {
  const Shape& shape = call.input(key_pages).shape();
  const HeadSizes sizes(call);
  const bool fits = shape.size() == 4 && shape[1] > 0 && shape[2] == sizes.kv_heads &&
                    shape[3] == sizes.size && shape == call.input(value_pages).shape();
  return unless(fits, "they are {} and {}", to_string(shape),
                to_string(call.input(value_pages).shape()));
}

Violation check_first_tokens(const Call& call) {
  const std::vector<int64_t>& firsts = call.input(first_tokens).integers();
  const bool fits = call.input(first_tokens).shape() == Shape{call.input(page_table).dim(0) + 1} &&
                    firsts.front() == 0 && firsts.back() == call.input(0).dim(0) &&
                    std::ranges::is_sorted(firsts);
  return unless(fits, "it is {}", to_string(firsts));
}

// Sequences may share the pages of a common start, which none of them writes to.
Violation check_slots(const Call& call) {
  std::map<int64_t, bool> is_written;
  for (int64_t number = 0; number < call.input(old_counts).size(); ++number) {
    const PagedSequence paged(call, number);
    if (paged.old < 0 || paged.old + paged.fresh > std::ssize(paged.pages) * paged.page_size)
      return fmt::format("sequence {} has {} old tokens and {} new ones", number, paged.old,
                         paged.fresh);
    for (int64_t token = 0; token < paged.old + paged.fresh; ++token) {
      const int64_t page = paged.pages[token / paged.page_size];
      if (page < 0 || page >= call.input(key_pages).dim(0))
        return fmt::format("there is no page {}", page);
      const auto [other, is_first] = is_written.emplace(paged.slot(token), token >= paged.old);
      if (!is_first && (other->second || token >= paged.old))
        return fmt::format("page {} is written, and shared", page);
    }
  }
  return std::nullopt;
}

void draw_paged_attention(Draw& draw) {
  constexpr int64_t most_pages = 3;
  const int64_t count = draw.integer(1, 3);
  const int64_t page_size = draw.pick({4, 8, 16});
  const Shape old = draw.integers(count, 0, most_pages * page_size - 4);
  Shape firsts{0};
  while (std::ssize(firsts) <= count) firsts.push_back(firsts.back() + draw.pick({1, 1, 2, 4}));
  const DrawnHeads drawn = draw_projections(draw, {firsts.back()});
  const Shape table = draw.permutation(count * most_pages);
  const auto is_used = [&](const Index& at) {
    const int64_t entry = std::ranges::find(table, at[0]) - table.begin();
    return entry % most_pages * page_size + at[1] < old[entry / most_pages];
  };
  for (int i = 0; i < 2; ++i)
    draw_cache(draw, {std::ssize(table), page_size, drawn.kv_heads, drawn.size}, is_used);
  draw.input_list(firsts);
  draw.input_list(old);
  draw.input_of({count, most_pages}, table);
  draw_sinks(draw, drawn.heads);
  draw.outputs(draw.pick({1, 3}));
}

}  // namespace

void add_paged_attention_ops(std::vector<Op>& ops) {
  const auto like_query = [](const char* name) { return input(name, types::floating).like(0); };
  const auto lengths = [](const char* name) { return input(name, {DType::int32}).geometry(); };
  Op op = sequence_attention_op(
      2, {like_query("key_cache").factor(), like_query("value_cache").factor(),
          lengths("cumulative_sequence_length"), lengths("past_seqlens"), lengths("block_table"),
          like_query("cos_cache").optional(), like_query("sin_cache").optional(),
          lengths("slot_mapping").optional()});
  op.name = "com.microsoft.PagedAttention";
  op.summary =
      "Causal attention of query [tokens, heads · size], in which the new tokens of sequence b "
      "start at "
      "cumulative_sequence_length[b]. Its past_seqlens[b] old ones are in the pages that "
      "block_table[b] lists.";
  op.conventions +=
      "No slot is read that holds no token, whatever it holds. The caches come out with the new "
      "tokens "
      "written after the old ones, and the inputs stay as they are.";
  op.outputs = {{"output"},
                {.name = "key_cache_out", .is_optional = true},
                {.name = "value_cache_out", .is_optional = true}};
  op.constraints.insert(
      op.constraints.end(),
      {are_left_out("cos_cache, sin_cache and slot_mapping", {8, 9, 10}),
       {"key_cache", "both caches are [pages, page size, kv_num_heads, size]", check_pages},
       rank_is(page_table, "block_table", 2),
       has_exact_shape(old_counts, "past_seqlens", "[B]",
                       [](const Call& call) { return Shape{call.input(page_table).dim(0)}; }),
       {"cumulative_sequence_length",
        "cumulative_sequence_length has B + 1 entries, which rise from 0 to the number of tokens",
        check_first_tokens},
       {"block_table", "each token has a slot in the cache, and a new one has it alone",
        check_slots}});
  op.infer = [](const Call& call) {
    const TensorType cache{call.input(0).dtype(), call.input(key_pages).shape()};
    return std::vector<TensorType>{{cache.dtype, call.input(0).shape()}, cache, cache};
  };
  op.forward = paged_attention_forward;
  op.draw = draw_paged_attention;
  ops.push_back(std::move(op));
}

}  // namespace opconform::serving
