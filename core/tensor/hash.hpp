// The one hash of the project: for random streams, and to identify files in reports.
#pragma once

#include <cstdint>
#include <string_view>

namespace opconform {

/// XXH64. To hash several pieces, pass each result on as the next seed.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

}  // namespace opconform
