#include "core/runner/typed_meaning.hpp"

#include "core/ops/older_meaning.hpp"

namespace opconform {
namespace {

// Returns whether any op has one.
bool use_older_meanings(Case& spec) {
  // In a graph, a second right value would leave all that follows from it unjudged.
  const auto meaning_of = spec.is_graph ? older_meaning_of : either_meaning_of;
  bool found = false;
  for (NodeSpec& node : spec.nodes) {
    const Op*& op = node.node.definition;
    if (const Op* older = op != nullptr ? meaning_of(*op) : nullptr) {
      op = older;
      found = true;
    }
  }
  return found;
}

}  // namespace

bool adopt_typed_meaning(Case& spec, uint64_t seed, std::optional<Trial>& trial,
                         const TrialKinds& kinds) {
  const Precision finest = spec.run_precisions().front();
  const auto disagreement = [&]() -> std::exception_ptr {
    try {
      trial.emplace(spec, finest, seed, kinds).check_typed_values();
      return nullptr;
    } catch (const CaseError&) {
      return std::current_exception();
    }
  };
  const std::exception_ptr with_newest = disagreement();
  if (!with_newest) return false;
  if (use_older_meanings(spec) && !disagreement()) return true;
  std::rethrow_exception(with_newest);
}

}  // namespace opconform
