#include "core/worker/raw_memory.hpp"

#include <algorithm>

namespace opconform::worker {

RawMemory::RawMemory(const Plugin& plugin, size_t size) : plugin_(plugin) {
  if (!plugin.has_device_memory()) {
    pages_.emplace(size);
    return;
  }
  Message message;
  const oc_status status =
      plugin.memory().allocate(plugin.backend(), size, &buffer_, message.get());
  // It is no bug of a device that it has less memory than that.
  constexpr size_t too_much_to_demand = size_t{1} << 31U;
  message.check(status == OC_ERROR && size >= too_much_to_demand ? OC_UNSUPPORTED : status,
                "allocate");
}

RawMemory::~RawMemory() {
  if (!pages_) plugin_.memory().deallocate(plugin_.backend(), buffer_);
}

void RawMemory::write(size_t offset, std::span<const std::byte> bytes) const {
  if (pages_) {
    std::copy_n(bytes.data(), bytes.size(), pages_->bytes().data() + offset);
    return;
  }
  Message message;
  message.check(plugin_.memory().write(plugin_.backend(), buffer_, offset, bytes.data(),
                                       bytes.size(), message.get()),
                "write");
}

void RawMemory::read(size_t offset, std::span<std::byte> bytes) const {
  if (pages_) {
    std::ranges::copy(pages_->bytes().subspan(offset, bytes.size()), bytes.data());
    return;
  }
  Message message;
  message.check(plugin_.memory().read(plugin_.backend(), buffer_, offset, bytes.data(),
                                      bytes.size(), message.get()),
                "read");
}

void RawMemory::bind(oc_tensor& tensor, size_t offset) const {
  tensor.offset = offset;
  tensor.buffer = buffer_;
  tensor.data = pages_ ? pages_->bytes().data() + offset : nullptr;
}

}  // namespace opconform::worker
