#include "core/worker/guarded_buffer.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/tensor/random.hpp"

namespace opconform::worker {
namespace {

constexpr std::align_val_t alignment{256};
constexpr size_t largest_back_size = 65536;

// An overrun tends to be a row or a plane long, so the band grows with the tensor.
size_t back_size(size_t size) { return std::clamp<size_t>(size / 8 * 8, 2048, largest_back_size); }

// Each buffer has its own pattern, or a copy that overruns two buffers alike would go unseen. Read
// as any floating type the values are large, so that a stray read spoils the result.
std::span<const std::byte> next_pattern(size_t size) {
  constexpr size_t starts = 16384;
  static const std::vector<uint64_t> words = [] {
    RandomStream random(0, "guard bands");
    std::vector<uint64_t> all(starts + 2 * largest_back_size / sizeof(uint64_t));
    for (uint64_t& word : all) word = (random.bits() & 0x07FF07FF07FF07FFU) | 0x7000700070007000U;
    return all;
  }();
  static size_t start = 0;
  start = (start + 6151) % starts;  // An odd step visits every start before it repeats one.
  return std::as_bytes(std::span(words).subspan(start)).first(size);
}

}  // namespace

void GuardedBuffer::Free::operator()(std::byte* image) const {
  ::operator delete(image, alignment);
}

GuardedBuffer::GuardedBuffer(const Plugin& plugin, size_t size)
    : plugin_(plugin),
      size_(size),
      guards_(next_pattern(front_size + back_size(size))),
      image_(static_cast<std::byte*>(::operator new(total_size(), alignment))) {
  std::copy(guards_.begin(), guards_.begin() + front_size, image_.get());
  std::copy(guards_.begin() + front_size, guards_.end(), image_.get() + front_size + size_);
  if (!plugin.has_device_memory()) return;
  Message message;
  message.check(
      plugin.memory().allocate(plugin.backend(), total_size(), &device_buffer_, message.get()),
      "allocate");
}

GuardedBuffer::~GuardedBuffer() {
  if (plugin_.has_device_memory()) plugin_.memory().deallocate(plugin_.backend(), device_buffer_);
}

void GuardedBuffer::upload() const {
  if (!plugin_.has_device_memory()) return;
  Message message;
  message.check(plugin_.memory().write(plugin_.backend(), device_buffer_, 0, image_.get(),
                                       total_size(), message.get()),
                "write");
}

void GuardedBuffer::download() const {
  if (!plugin_.has_device_memory()) return;
  Message message;
  message.check(plugin_.memory().read(plugin_.backend(), device_buffer_, 0, image_.get(),
                                      total_size(), message.get()),
                "read");
}

void GuardedBuffer::bind(oc_tensor& tensor) const {
  tensor.offset = front_size;
  tensor.buffer = device_buffer_;
  tensor.data = plugin_.has_device_memory() ? nullptr : contents().data();
}

std::vector<wire::Damage> GuardedBuffer::find_damage(const Bytes* unchanged) const {
  using Where = wire::Damage::Where;
  std::vector<wire::Damage> damage;
  const auto compare = [&](Where where, int64_t start, std::span<const std::byte> should) {
    const std::byte* is = contents().data() + start;
    if (should.empty() || std::memcmp(is, should.data(), should.size()) == 0) return;
    int64_t first = 0;
    int64_t last = std::ssize(should) - 1;
    while (first < last && is[first] == should[first]) ++first;
    while (last > first && is[last] == should[last]) --last;
    damage.push_back({.where = where, .first_byte = start + first, .last_byte = start + last});
  };
  compare(Where::before, -static_cast<int64_t>(front_size), guards_.first(front_size));
  compare(Where::after, static_cast<int64_t>(size_), guards_.subspan(front_size));
  if (unchanged != nullptr) compare(Where::inside, 0, *unchanged);
  return damage;
}

}  // namespace opconform::worker
