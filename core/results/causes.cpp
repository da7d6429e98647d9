// A finding with few wrong elements shows no sign, and one bug shows several. So a sign becomes a
// cause only on the evidence of all findings: first those that many ops show, which take in every
// finding that fits them, and then, of what is left, one cause for each op.
#include "core/results/causes.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

// In fewer ops, a sign may be a side effect of bugs that have nothing else in common.
constexpr int64_t fewest_ops_of_a_wide_sign = 3;
// A sign that this many ops show also explains findings in ops that never show it.
constexpr size_t fewest_ops_of_a_general_sign = 8;
constexpr size_t most_ops_named = 4;

/// The findings with one combination of signs, and the sign that they have been put down to.
struct Heap {
  bool shows(Sign own) const { return (signs->shown & bit_of(own)) != 0; }

  const Signs* signs = nullptr;
  int64_t count = 0;
  std::optional<Sign> sign;
};

using Heaps = std::vector<Heap*>;

template <typename Test>
int64_t findings_in(const Heaps& heaps, const Test& test) {
  int64_t count = 0;
  for (const Heap* heap : heaps) count += test(*heap) ? heap->count : 0;
  return count;
}

int64_t findings_in(const Heaps& heaps) {
  return findings_in(heaps, [](const Heap&) { return true; });
}

int64_t showing(const Heaps& heaps, Sign sign) {
  return findings_in(heaps, [&](const Heap& heap) { return heap.shows(sign); });
}

Heaps unexplained(Heaps heaps) {
  std::erase_if(heaps, [](const Heap* heap) { return heap->sign.has_value(); });
  return heaps;
}

std::map<std::string, Heaps> heaps_by_op(const Heaps& heaps) {
  std::map<std::string, Heaps> by_op;
  for (Heap* heap : heaps) by_op[heap->signs->op].push_back(heap);
  return by_op;
}

// The most often shown first.
std::vector<Sign> ranked_signs(const Heaps& heaps) {
  std::array<int64_t, sign_count> counts{};
  std::vector<Sign> signs;
  for (size_t i = 0; i < sign_count; ++i) {
    counts.at(i) = showing(heaps, static_cast<Sign>(i));
    if (counts.at(i) > 0) signs.push_back(static_cast<Sign>(i));
  }
  std::ranges::stable_sort(signs, {}, [&](Sign sign) {
    return std::pair(sign == Sign::slight, -counts.at(static_cast<size_t>(sign)));
  });
  return signs;
}

// Several bugs may strike one tensor, so its elements need not all fit the same sign.
std::optional<Sign> best_of(const std::vector<Sign>& signs, const Heap& heap) {
  SignSet all = 0;
  for (const Sign sign : signs) {
    if (sign != Sign::slight && heap.shows(sign)) return sign;
    all |= bit_of(sign);
  }
  const std::vector<SignSet>& elements = heap.signs->elements;
  if (elements.empty() || std::ranges::any_of(elements, [&](SignSet s) { return (s & all) == 0; }))
    return std::nullopt;
  const SignSet by_all = std::accumulate(elements.begin(), elements.end(), all, std::bit_and());
  const SignSet fitting = by_all != 0 ? by_all : elements.front();
  return *std::ranges::find_if(signs, [&](Sign sign) { return (fitting & bit_of(sign)) != 0; });
}

void put_down_to(const std::vector<Sign>& wide, const Heaps& heaps) {
  std::map<Sign, std::set<std::string>> ops_showing;
  for (const Heap* heap : heaps) {
    for (const Sign sign : wide) {
      if (heap->shows(sign)) ops_showing[sign].insert(heap->signs->op);
    }
  }
  for (const auto& by_op : heaps_by_op(heaps)) {
    std::vector<Sign> possible = wide;
    std::erase_if(possible, [&](Sign sign) {
      const std::set<std::string>& ops = ops_showing[sign];
      return ops.size() < fewest_ops_of_a_general_sign && !ops.contains(by_op.first);
    });
    for (Heap* heap : by_op.second) heap->sign = best_of(possible, *heap);
  }
}

// It must not be mostly a side effect of the causes so far, and must be common in several ops.
bool is_wide(Sign sign, const Heaps& heaps) {
  const Heaps left = unexplained(heaps);
  if (4 * showing(left, sign) < showing(heaps, sign)) return false;
  return std::ranges::count_if(heaps_by_op(left), [&](const auto& by_op) {
           return 4 * showing(by_op.second, sign) >= findings_in(by_op.second);
         }) >= fewest_ops_of_a_wide_sign;
}

void explain_across_ops(const Heaps& heaps) {
  std::vector<Sign> candidates = ranked_signs(heaps);
  std::vector<Sign> wide;
  for (;;) {
    const auto next =
        std::ranges::find_if(candidates, [&](Sign sign) { return is_wide(sign, heaps); });
    if (next == candidates.end()) return;
    wide.push_back(*next);
    candidates.erase(next);
    put_down_to(wide, heaps);
  }
}

// The findings stay together, under a sign only if it is true of nearly all.
void explain_within_op(const Heaps& heaps) {
  const int64_t total = findings_in(heaps);
  for (const Sign sign : ranked_signs(heaps)) {
    const int64_t fitting =
        findings_in(heaps, [&](const Heap& heap) { return best_of({sign}, heap).has_value(); });
    if (4 * showing(heaps, sign) < total || 10 * fitting < 9 * total) continue;
    for (Heap* heap : heaps) heap->sign = sign;
    return;
  }
}

// An op's gradient has a kernel of its own, unless the two are seen to fail together.
std::vector<Heaps> split_by_kernel(const Heaps& heaps) {
  if (std::ranges::any_of(heaps,
                          [](const Heap* heap) { return heap->signs->sides == Sides::both; }))
    return {heaps};
  std::vector<Heaps> parts(2);
  for (Heap* heap : heaps) parts[heap->signs->sides == Sides::backward ? 1 : 0].push_back(heap);
  return parts;
}

Cause cause_without_findings(const Heap& heap, const std::string& plain_title) {
  const Signs& signs = *heap.signs;
  Cause cause{signs.event, signs.plugin, signs.is_known, heap.sign};
  if (heap.sign) cause.title = title_of(*heap.sign);
  cause.title_names_op = cause.title.empty();
  if (cause.title_names_op) cause.title = plain_title;
  return cause;
}

// For wrong values of one plugin. Returns a title for each heap that no sign explains.
std::map<const Heap*, std::string> explain_values(const Heaps& heaps) {
  explain_across_ops(heaps);
  std::map<const Heap*, std::string> titles;
  for (const auto& [op, of_op] : heaps_by_op(unexplained(heaps))) {
    for (const Heaps& part : split_by_kernel(of_op)) {
      explain_within_op(part);
      const bool is_backward = std::ranges::all_of(
          part, [](const Heap* heap) { return heap->signs->sides == Sides::backward; });
      for (const Heap* heap : unexplained(part))
        titles[heap] = (is_backward ? "wrong gradients in " : "wrong values in ") + op;
    }
  }
  return titles;
}

void add_heap(const Heap& heap, Cause& cause) {
  cause.findings += heap.count;
  cause.findings_by_op[heap.signs->op] += heap.count;
  cause.precisions.insert(heap.signs->precision);
  cause.is_backward_only = cause.is_backward_only && heap.signs->sides == Sides::backward;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string ops_text(const Cause& cause) {
  if (cause.findings_by_op.size() > most_ops_named)
    return fmt::format("{} ops", cause.findings_by_op.size());
  std::string text;
  for (const auto& [op, count] : cause.findings_by_op) text += (text.empty() ? "" : ", ") + op;
  return text;
}

}  // namespace

Causes::Causes(const SignCounts& counts) {
  std::vector<Heap> heaps;
  heaps.reserve(counts.size());
  std::map<std::pair<std::string, bool>, Heaps> wrong_values;
  for (const auto& [signs, count] : counts) {
    Heap& heap = heaps.emplace_back(Heap{&signs, count});
    if (signs.event.empty()) wrong_values[{signs.plugin, signs.is_known}].push_back(&heap);
  }
  std::map<const Heap*, std::string> plain_titles;
  for (const auto& [owner, own] : wrong_values) plain_titles.merge(explain_values(own));

  using Group = std::pair<Cause, std::vector<const Signs*>>;
  std::map<std::tuple<std::string, bool, std::string>, Group> by_name;
  for (const Heap& heap : heaps) {
    const Cause cause = cause_without_findings(heap, plain_titles[&heap]);
    Group& group =
        by_name.try_emplace({cause.plugin, cause.is_known, cause.title}, Group{cause, {}})
            .first->second;
    add_heap(heap, group.first);
    group.second.push_back(heap.signs);
  }
  std::vector<Group> groups;
  groups.reserve(by_name.size());
  for (auto& [name, group] : by_name) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, [](const Group& group) {
    return std::pair(group.first.is_known, -group.first.findings);
  });
  for (auto& [cause, members] : groups) {
    for (const Signs* signs : members) positions_.emplace(*signs, causes_.size());
    causes_.push_back(std::move(cause));
  }
}

std::optional<size_t> Causes::find(const Signs& signs) const {
  const auto found = positions_.find(signs);
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<size_t> Causes::find(const Result& result) const {
  return is_finding(result.verdict) ? find(signs_of(result)) : std::nullopt;
}

std::string extent_of(const Cause& cause) {
  std::string text = fmt::format("{}{} result{}", with_commas(cause.findings),
                                 cause.is_known ? " known" : "", cause.findings == 1 ? "" : "s");
  if (!cause.title_names_op)
    text += (cause.is_backward_only ? " in the gradient of " : " in ") + ops_text(cause);
  return fmt::format("{} on {} ({})", text, cause.plugin, fmt::join(cause.precisions, ", "));
}

std::string to_string(const Cause& cause) { return cause.title + ": " + extent_of(cause); }

}  // namespace opconform
