#include "core/runner/rehearsal.hpp"

#include <algorithm>

#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

// Stale state does not depend on size, and each rehearsal costs a copy of the operands.
constexpr int64_t most_rehearsed_bytes = 1 << 16;

// The same range of values, so that a variance stays positive and an index in bounds.
TensorPtr with_other_data(const Tensor& tensor) {
  Tensor other(tensor.type());
  for (int64_t i = 0; i < other.size(); ++i) {
    other.copy(i, tensor, other.size() - 1 - i);
    if (other.is_floating()) other.set(i, other[i] / 2);
  }
  other.round();
  return share(std::move(other));
}

TensorPtr all_equal_to(const TensorType& type, int value) {
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.is_floating() ? tensor.set(i, value) : tensor.set_integer(i, value);
  return share(std::move(tensor));
}

bool is_rehearsable(const TensorType& type) {
  return !shape_problem(type.shape) && byte_size(type) <= 4 * most_rehearsed_bytes;
}

// An empty tensor may have other axes of any length, and then stays as it is.
TensorPtr with_extent(const Tensor& tensor, int64_t axis, int64_t extent) {
  TensorType type = tensor.type();
  type.shape[from_end(axis, tensor.rank())] = extent;
  if (!is_rehearsable(type)) return share(tensor);
  Tensor other(type);
  for (int64_t i = 0; tensor.size() > 0 && i < other.size(); ++i) {
    other.copy(i, tensor, i % tensor.size());
  }
  return share(std::move(other));
}

int64_t byte_count(const wire::Request& request) {
  int64_t bytes = 0;
  for (const auto& input : request.inputs) bytes += input ? std::ssize(input->bytes) : 0;
  for (const auto& output : request.outputs) bytes += output ? byte_size(*output) : 0;
  return bytes;
}

class Rehearser {
 public:
  Rehearser(const wire::Request& request, const Oracle& oracle, size_t node, const Call& call,
            const BackwardStep* backward)
      : request_(request), oracle_(oracle), node_(node), call_(call), backward_(backward) {}

  std::optional<wire::Rehearsal> other_data() const {
    // The forward outputs belong to the forward inputs, so only the incoming gradients can change.
    if (backward_ != nullptr) {
      BackwardStep other = *backward_;
      for (TensorPtr& gradient : other.output_gradients) {
        if (gradient) gradient = with_other_data(*gradient);
      }
      return operands_of(backward_step(oracle_.instance(), node_, &call_, other));
    }
    if (const std::optional<Call> other = with_other_count()) return rehearsal_of(*other);
    for (const bool integers_too : {true, false}) {
      Operands inputs = call_.inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (is_free(i) && (integers_too || inputs[i]->is_floating())) {
          inputs[i] = with_other_data(*inputs[i]);
        }
      }
      const std::optional<Call> other = checked(inputs);
      if (other && output_rooms(*other) == output_rooms(call_)) return rehearsal_of(*other);
    }
    return std::nullopt;
  }

  // Which axis changes first, and which way, differs from case to case.
  wire::Rehearsal other_shapes() const {
    const int64_t variety = is_free(0) ? call_.input(0).size() + call_.input(0).rank() : 0;
    for (int64_t k = 0; is_free(0) && call_.input(0).rank() > 0 && k < 4; ++k) {
      const int64_t axis = (k / 2 + variety) % 3 == 0 ? -1 : 0;
      const int64_t extent = call_.input(0).dim(axis);
      const int64_t other_extent = extent > 1 && variety % 2 == 0 ? extent / 2 : extent + 1;
      const std::optional<Call> other = checked(resized(axis, other_extent, k % 2 == 0));
      if (other && keeps_ranks(*other)) return rehearsal_of(*other);
    }
    return {request_.inputs, request_.outputs};
  }

 private:
  bool is_free(size_t i) const { return call_.has_input(i) && !request_.inputs[i]->shows_values; }

  // The same values in another order would leave every count as it is.
  std::optional<Call> with_other_count() const {
    if (!call_.op->has_data_shapes()) return std::nullopt;
    for (const int value : {1, 0}) {
      Operands inputs = call_.inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (is_free(i)) inputs[i] = all_equal_to(inputs[i]->type(), value);
      }
      std::optional<Call> other = checked(inputs);
      if (other && other->output_types != call_.output_types) return other;
    }
    return std::nullopt;
  }

  Operands resized(int64_t axis, int64_t extent, bool others_follow) const {
    Operands inputs = call_.inputs;
    for (size_t i = 0; i < (others_follow ? inputs.size() : 1); ++i) {
      if (is_free(i) && inputs[i]->rank() > 0 && inputs[i]->lod().empty() &&
          inputs[i]->dim(axis) == call_.input(0).dim(axis)) {
        inputs[i] = with_extent(*inputs[i], axis, extent);
      }
    }
    return inputs;
  }

  bool keeps_ranks(const Call& other) const {
    const auto is_alike = [](const TensorType& a, const TensorType& b) {
      return a.shape.size() == b.shape.size() && is_rehearsable(a);
    };
    return std::ranges::equal(output_rooms(other), call_.output_types, is_alike);
  }

  std::optional<Call> checked(const Operands& inputs) const try {
    Call other = oracle_.call(node_, inputs);
    return other.attributes == call_.attributes ? std::optional(std::move(other)) : std::nullopt;
  } catch (const InvalidCall&) {
    return std::nullopt;
  }

  wire::Rehearsal rehearsal_of(const Call& other) const {
    const Instance& instance = oracle_.instance();
    if (backward_ == nullptr)
      return operands_of(forward_step(instance, node_, &other, other.inputs));
    BackwardStep operands = *backward_;
    operands.inputs = other.inputs;
    for (Operands* tensors : {&operands.outputs, &operands.output_gradients}) {
      for (size_t i = 0; i < tensors->size(); ++i) {
        if ((*tensors)[i]) (*tensors)[i] = share(Tensor(other.output_types[i]));
      }
    }
    return operands_of(backward_step(instance, node_, &other, operands));
  }

  static wire::Rehearsal operands_of(Step step) {
    return {std::move(step.request.inputs), std::move(step.request.outputs)};
  }

  const wire::Request& request_;
  const Oracle& oracle_;
  size_t node_;
  const Call& call_;
  const BackwardStep* backward_;
};

}  // namespace

void add_rehearsals(Step& step, const Oracle& oracle, size_t node, const Call& call,
                    const BackwardStep* backward, bool with_other_shapes) {
  if (byte_count(step.request) > most_rehearsed_bytes) return;
  const Rehearser rehearser(step.request, oracle, node, call, backward);
  step.request.other_data = rehearser.other_data();
  if (with_other_shapes) step.request.other_shapes = rehearser.other_shapes();
}

}  // namespace opconform
