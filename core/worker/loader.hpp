// Loading a plugin's shared library.
#pragma once

#include <string>

#include <opconform/abi.h>

namespace opconform::worker {

/// What its entry point returns. Throws NotLoaded with the system loader's own reason.
const oc_plugin* load_plugin(const std::string& path);

}  // namespace opconform::worker
