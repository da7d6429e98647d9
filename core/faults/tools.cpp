#include "core/faults/tools.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/evaluate.hpp"

namespace opconform::faults {
namespace {

void convert_element(Tensor& to, int64_t i, const Tensor& from, int64_t j) {
  if (to.is_floating() == from.is_floating()) {
    to.copy(i, from, j);
  } else {
    put(to, i, from[j]);
  }
}

Corruption all_junk(const KernelRun& run) {
  return with_each_result(
      run, [](const Tensor&) { return true; },
      [](Tensor& result) {
        for (int64_t i = 0; i < result.size(); ++i) put(result, i, junk);
      });
}

Operands fitted_gradients(const Operands& incoming, const Call& call) {
  Operands gradients(call.output_types.size());
  for (size_t i = 0; i < std::min(incoming.size(), gradients.size()); ++i) {
    if (incoming[i]) gradients[i] = share(fitted(*incoming[i], call.output_types[i]));
  }
  return gradients;
}

}  // namespace

Operands evaluate(const Call& call, const Operands* incoming) {
  const Expectation expected =
      incoming != nullptr ? expect_gradients(call, *incoming) : expect_outputs(call);
  Operands results(expected.tensors.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (expected.has(i)) results[i] = share(expected[i].values());
  }
  return results;
}

Corruption misread(const KernelRun& run, Attributes attributes, Operands inputs) try {
  Call call =
      check_call(*run.call.op, std::move(attributes), std::move(inputs), run.call.wanted_outputs);
  call.given_outputs = run.call.given_outputs;
  const Operands incoming = run.is_backward() ? fitted_gradients(*run.incoming, call) : Operands{};
  Operands results = evaluate(call, run.is_backward() ? &incoming : nullptr);
  results.resize(run.right.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!run.right[i]) {
      results[i].reset();
    } else if (!results[i]) {
      results[i] = share(Tensor(run.right[i]->type()));
    } else if (run.is_backward()) {
      results[i] = share(fitted(*results[i], run.right[i]->type()));
    }
  }
  return {results};
} catch (const InvalidCall&) {
  return all_junk(run);
}

Tensor fitted(const Tensor& tensor, const TensorType& type) {
  if (tensor.type() == type) return tensor;
  Tensor other(type);
  if (other.size() == tensor.size() || other.rank() != tensor.rank()) {
    for (int64_t i = 0; i < std::min(other.size(), tensor.size()); ++i) {
      convert_element(other, i, tensor, i);
    }
    return other;
  }
  for_each_index(type.shape, [&](const Index& at, int64_t i) {
    if (std::ranges::equal(at, tensor.shape(), std::less<>())) {
      convert_element(other, i, tensor, flat_index(tensor.shape(), at));
    }
  });
  return other;
}

TensorPtr reshaped(const Tensor& tensor, Shape shape) {
  return share(fitted(tensor, {tensor.dtype(), std::move(shape)}));
}

void put(Tensor& tensor, int64_t i, double value) {
  if (tensor.is_floating()) {
    tensor.set(i, value);
  } else {
    tensor.set_integer(i, std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0);
  }
}

Corruption with_result(const KernelRun& run, size_t position, Tensor wrong) {
  if (!run.right.at(position)) return {};
  Corruption corruption{run.right};
  corruption.results[position] = share(std::move(wrong));
  return corruption;
}

Corruption with_each_result(const KernelRun& run, const std::function<bool(const Tensor&)>& applies,
                            const std::function<void(Tensor&)>& change) {
  Corruption corruption{run.right};
  for (TensorPtr& result : corruption.results) {
    if (!result || !applies(*result)) continue;
    Tensor wrong = *result;
    change(wrong);
    result = share(std::move(wrong));
  }
  return corruption.results != run.right ? corruption : Corruption{};
}

Operands in_memory(Corruption corruption) {
  Operands& results = corruption.results;
  for (const auto& [result, index] : corruption.unwritten) {
    Tensor stale = *results[result];
    put(stale, index, junk);
    results[result] = share(std::move(stale));
  }
  return std::move(results);
}

Tensor incoming_gradient(const KernelRun& run) {
  const TensorPtr& given = run.incoming->at(0);
  return given ? *given : Tensor(run.call.output_types[0]);
}

// The definition shows only whole steps, so it is asked for much finer ones in a wide type.
Corruption truncated_quantisation(const KernelRun& run, size_t scale) {
  constexpr int64_t fineness = 4096;
  Call fine = run.call;
  fine.output_types[0].dtype = DType::int32;
  const Tensor& given = run.input(scale);
  Tensor finer({given.is_floating() ? given.dtype() : DType::float64, given.shape()});
  for (int64_t i = 0; i < finer.size(); ++i) finer.set(i, given[i] / fineness);
  fine.inputs[scale] = share(std::move(finer));
  const TensorPtr shifted = evaluate(fine)[0];
  fine.inputs[scale + 1].reset();
  const TensorPtr steps = evaluate(fine)[0];

  Tensor y = *run.right[0];
  const auto highest = static_cast<int64_t>(highest_integer(y.dtype()));
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t zero_point = shifted->integer(i) - steps->integer(i);
    const int64_t cut = steps->integer(i) / fineness + zero_point;
    y.set_integer(i, std::clamp(cut, lowest_integer(y.dtype()), highest));
  }
  return with_result(run, 0, std::move(y));
}

}  // namespace opconform::faults
