#include "core/ops/common/exact_shape.hpp"

#include "core/ops/constraints.hpp"

namespace opconform {

Constraint has_exact_shape(size_t input, const std::string& name, const std::string& words,
                           std::function<Shape(const Call&)> shape) {
  return {name, fmt::format("{} is {}", name, words),
          [input, shape = std::move(shape)](const Call& call) -> Violation {
            if (!call.has_input(input)) return std::nullopt;
            const Shape& given = call.input(input).shape();
            const Shape wanted = shape(call);
            return unless(given == wanted, "it is {}, not {}", to_string(given), to_string(wanted));
          }};
}

}  // namespace opconform
