#include "core/tensor/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace opconform {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH64(bytes.data(), bytes.size(), seed);
}

}  // namespace opconform
