#include "core/worker/operand_memory.hpp"

#include <algorithm>

namespace opconform::worker {

OperandMemory::OperandMemory(const Plugin& plugin, const wire::Request& request, AbiCall& call)
    : request_(request),
      call_(call),
      inputs_(request.inputs.size()),
      outputs_(request.outputs.size()) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!request.inputs[i]) continue;
    inputs_[i].emplace(plugin, request.inputs[i]->bytes.size()).bind(call.input(i));
    load_input(i);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (request.outputs[i]) outputs_[i].emplace(plugin, call.output(i).byte_size);
  }
}

void OperandMemory::arrange(const wire::Attempt& attempt) {
  if (is_in_place()) load_input(attempt_.input);
  attempt_ = attempt;
  const size_t turn = attempt.kind == wire::Attempt::Kind::first ? 0 : 1;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs_[i]) continue;
    std::ranges::fill(outputs_[i]->contents(), poisons_of(request_.outputs[i]->dtype)[turn]);
    outputs_[i]->upload();
    outputs_[i]->bind(call_.output(i));
  }
  if (is_in_place()) inputs_[attempt.input]->bind(call_.output(attempt.output));
}

std::vector<wire::Damage> OperandMemory::inspect() const {
  std::vector<wire::Damage> all;
  for (const bool is_output : {true, false}) {
    const auto& buffers = is_output ? outputs_ : inputs_;
    for (uint32_t i = 0; i < buffers.size(); ++i) {
      if (!buffers[i]) continue;
      buffers[i]->download();
      const bool may_change = is_output || (is_in_place() && i == attempt_.input);
      for (wire::Damage damage :
           buffers[i]->find_damage(may_change ? nullptr : &request_.inputs[i]->bytes)) {
        damage.is_output = is_output;
        damage.operand = i;
        all.push_back(damage);
      }
    }
  }
  return all;
}

std::vector<Bytes> OperandMemory::outputs(const Types& types) const {
  std::vector<Bytes> bytes(outputs_.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto& buffer =
        is_in_place() && i == attempt_.output ? inputs_[attempt_.input] : outputs_[i];
    if (!buffer) continue;
    const std::span filled = buffer->contents().first(byte_size(*types[i]));
    bytes[i].assign(filled.begin(), filled.end());
  }
  return bytes;
}

void OperandMemory::load_input(size_t i) const {
  std::ranges::copy(request_.inputs[i]->bytes, inputs_[i]->contents().begin());
  inputs_[i]->upload();
}

}  // namespace opconform::worker
