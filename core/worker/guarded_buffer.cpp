#include "core/worker/guarded_buffer.hpp"

#include <algorithm>
#include <new>

namespace opconform::worker {
namespace {

constexpr std::align_val_t alignment{256};

// An overrun tends to be a row or a plane long, so the band grows with the tensor.
size_t back_size(size_t size) { return std::clamp<size_t>(size / 8 * 8, 2048, largest_guard); }

}  // namespace

void GuardedBuffer::Free::operator()(std::byte* image) const {
  ::operator delete(image, alignment);
}

GuardedBuffer::GuardedBuffer(const Plugin& plugin, size_t size)
    : size_(size),
      guards_(next_guard_pattern(front_size + back_size(size))),
      image_(static_cast<std::byte*>(::operator new(size + guards_.size(), alignment))) {
  // GCC 12's ranges::copy moves constant bytes one at a time.
  std::copy_n(guards_.data(), front_size, image_.get());
  std::copy_n(&guards_[front_size], guards_.size() - front_size, image_.get() + front_size + size_);
  if (plugin.has_device_memory()) device_.emplace(plugin, whole().size());
}

void GuardedBuffer::fill(const Source& source) {
  source(0, contents());
  if (device_) device_->write(0, whole());
}

void GuardedBuffer::bind(oc_tensor& tensor) const {
  if (device_) return device_->bind(tensor, front_size);
  tensor.offset = front_size;
  tensor.data = contents().data();
}

std::vector<wire::Damage> GuardedBuffer::inspect() {
  using Where = wire::Damage::Where;
  if (device_) device_->read(0, whole());
  std::vector<wire::Damage> damage;
  note_damage(Where::before, -int64_t{front_size}, whole(), guards_.first(front_size), damage);
  note_damage(Where::after, std::ssize(contents()), whole().subspan(front_size + size_),
              guards_.subspan(front_size), damage);
  return damage;
}

}  // namespace opconform::worker
