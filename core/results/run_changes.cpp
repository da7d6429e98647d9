#include "core/results/run_changes.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/results/records_json.hpp"

namespace opconform {
namespace {

class ChangeList {
 public:
  /// `tell` gives one side as text.
  template <typename Record, typename Tell>
  void compare(const std::string& what, const Record& before, const Record& after, const Tell& tell,
               bool is_of_machine = false) {
    // One side may come from a file, which has lost the bytes that are not UTF-8.
    const auto text_of = [&](const Record& record) {
      const std::string text = as_stored(fmt::format("{}", std::invoke(tell, record)));
      return text.empty() ? "none" : text;
    };
    RunChange change{what, text_of(before), text_of(after), is_of_machine};
    if (change.before != change.after) changes.push_back(std::move(change));
  }

  std::vector<RunChange> changes;
};

std::string joined(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words, " "));
}

std::string suite_text(const RunRecord& run) {
  return fmt::format("{} cases, hash {}", run.shard ? run.shard->whole_case_count : run.case_count,
                     run.cases_hash);
}

// Not by their places, since a file may lie elsewhere on each machine.
std::string expectations_text(const RunRecord& run) {
  RunRecord entries{.expectations = run.expectations};
  for (KnownFinding& entry : entries.expectations) entry.place.clear();
  if (entries.expectations.empty()) return "";
  return fmt::format("{} entries, hash {:016x}", entries.expectations.size(),
                     std::hash<std::string>()(to_json_text(entries)));
}

std::string declared_arithmetic(const PluginRecord& plugin) {
  std::vector<std::string> parts;
  parts.reserve(plugin.arithmetic.size());
  for (const auto& [dtype, declared] : plugin.arithmetic) parts.push_back(dtype + ": " + declared);
  return fmt::format("{}", fmt::join(parts, "; "));
}

// They differ between the nodes of a cluster, any of which may be given a shard to resume.
bool is_language_runtime(const std::string& name) {
  constexpr std::array runtimes{"ld-",     "libc.so",  "libdl.so",      "libgcc_s.so",
                                "libm.so", "librt.so", "libpthread.so", "libstdc++.so"};
  return std::ranges::any_of(runtimes, [&](const char* start) { return name.starts_with(start); });
}

// By their bytes, since a driver may unpack its own under a new name each time.
std::map<std::string, std::string> libraries_only_in(const PluginRecord& plugin,
                                                     const PluginRecord& other) {
  std::map<std::string, std::string> hashes;
  for (const LibraryRecord& library : plugin.libraries) {
    if (std::ranges::count(other.libraries, library.hash, &LibraryRecord::hash) == 0)
      hashes[as_stored(library.name)] = library.hash;
  }
  return hashes;
}

void compare_libraries(const PluginRecord& before, const PluginRecord& after, ChangeList& list) {
  if (before.libraries.empty() || after.libraries.empty()) return;
  auto gone = libraries_only_in(before, after);
  auto added = libraries_only_in(after, before);
  for (const auto& [name, hash] : added) gone.try_emplace(name, "none");
  const bool is_elsewhere = as_stored(before.machine) != as_stored(after.machine) ||
                            as_stored(before.device) != as_stored(after.device);
  for (const auto& [name, hash] : gone) {
    list.changes.push_back({fmt::format("the library {} of plugin {}", name, after.label), hash,
                            added.try_emplace(name, "none").first->second, is_elsewhere,
                            !is_language_runtime(name)});
  }
}

std::string profile_summary(const ProfileRecord& profile) {
  if (profile.parts.empty()) return "none";
  return fmt::format("{} ({}hash {})", name_of(profile), profile.is_lenient ? "lenient, " : "",
                     profile.hash);
}

void compare_profiles(const PluginRecord& before, const PluginRecord& after, ChangeList& list) {
  if (!profiles_differ(before.profile, after.profile)) return;
  RunChange change{"the profile of plugin " + after.label, profile_summary(before.profile),
                   profile_summary(after.profile)};
  change.rules.emplace();
  const auto add_own = [&](const char* start, const ProfileRecord& own,
                           const ProfileRecord& other) {
    const std::vector<std::string> others = sentences_of(other);
    for (const std::string& sentence : sentences_of(own)) {
      if (std::ranges::count(others, sentence) == 0) change.rules->push_back(start + sentence);
    }
  };
  add_own("- ", before.profile, after.profile);
  add_own("+ ", after.profile, before.profile);
  list.changes.push_back(std::move(change));
}

void compare_plugins(const PluginRecord& before, const PluginRecord& after, ChangeList& list) {
  const auto compare = [&](const char* what, const auto& tell, bool is_of_machine = false) {
    list.compare(fmt::format("the {} of plugin {}", what, after.label), before, after, tell,
                 is_of_machine);
  };
  compare("binary", &PluginRecord::hash);
  compare("options", [](const PluginRecord& plugin) { return joined(plugin.options); });
  compare("state", [](const PluginRecord& plugin) {
    return plugin.state == PluginState::ready ? "ready" : "not usable";
  });
  if (before.state != PluginState::ready || after.state != PluginState::ready) return;
  compare("version", [](const PluginRecord& plugin) { return plugin.name + " " + plugin.version; });
  compare("device", &PluginRecord::device, true);
  compare("arithmetic", declared_arithmetic, true);
  compare_profiles(before, after, list);
  compare_libraries(before, after, list);
}

}  // namespace

bool profiles_differ(const ProfileRecord& before, const ProfileRecord& after) {
  if (!before.empty() && !after.empty()) return before.hash != after.hash;
  // An early release took no profile, and its record has the other two parts in other keys.
  return has_profile_file(before) || has_profile_file(after);
}

std::vector<RunChange> setting_changes(const RunRecord& before, const RunRecord& after) {
  ChangeList list;
  const auto compare = [&](const char* what, const auto& tell, bool is_of_machine = false) {
    list.compare(what, before, after, tell, is_of_machine);
  };
  compare("the suite", suite_text);
  const bool is_same_suite = list.changes.empty();
  if (!before.data_hash.empty() && !after.data_hash.empty())
    compare("the .npy files of the cases", &RunRecord::data_hash);
  compare("the seed", &RunRecord::seed);
  compare("the precisions", [](const RunRecord& run) { return joined(run.precisions); });
  compare("the known findings", expectations_text);
  compare("the version of opconform", &RunRecord::version);
  compare("the host", &RunRecord::host, true);
  compare("the selection", [](const RunRecord& run) { return joined(run.selection); });
  if (is_same_suite) compare("the hash of the cases' names", &RunRecord::selection_hash);
  compare("the timeout", &RunRecord::timeout);
  compare("the repeats", &RunRecord::repeats);
  compare("the leniencies switched off",
          [](const RunRecord& run) { return joined(run.leniencies_off); });
  return list.changes;
}

std::vector<RunChange> plugin_changes(const RunRecord& before, const RunRecord& after) {
  const auto namesake = [](const RunRecord& run, const PluginRecord& plugin) {
    const auto found = std::ranges::find_if(run.plugins, [&](const PluginRecord& other) {
      return as_stored(other.label) == as_stored(plugin.label);
    });
    return found == run.plugins.end() ? nullptr : &*found;
  };
  ChangeList list;
  for (const PluginRecord& plugin : before.plugins) {
    if (const PluginRecord* now = namesake(after, plugin)) {
      compare_plugins(plugin, *now, list);
    } else {
      list.changes.push_back({"plugin " + plugin.label, "run", "not run"});
    }
  }
  for (const PluginRecord& plugin : after.plugins) {
    if (namesake(before, plugin) == nullptr)
      list.changes.push_back({"plugin " + plugin.label, "not run", "run"});
  }
  return list.changes;
}

std::vector<RunChange> run_changes(const RunRecord& before, const RunRecord& after) {
  std::vector<RunChange> changes = plugin_changes(before, after);
  std::ranges::move(setting_changes(before, after), std::back_inserter(changes));
  return changes;
}

std::string conflicts_in(const std::vector<RunChange>& changes) {
  std::string text;
  for (const RunChange& change : changes) {
    if (!change.is_of_machine) text += (text.empty() ? "" : "; ") + to_string(change);
  }
  return text;
}

std::string to_string(const RunChange& change) {
  return fmt::format("{}: {} -> {}", change.what, change.before, change.after);
}

}  // namespace opconform
