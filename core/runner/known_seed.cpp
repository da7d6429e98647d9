#include "core/runner/known_seed.hpp"

namespace opconform {

void retry_with_known_seed(const Trial& trial, Entrant& entrant, const Expectations& expectations,
                           const RunSettings& settings) try {
  Result& result = entrant.examined.result;
  const std::optional<uint64_t> seed = expectations.seed_to_retry(result);
  if (!seed) return;
  const wire::PluginInfo& plugin = entrant.backend->start();
  if (plugin.status != wire::OpenStatus::ready) return;
  Trial again(trial.spec(), trial.instance().precision(), *seed, settings.trial_kinds);
  Result retried =
      examine(again, *entrant.backend, plugin, settings.timeout, *entrant.profile).result;
  std::tie(retried.case_name, retried.op, retried.ops, retried.plugin, retried.precision) =
      std::tie(result.case_name, result.op, result.ops, result.plugin, result.precision);
  if (expectations.is_as_listed(retried, *seed)) result.as_known_with_seed = seed;
} catch (const CaseError&) {
  // With that seed the case is not valid, so nothing vouches for the finding, and it stays new.
} catch (const Interruption&) {
  // Likewise. The next case finds the link or the device gone, and has it reset.
}

}  // namespace opconform
