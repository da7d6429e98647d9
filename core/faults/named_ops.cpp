#include "core/faults/named_ops.hpp"

#include <algorithm>

#include "core/faults/tools.hpp"

namespace opconform::faults {

OpNames joined(OpNames first, const OpNames& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

GenericKind kind_in(std::string name, std::string summary, const OpNames& ops,
                    const std::function<Corruption(const KernelRun&)>& corrupt) {
  return {std::move(name), std::move(summary),
          [=](const KernelRun& run, const std::string& /*subject*/) {
            return std::ranges::count(ops, run.call.op->name) > 0 && !run.is_backward()
                       ? corrupt(run)
                       : Corruption{};
          },
          [=](const Op& op, bool backward) {
            return GenericKind::Subjects(std::ranges::count(ops, op.name) > 0 && !backward ? 1 : 0);
          },
          true};
}

Corruption misread_each(const KernelRun& run, const std::function<void(size_t, Tensor&)>& change) {
  Operands inputs = run.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    Tensor seen = *inputs[i];
    change(i, seen);
    if (seen.integers() != inputs[i]->integers() ||
        !std::ranges::equal(seen.reals(), inputs[i]->reals(), is_same_value))
      inputs[i] = share(std::move(seen));
  }
  return inputs != run.call.inputs ? misread(run, run.call.attributes, inputs) : Corruption{};
}

}  // namespace opconform::faults
