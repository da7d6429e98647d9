// opconform-worker: loads one plugin, and runs the calls that the host sends on standard input.
#include <cstdio>
#include <optional>

#include <unistd.h>

#include "core/worker/execute.hpp"
#include "core/worker/host_link.hpp"

namespace opconform::worker {
namespace {

wire::PluginInfo open_plugin(const wire::Open& request, std::optional<Plugin>& plugin) {
  using wire::OpenStatus;
  if (request.version != wire::protocol_version) {
    return {OpenStatus::failed, "the worker and the host are of different releases"};
  }
  try {
    return plugin.emplace(request).describe();
  } catch (const NotLoaded& error) {
    return {OpenStatus::not_loaded, error.what()};
  } catch (const PluginFailure& failure) {
    return {failure.status == OC_ERROR ? OpenStatus::failed : OpenStatus::no_device,
            failure.what()};
  }
}

void serve() {
  const HostLink host;
  std::optional<Plugin> plugin;
  host.send(wire::encode(open_plugin(wire::decode<wire::Open>(host.receive()), plugin)));
  for (Bytes payload = host.receive(); plugin && !payload.empty(); payload = host.receive()) {
    const auto request = wire::decode<wire::Request>(Bytes(std::move(payload)));
    host.send(wire::encode(execute(*plugin, request)));
  }
}

}  // namespace
}  // namespace opconform::worker

int main() try {
  if (isatty(STDIN_FILENO) != 0) {
    std::fputs("opconform-worker is started by opconform, and has no use on its own.\n", stderr);
    return 2;
  }
  opconform::worker::serve();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "opconform-worker: uncaught exception: %s\n", error.what());
  return 2;
}
