#include "core/ops/common/inner_call.hpp"

#include <span>

#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform {
namespace {

// Held in float64, so that no rounding is left for the store.
Expectation unstored(const Shape& shape) { return {{Expected({DType::float64, shape})}}; }

std::vector<Bounded> as_bounded(const Call& outer, const Expected& results) {
  std::vector<Bounded> all;
  all.reserve(results.size());
  for (int64_t i = 0; i < results.size(); ++i) {
    const std::optional<Waiver> reason = results.waiver(i);
    all.push_back(
        waive({results.values()[i], reason ? 0 : results.allowance(i), &outer.arithmetic}, reason));
  }
  return all;
}

}  // namespace

Call inner_call(const Call& outer, std::string_view op, Attributes attributes, Operands inputs) {
  Call inner = check_call(*find_op(op), std::move(attributes), std::move(inputs));
  inner.arithmetic = outer.arithmetic;
  return inner;
}

Constraint inner_call_is_valid(const std::string& subject, const std::string& rule,
                               std::function<Call(const Call&)> make) {
  return {subject, rule, [make = std::move(make)](const Call& call) -> Violation {
            try {
              make(call);
            } catch (const InvalidCall& error) {
              return error.what();
            }
            return std::nullopt;
          }};
}

std::vector<Bounded> inner_results(const Call& outer, const Call& inner) {
  Expectation y = unstored(inner.output_types[0].shape);
  for (const TensorType& type : std::span(inner.output_types).subspan(1))
    y.tensors.emplace_back(type);
  inner.op->forward(inner, y);
  return as_bounded(outer, y[0]);
}

std::vector<Bounded> inner_slopes(const Call& outer, const Call& inner) {
  const TensorType& type = inner.output_types[0];
  const Operands ones{share(Tensor(type, std::vector<double>(element_count(type.shape), 1)))};
  Expectation dx = unstored(inner.input(0).shape());
  inner.op->backward(inner, ones, dx);
  return as_bounded(outer, dx[0]);
}

}  // namespace opconform
