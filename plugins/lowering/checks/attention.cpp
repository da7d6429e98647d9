// Attention, with and without a cache, and rotary embeddings.
#include <algorithm>

#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

struct HeadShape {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t length = 0;
  int64_t size = 0;
};

/// Of an input [batch, heads, length, size], or [batch, length, heads * size].
HeadShape head_shape(Call c, size_t i, std::string_view count_attribute) {
  c.rank_in(i, 3, 4);
  const Dims shape = c.shape(i);
  if (shape.size() == 4) {
    c.integer_in(count_attribute, shape[1], shape[1]);
    return {shape[0], shape[1], shape[2], shape[3]};
  }
  c.integer_in(count_attribute, 1);
  const int64_t heads = c.integer(count_attribute);
  c.require(shape[2] % heads == 0, "an input is not whole heads");
  return {shape[0], heads, shape[1], shape[2] / heads};
}

void attention_attributes(Call c) {
  c.flags("is_causal");
  c.finite("scale softcap");
  c.not_negative("softcap");
  c.integer_in("qk_matmul_output_mode", 0, 3);
  c.integer_in("left_window_size right_window_size", -1);
  c.dtype_in("softmax_precision", "float");
}

void attention(Call c) {
  attention_attributes(c);
  const HeadShape q = head_shape(c, 0, "q_num_heads");
  c.rank_is(1, c.rank(0));
  c.rank_is(2, c.rank(0));
  const HeadShape k = head_shape(c, 1, "kv_num_heads");
  const HeadShape v = head_shape(c, 2, "kv_num_heads");
  c.require(q.batch == k.batch && q.size == k.size, "Q and K differ in batch or head size");
  c.require(q.size > 0, "the heads are empty");
  c.require(k.batch == v.batch && k.heads == v.heads && k.length == v.length,
            "K and V differ in batch, heads or length");
  c.require(k.heads > 0 && q.heads % k.heads == 0, "the heads of K do not divide those of Q");

  c.both_or_neither(4, 5);
  const int64_t past = c.given(4) ? c.dim(4, 2) : 0;
  c.shape_is(4, {k.batch, k.heads, past, k.size});
  c.shape_is(5, {k.batch, k.heads, past, v.size});
  const int64_t keys = past + k.length;
  if (c.given(3)) {
    c.require(c.dim(3, -1) <= keys, "the mask is longer than the keys");
    c.broadcasts_to(3, {q.batch, q.heads, q.length, c.dim(3, -1)});
  }
  c.require(!c.given(4) || !c.given(6), "nonpad_kv_seqlen comes with a past");
  c.shape_is(6, {q.batch});
  c.known_entries_in(6, 0, keys);
}

void rotary_embedding(Call c) {
  const HeadShape x = head_shape(c, 0, "num_heads");
  c.flags("interleaved");
  c.integer_in("rotary_embedding_dim", 0, x.size);
  const int64_t named = c.integer("rotary_embedding_dim");
  const int64_t rotated = named == 0 ? x.size : named;
  c.require(rotated % 2 == 0, "the rotated part is odd");
  c.shape_is(1, c.given(3) ? Dims{any_length, rotated / 2} : Dims{x.batch, x.length, rotated / 2});
  c.shape_is(2, c.shape(1));
  c.shape_is(3, {x.batch, x.length});
  c.known_entries_in(3, 0, c.dim(1, 0) - 1);
}

/// What GroupQueryAttention and PagedAttention share. Returns the size of a head.
int64_t new_tokens(Call c, int64_t rank) {
  c.rank_is(0, rank);
  c.integer_in("num_heads kv_num_heads", 1);
  const int64_t heads = c.integer("num_heads");
  const int64_t key_heads = c.integer("kv_num_heads");
  c.require(heads % key_heads == 0, "kv_num_heads does not divide num_heads");
  c.require(c.dim(0, -1) % heads == 0, "query is not whole heads");
  const int64_t size = c.dim(0, -1) / heads;
  c.shape_is(1, with(c.shape(0), rank - 1, key_heads * size));
  c.shape_is(2, c.shape(1));
  c.shape_is(11, {heads});
  const int64_t window = c.integer("local_window_size");
  c.require(window == -1 || window > 0, "local_window_size is neither -1 nor positive");
  c.not_negative("softcap");
  return size;
}

void group_query_attention(Call c) {
  const int64_t size = new_tokens(c, 3);
  c.require(!c.given(7) && !c.given(8) && !c.given(9), "rotary inputs are not taken");
  const int64_t batch = c.dim(0, 0);
  const int64_t tokens = c.dim(0, 1);
  c.both_or_neither(3, 4);
  const int64_t room = c.given(3) ? c.dim(3, 2) : 0;
  c.shape_is(3, {batch, c.integer("kv_num_heads"), room, size});
  if (c.given(3)) c.shape_is(4, c.shape(3));
  c.shape_is(5, {batch});
  const int64_t total = c.scalar(6, std::max<int64_t>(tokens, 1), unbounded);
  // The entries are the positions of the last tokens.
  if (tokens == total) {
    c.entries(5, 0, total - 1);
  } else {
    c.require(tokens > 0 || batch == 0, "there are no new tokens");
    c.entries(5, tokens - 1, std::min(total, room + tokens) - 1);
  }
  c.shape_is(10, {any_length, any_length, tokens, total});
  c.broadcasts_to(10, {batch, c.integer("num_heads"), tokens, total});
}

void cache_slots(Call c, const Dims& firsts) {
  enum Use : uint8_t { unused, read, written };
  const Dims old = c.entries(6, 0, unbounded);
  const Dims table = host_integers(c.input(7));
  const int64_t pages = c.dim(3, 0);
  const int64_t page_size = c.dim(3, 1);
  const int64_t row = c.dim(7, 1);
  std::vector<Use> uses(pages * page_size, unused);
  for (int64_t b = 0; b < std::ssize(old); ++b) {
    const int64_t length = old[b] + firsts[b + 1] - firsts[b];
    c.require(length <= row * page_size, "a sequence is longer than its pages");
    for (int64_t token = 0; token < length; ++token) {
      const int64_t page = table[b * row + token / page_size];
      c.require(page >= 0 && page < pages, "block_table names a page outside the cache");
      Use& use = uses[page * page_size + token % page_size];
      const bool is_new = token >= old[b];
      c.require(use == unused || (use == read && !is_new), "a new token shares its slot");
      use = is_new ? written : read;
    }
  }
}

void paged_attention(Call c) {
  const int64_t size = new_tokens(c, 2);
  c.require(!c.given(8) && !c.given(9) && !c.given(10),
            "rotary inputs and slot_mapping are not taken");
  c.shape_is(3, {any_length, any_length, c.integer("kv_num_heads"), size});
  c.shape_is(4, c.shape(3));
  c.rank_is(7, 2);
  c.shape_is(6, {c.dim(7, 0)});
  c.shape_is(5, {c.dim(7, 0) + 1});
  const Dims firsts = host_integers(c.input(5));
  c.require(firsts.front() == 0 && firsts.back() == c.dim(0, 0) &&
                std::is_sorted(firsts.begin(), firsts.end()),
            "cumulative_sequence_length does not rise from 0 to the number of tokens");
  cache_slots(c, firsts);
}

constexpr Rule attention_table[] = {
    {"Attention", "float 0 float float|bool? 0? 2? index?", attention},
    {"RotaryEmbedding", "float 0 0 index?", rotary_embedding},
    {"com.microsoft.GroupQueryAttention", "float 0 0 0? 0? i32 i32 0? 0? i64? 0? 0?",
     group_query_attention},
    {"com.microsoft.PagedAttention", "float 0 0 0 0 i32 i32 i32 0? 0? i32? 0?", paged_attention},
};

}  // namespace

Rules attention_rules() { return attention_table; }

}  // namespace opconform::lowering::checks
