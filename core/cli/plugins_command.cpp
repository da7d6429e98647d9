#include <fmt/core.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/settings.hpp"
#include "core/report/text.hpp"

namespace opconform::cli {

Outcome plugins_command(const PluginOptions& options) {
  const Runner runner({.plugins = choose_plugins(options, bundled_plugin_names()),
                       .worker = choose_worker(options)});
  fmt::print("{}", to_text(plugin_table(runner.plugins())));
  for (const PluginRecord& plugin : runner.plugins()) {
    if (plugin.named && plugin.state != PluginState::ready) return Outcome::untrusted;
  }
  return Outcome::clean;
}

}  // namespace opconform::cli
