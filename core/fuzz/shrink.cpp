#include "core/fuzz/shrink.hpp"

#include <unordered_set>

#include "core/cases/write_case.hpp"
#include "core/fuzz/simplify.hpp"
#include "core/tensor/hash.hpp"

namespace opconform::fuzz {

Shrunk shrink(Sketch sketch, const std::function<bool(const Sketch&)>& shows_finding,
              std::chrono::steady_clock::time_point deadline) {
  std::unordered_set<uint64_t> seen;
  const auto is_new = [&](const Sketch& candidate) {
    return seen.insert(hash_bytes(case_text(to_case(candidate, "")))).second;
  };
  is_new(sketch);
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (const Simplification simplify : simplifications()) {
      std::vector<Sketch> candidates = simplify(sketch);
      // A success goes on from the same place: what failed before it would mostly fail again.
      for (size_t next = 0; next < candidates.size();) {
        if (std::chrono::steady_clock::now() >= deadline) return {std::move(sketch), false};
        const Sketch& candidate = candidates[next];
        if (!is_valid(candidate) || !is_new(candidate) || !shows_finding(candidate)) {
          ++next;
          continue;
        }
        sketch = candidate;
        candidates = simplify(sketch);
        has_changed = true;
      }
    }
  }
  return {std::move(sketch), true};
}

}  // namespace opconform::fuzz
