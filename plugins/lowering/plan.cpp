#include "plugins/lowering/plan.hpp"

#include <functional>
#include <numeric>

namespace opconform::lowering {

int operand_count(Opcode opcode) {
  switch (opcode) {
    case Opcode::constant:
    case Opcode::load:
    case Opcode::position:
      return 0;
    case Opcode::add:
    case Opcode::subtract:
    case Opcode::multiply:
    case Opcode::divide:
    case Opcode::remainder:
    case Opcode::minimum:
    case Opcode::maximum:
    case Opcode::less:
    case Opcode::less_equal:
    case Opcode::equal:
    case Opcode::pow:
    case Opcode::bit_and:
    case Opcode::bit_xor:
    case Opcode::divide_unsigned:
      return 2;
    case Opcode::select:
      return 3;
    default:
      return 1;
  }
}

const oc_tensor& bound_operand(const Buffer& buffer, const sdk::CallView& call) {
  const oc_call& raw = call.raw();
  return *(buffer.storage == Storage::input ? raw.inputs : raw.outputs)[buffer.operand];
}

std::vector<sdk::OutputType> FoundCount::types(const sdk::CallView& call, int64_t count) const {
  std::vector<sdk::OutputType> found(call.output_count());
  for (size_t i = 0; i < found.size(); ++i) {
    if (!call.output(i)) continue;
    found[i] = {call.output(i).dtype(), call.output(i).shape()};
    if (axes.at(i) >= 0) found[i].shape[axes[i]] = count;
  }
  return found;
}

int64_t Loop::outer_count() const {
  return std::accumulate(shape.begin(), shape.end() - inner_rank, int64_t{1}, std::multiplies());
}

int64_t Loop::inner_count() const {
  return std::accumulate(shape.end() - inner_rank, shape.end(), int64_t{1}, std::multiplies());
}

}  // namespace opconform::lowering
