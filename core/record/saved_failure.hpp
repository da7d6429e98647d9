// A finding as a folder that stands alone: to attach to a bug report, or to open in NumPy.
#pragma once

#include <filesystem>

#include "core/runner/examine.hpp"

namespace opconform {

/// Makes a folder under `parent` with case.json, its inputs and expected values as .npy files, and
/// actual-NAME.npy for what the backend gave. Gives the path of the case.
std::filesystem::path save_failure(const std::filesystem::path& parent, const Trial& trial,
                                   uint64_t seed, const Examined& examined);

}  // namespace opconform
