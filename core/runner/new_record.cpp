#include "core/runner/new_record.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include <fmt/format.h>
#include <sys/utsname.h>

namespace opconform {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

std::string host_description() {
  utsname host{};
  uname(&host);
  return fmt::format("{} ({} {}, {})", host.nodename, host.sysname, host.release, host.machine);
}

// Sorted, so that two runs can be compared.
std::vector<std::string> selection_words(const Selection& selection) {
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::vector<std::string>& values) {
    for (const std::string& value : values) words.push_back(option + value);
  };
  add("--filter ", selection.globs);
  add("--case ", selection.names);
  add("--op ", selection.ops);
  add("--tag ", selection.tags);
  add("--skip-tag ", selection.skipped_tags);
  for (const ViewForm form : selection.forms)
    words.push_back("--view " + std::string(name_of(form)));
  std::ranges::sort(words);
  return words;
}

}  // namespace

RunRecord new_record(const RunSettings& settings, const Selection& selection, const Plan& plan) {
  RunRecord record{.started = utc_now(),
                   .host = host_description(),
                   .seed = settings.seed,
                   .cases_hash = fmt::format("{:016x}", plan.hash),
                   .case_count = plan.case_count,
                   .selection = selection_words(selection),
                   .selection_hash = fmt::format("{:016x}", plan.names_hash),
                   .timeout = settings.timeout.count(),
                   .repeats = settings.repeats,
                   .leniencies_off = names_of(settings.leniencies.complement())};
  if (plan.data_hash) record.data_hash = fmt::format("{:016x}", *plan.data_hash);
  for (const Precision precision : settings.precisions)
    record.precisions.emplace_back(name_of(precision));
  return record;
}

}  // namespace opconform
