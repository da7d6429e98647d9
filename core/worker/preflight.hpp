// Checks on a plugin before any case, so that a broken set-up is not blamed on its kernels.
#pragma once

#include "core/worker/plugin.hpp"

namespace opconform::worker {

/// Throws PluginFailure unless the memory extension, if there is one, gives back what it was given.
void check_device_memory(const Plugin& plugin);

}  // namespace opconform::worker
