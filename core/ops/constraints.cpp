#include "core/ops/constraints.hpp"

namespace opconform {
namespace {

Constraint rank_constraint(size_t input, const std::string& name, const std::string& wanted,
                           int64_t low, int64_t high) {
  return {name, fmt::format("{} has rank {}", name, wanted), [=](const Call& call) -> Violation {
            if (!call.has_input(input)) return std::nullopt;
            const Tensor& tensor = call.input(input);
            return unless(tensor.rank() >= low && tensor.rank() <= high, "its shape is {}",
                          to_string(tensor.shape()));
          }};
}

std::optional<Shape> try_broadcast(const Call& call) {
  std::optional<Shape> shape = Shape{};
  for (const TensorPtr& tensor : call.inputs) {
    if (tensor && shape) shape = broadcast_shapes(*shape, tensor->shape());
  }
  return shape;
}

}  // namespace

Constraint rank_is(size_t input, const std::string& name, int64_t rank) {
  return rank_constraint(input, name, std::to_string(rank), rank, rank);
}

Constraint rank_at_least(size_t input, const std::string& name, int64_t rank) {
  return rank_constraint(input, name, fmt::format("{} or more", rank), rank, max_rank);
}

Constraint rank_between(size_t input, const std::string& name, int64_t low, int64_t high) {
  return rank_constraint(input, name, fmt::format("{} to {}", low, high), low, high);
}

Constraint one_element(size_t input, const std::string& name) {
  return {name, name + " has one element", [=](const Call& call) -> Violation {
            if (!call.has_input(input)) return std::nullopt;
            const Tensor& tensor = call.input(input);
            return unless(tensor.size() == 1, "its shape is {}", to_string(tensor.shape()));
          }};
}

Constraint axis_in_range(const std::string& attribute) {
  return {attribute, attribute + " is in [-rank, rank)", [=](const Call& call) {
            const int64_t axis = call.integer(attribute);
            const int64_t rank = call.input(0).rank();
            return unless(is_axis(axis, rank), "it is {}, and the rank is {}", axis, rank);
          }};
}

Constraint at_least(const std::string& attribute, int64_t low) {
  const auto check = [=](const Call& call) -> Violation {
    const auto found = call.attributes.find(attribute);
    if (found == call.attributes.end()) return std::nullopt;
    const auto* one = std::get_if<int64_t>(&found->second);
    for (const int64_t value : one != nullptr ? Shape{*one} : call.integers(attribute)) {
      if (value < low) return fmt::format("it has {}", value);
      if (value > max_elements)
        return fmt::format("{} is over the limit of {}", value, max_elements);
    }
    return std::nullopt;
  };
  return {attribute, fmt::format("{} is at least {}", attribute, low), check};
}

Constraint inputs_broadcast() {
  return {"", "the inputs broadcast to one shape", [](const Call& call) -> Violation {
            if (try_broadcast(call)) return std::nullopt;
            std::string shapes;
            for (const TensorPtr& tensor : call.inputs) {
              if (tensor) shapes += (shapes.empty() ? "" : " and ") + to_string(tensor->shape());
            }
            return "their shapes are " + shapes;
          }};
}

Shape broadcast_shape(const Call& call) { return try_broadcast(call).value(); }

}  // namespace opconform
