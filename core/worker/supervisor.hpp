// Telling a distant host how the worker ended. ssh gives one exit code for a crash and a lost link.
#pragma once

#include "core/worker/host_link.hpp"

namespace opconform::worker {

/// Returns in a child, which goes on as the worker. The parent only sends a heartbeat, and a
/// wire::Death when the child ends. Call it before any thread is started.
void supervise(const HostLink& host);

}  // namespace opconform::worker
