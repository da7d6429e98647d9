#include <algorithm>

#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"
#include "core/report/text.hpp"

namespace opconform::cli {

Outcome plugins_command(const PluginOptions& options) {
  Runner runner({.plugins = choose_plugins(options, bundled_plugin_names()),
                 .worker = choose_worker(options)});
  fmt::print("{}", to_text(plugin_table(runner.plugins())));
  const std::vector<Result> findings = runner.close();
  for (const Result& finding : findings) {
    fmt::print("\n{} of plugin {}: {}", name_of(finding.verdict), printable(*finding.plugin),
               details_of(finding));
  }
  if (!runner.losses().empty()) throw std::runtime_error(runner.losses().front());
  if (std::ranges::any_of(runner.plugins(), is_unusable)) return Outcome::untrusted;
  return findings.empty() ? Outcome::clean : Outcome::findings;
}

}  // namespace opconform::cli
