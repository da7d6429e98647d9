// Faults in the shapes that a backend finds.
#include <algorithm>

#include "core/faults/generic.hpp"
#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::faults {
namespace {

GenericKind::Subjects finding_shapes(const Op& op, bool backward) {
  return GenericKind::Subjects(op.has_data_shapes() && !backward ? 1 : 0);
}

// `length` gives that of an axis which is shorter than its room, from the two.
Corruption miscounted(const KernelRun& run, int64_t (*length)(int64_t found, int64_t room)) {
  if (!run.call.op->has_data_shapes() || run.is_backward()) return {};
  const std::vector<TensorType> rooms = output_rooms(run.call);
  Corruption corruption{run.right};
  for (size_t i = 0; i < run.right.size(); ++i) {
    if (!run.right[i]) continue;
    Shape shape = run.right[i]->shape();
    const auto [found, room] = std::ranges::mismatch(shape, rooms[i].shape);
    if (found == shape.end()) continue;
    *found = length(*found, *room);
    corruption.results[i] = reshaped(*run.right[i], shape);
  }
  return corruption;
}

Corruption short_count(const KernelRun& run, const std::string& /*subject*/) {
  return miscounted(
      run, [](int64_t found, int64_t /*room*/) { return std::max<int64_t>(found - 1, 0); });
}

Corruption whole_room(const KernelRun& run, const std::string& /*subject*/) {
  return miscounted(run, [](int64_t /*found*/, int64_t room) { return room; });
}

}  // namespace

std::vector<GenericKind> kinds_in_counts() {
  constexpr bool certain = true;
  return {{"short-count", "a count that depends on data is one too small", short_count,
           finding_shapes, certain},
          {"padded-count", "an output is padded with zeros to its largest shape", whole_room,
           finding_shapes, certain}};
}

}  // namespace opconform::faults
