// The reference's answers for the nodes of one case, each computed once.
#pragma once

#include <memory>
#include <vector>

#include "core/cases/instance.hpp"

namespace opconform {

using ExpectationPtr = std::shared_ptr<const Expectation>;

/// Operands are recognised by identity. So plugins that declare the same arithmetic share the
/// answer for a single op, and for those nodes of a graph that read only its inputs.
class Oracle {
 public:
  explicit Oracle(const Instance& instance)
      : instance_(instance), answers_(instance.nodes().size()) {}

  const Instance& instance() const { return instance_; }

  /// With the default arithmetic. The node's op is in the catalogue. Throws InvalidCall.
  Call call(size_t node, const Operands& inputs) const;

  ExpectationPtr outputs(size_t node, const Call& call) { return answer(node, call, nullptr); }
  ExpectationPtr gradients(size_t node, const Call& call, const Operands& incoming) {
    return answer(node, call, &incoming);
  }

 private:
  struct Answer {
    Operands operands;
    Arithmetic arithmetic;
    ExpectationPtr expectation;
  };

  ExpectationPtr answer(size_t node, const Call& call, const Operands* incoming);

  const Instance& instance_;
  std::vector<std::vector<Answer>> answers_;
};

}  // namespace opconform
