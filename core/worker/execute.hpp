// Carrying out one request on the plugin.
#pragma once

#include "core/worker/plugin.hpp"

namespace opconform::worker {

/// Asks for shapes, prepares, and runs each wire::Attempt that applies, checking the memory after
/// each run.
wire::Reply execute(const Plugin& plugin, const wire::Request& request);

}  // namespace opconform::worker
