#include "core/wire/memory_file.hpp"

#include <cerrno>
#include <new>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace opconform::wire {
namespace {

// A plugin that could shorten the file would make the host fault as it reads.
constexpr int fixed_size = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

[[noreturn]] void throw_errno(const char* action) {
  if (errno == ENOMEM || errno == ENOSPC) throw std::bad_alloc();
  throw std::system_error(errno, std::generic_category(), action);
}

std::span<std::byte> map_pages(void* where, size_t size, int protection, int flags,
                               int descriptor) {
  if (size == 0) return {};
  void* start = mmap(where, size, protection, flags | MAP_NORESERVE, descriptor, 0);
  if (start == MAP_FAILED) throw_errno("cannot map a tensor");
  return {static_cast<std::byte*>(start), size};
}

template <typename Byte, typename Transfer>
void transfer_all(size_t offset, std::span<Byte> bytes, const Transfer& transfer) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        transfer(&bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count <= 0 && errno != EINTR) throw_errno("cannot copy a shared tensor");
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

// By its number, since the C libraries of older boards lack the function.
MemoryFile::MemoryFile(size_t size)
    : MemoryFile(
          static_cast<int>(syscall(SYS_memfd_create, "tensor", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
          size) {
  if (descriptor_ < 0 || ftruncate(descriptor_, static_cast<off_t>(size)) != 0 ||
      fcntl(descriptor_, F_ADD_SEALS, fixed_size) != 0)
    throw_errno("cannot make a shared tensor");
}

std::optional<MemoryFile> MemoryFile::open(const SharedFile& name, size_t size, bool for_writing) {
  const std::string path =
      "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.descriptor);
  MemoryFile file(::open(path.c_str(), (for_writing ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK),
                  size);
  struct stat status {};
  const bool is_that_file = fstat(file.descriptor_, &status) == 0 &&
                            std::cmp_equal(status.st_size, size) &&
                            (fcntl(file.descriptor_, F_GET_SEALS) & fixed_size) == fixed_size;
  return is_that_file ? std::optional(std::move(file)) : std::nullopt;
}

MemoryFile::MemoryFile(MemoryFile&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}

MemoryFile& MemoryFile::operator=(MemoryFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(size_, other.size_);
  return *this;
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

SharedFile MemoryFile::name() const { return {getpid(), descriptor_}; }

void MemoryFile::write(size_t offset, std::span<const std::byte> bytes) const {
  transfer_all(offset, bytes, [&](auto... rest) { return pwrite(descriptor_, rest...); });
}

void MemoryFile::read(size_t offset, std::span<std::byte> bytes) const {
  transfer_all(offset, bytes, [&](auto... rest) { return pread(descriptor_, rest...); });
}

Mapping::Mapping(size_t size)
    : bytes_(map_pages(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {}

Mapping::Mapping(const MemoryFile& file)
    : bytes_(map_pages(nullptr, file.size(), PROT_READ, MAP_SHARED, file.descriptor())) {}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void Mapping::overlay(size_t offset, const MemoryFile& file) const {
  map_pages(&bytes_[offset], file.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
            file.descriptor());
}

void Mapping::advise(bool is_dense) const {
  madvise(bytes_.data(), bytes_.size(), is_dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

}  // namespace opconform::wire
