#include "core/worker/operand_memory.hpp"

#include <algorithm>

#include "core/worker/guarded_buffer.hpp"
#include "core/worker/large_buffer.hpp"
#include "core/worker/view_buffer.hpp"

namespace opconform::worker {
namespace {

std::optional<wire::MemoryFile> open_file(const std::optional<wire::SharedFile>& name,
                                          const TensorType& type, bool for_writing) {
  if (!name) return std::nullopt;
  std::optional<wire::MemoryFile> file =
      wire::MemoryFile::open(*name, byte_size(type), for_writing);
  if (!file) throw NotShared();
  return file;
}

std::unique_ptr<OperandBuffer> buffer_for(const Plugin& plugin, const TensorType& type,
                                          const std::optional<View>& view) {
  if (view) return std::make_unique<ViewBuffer>(plugin, type, *view);
  return std::make_unique<GuardedBuffer>(plugin, byte_size(type));
}

template <typename T>
std::optional<T> entry_at(const std::vector<std::optional<T>>& list, size_t i) {
  return i < list.size() ? list[i] : std::nullopt;
}

void note_unlike(const OperandBuffer& buffer, const wire::MemoryFile& file,
                 std::vector<wire::Damage>& damage) {
  Bytes should;
  buffer.visit([&](size_t offset, std::span<const std::byte> piece) {
    should.resize(piece.size());
    file.read(offset, should);
    note_damage(wire::Damage::Where::inside, static_cast<int64_t>(offset), piece, should, damage);
  });
}

}  // namespace

OperandMemory::OperandMemory(const Plugin& plugin, const wire::Request& request, AbiCall& call)
    : request_(request),
      call_(call),
      inputs_(request.inputs.size()),
      outputs_(request.outputs.size()) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::optional<wire::Input>& input = request.inputs[i];
    if (!input) continue;
    auto& [buffer, file] = inputs_[i];
    file = open_file(input->file, input->type, false);
    buffer = file ? std::make_unique<LargeBuffer>(plugin, file->size(), &*file)
                  : buffer_for(plugin, input->type, input->view);
    if (!file) buffer->fill(source_of(i));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::optional<TensorType>& type = request.outputs[i];
    if (!type) continue;
    auto& [buffer, file] = outputs_[i];
    file = open_file(entry_at(request.output_files, i), *type, true);
    buffer = file ? std::make_unique<LargeBuffer>(plugin, file->size(), nullptr)
                  : buffer_for(plugin, *type, entry_at(request.output_views, i));
  }
}

void OperandMemory::arrange(const wire::Attempt& attempt) {
  const bool is_in_place = attempt.kind == wire::Attempt::Kind::in_place;
  const size_t turn = attempt.kind == wire::Attempt::Kind::first ? 0 : 1;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].buffer) inputs_[i].buffer->bind(call_.input(i));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    OperandBuffer* buffer = outputs_[i].buffer.get();
    if (buffer == nullptr) continue;
    buffer->bind(call_.output(i));
    if (is_in_place && i == attempt.output) {
      buffer->fill(source_of(attempt.input));
      buffer->bind(call_.input(attempt.input));
      continue;
    }
    const std::byte poison = poisons_of(request_.outputs[i]->dtype)[turn];
    buffer->fill([&](size_t /*offset*/, std::span<std::byte> room) {
      std::fill(room.data(), room.data() + room.size(), poison);
    });
  }
}

std::vector<wire::Damage> OperandMemory::inspect() {
  std::vector<wire::Damage> all;
  for (const bool is_output : {true, false}) {
    const std::vector<Operand>& operands = is_output ? outputs_ : inputs_;
    for (uint32_t i = 0; i < operands.size(); ++i) {
      if (!operands[i].buffer) continue;
      std::vector<wire::Damage> own = operands[i].buffer->inspect();
      if (!is_output) note_changes(i, own);
      for (const wire::Damage& damage : own)
        all.push_back({is_output, i, damage.where, damage.first_byte, damage.last_byte});
    }
  }
  return all;
}

std::vector<Bytes> OperandMemory::outputs(const Types& types) const {
  std::vector<Bytes> bytes(outputs_.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (!outputs_[i].buffer || outputs_[i].file) continue;
    outputs_[i].buffer->visit([&](size_t /*offset*/, std::span<const std::byte> whole) {
      bytes[i].assign(whole.begin(), whole.begin() + byte_size(*types[i]));
    });
  }
  return bytes;
}

void OperandMemory::write_output_files() const {
  for (const Operand& output : outputs_) {
    if (!output.file) continue;
    output.buffer->visit([&](size_t offset, std::span<const std::byte> piece) {
      output.file->write(offset, piece);
    });
  }
}

bool OperandMemory::matches_output_files() const {
  std::vector<wire::Damage> differences;
  for (const Operand& output : outputs_) {
    if (output.file) note_unlike(*output.buffer, *output.file, differences);
  }
  return differences.empty();
}

OperandBuffer::Source OperandMemory::source_of(size_t input) const {
  return [this, input](size_t offset, std::span<std::byte> room) {
    if (inputs_[input].file) return inputs_[input].file->read(offset, room);
    std::copy_n(request_.inputs[input]->bytes.data() + offset, room.size(), room.data());
  };
}

void OperandMemory::note_changes(size_t input, std::vector<wire::Damage>& damage) const {
  const auto& [buffer, file] = inputs_[input];
  if (file) return note_unlike(*buffer, *file, damage);
  buffer->visit([&](size_t /*offset*/, std::span<const std::byte> whole) {
    note_damage(wire::Damage::Where::inside, 0, whole, request_.inputs[input]->bytes, damage);
  });
}

}  // namespace opconform::worker
