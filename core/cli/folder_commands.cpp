// The commands that read report folders.
#include <algorithm>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/cli/commands.hpp"
#include "core/expect/expectations_file.hpp"
#include "core/expect/refresh.hpp"
#include "core/report/diff_text.hpp"
#include "core/report/escape.hpp"
#include "core/report/history_site.hpp"
#include "core/report/terminal.hpp"
#include "core/results/expectations.hpp"
#include "core/results/folder_lock.hpp"
#include "core/results/merge.hpp"
#include "core/results/report_folder.hpp"

namespace opconform::cli {
namespace {

std::string plugin_to_expect(const ExpectOptions& options, const ExpectationsFile& file) {
  std::vector<std::string> labels;
  for (const PluginRecord& plugin : read_run_record(options.folder).plugins)
    labels.push_back(plugin.label);
  std::string label = options.plugin.empty() ? file.plugin : options.plugin;
  if (label.empty() && labels.size() == 1) label = labels.front();
  if (label.empty())
    throw std::invalid_argument("the run has several plugins; name one with --plugin");
  if (std::ranges::count(labels, label) == 0)
    throw std::invalid_argument(options.folder + ": " + unknown_word("plugin", label, labels));
  if (!file.plugin.empty() && file.plugin != label)
    throw std::invalid_argument(options.out + " holds the findings of the plugin " + file.plugin);
  return label;
}

// An entry that matches nothing in such a run has not been fixed, and a finding may be no real one.
void require_trusted(const ExpectOptions& options, const std::string& plugin) {
  const auto refuse = [&](const std::string& problem) {
    throw std::runtime_error(
        fmt::format("{} is left as it is, since the run in {} is NOT TRUSTED: {}", options.out,
                    options.folder, problem));
  };
  const RunRecord run = read_run_record(options.folder);
  Tally tally;
  for_each_result(options.folder, [&](const Result& result) { tally.add(result); });
  const Conclusion conclusion = conclude(run, tally);
  if (conclusion.outcome == Outcome::untrusted || !run.complete)
    refuse(conclusion.problems.front());
  if (!run.shard && tally.plugin(plugin).judged == 0)
    refuse(fmt::format("plugin {} has neither a pass nor a finding", plugin));
}

Outcome make_reports(const std::string& folder) {
  const Report report(folder);
  write_reports(report);
  Terminal terminal(0);
  for (const std::string& warning : report.run.warnings) terminal.warn(warning);
  for (const Result& result : report.listed) terminal.show(result);
  terminal.finish(report);
  return report.conclusion.outcome;
}

}  // namespace

Outcome diff_command(const DiffOptions& options) {
  const Diff diff = diff_runs(options.before, options.after, options.most_examples);
  fmt::print("{}", to_text(diff));
  return diff.outcome();
}

Outcome report_command(const std::string& folder) {
  read_run_record(folder);  // The lock would make a folder of a mistyped name.
  const FolderLock lock(folder);
  return make_reports(folder);
}

Outcome merge_command(const FolderOptions& options) {
  Merge merge({options.folders.begin(), options.folders.end()}, options.out);
  const FolderLock lock(options.out);
  remove_reports(options.out);
  merge.write();
  return make_reports(options.out);
}

Outcome history_command(const FolderOptions& options) {
  const History history = read_history({options.folders.begin(), options.folders.end()});
  const FolderLock lock(options.out);
  write_history_site(history, options.out);
  const auto page = std::filesystem::absolute(options.out).lexically_normal() / html_report_name;
  fmt::print("{} nights; {} results are failing, and {} have been flaky\nHistory: {}\n",
             history.nights.size(), history.failures.size(), history.flakes.size(),
             printable(page.string()));
  return Outcome::clean;
}

Outcome expect_command(const ExpectOptions& options) {
  const std::filesystem::path path = std::filesystem::weakly_canonical(options.out);
  ExpectationsFile file = exists(path) ? read_expectations(options.out) : ExpectationsFile{};
  const std::string plugin = plugin_to_expect(options, file);
  require_trusted(options, plugin);
  if (!exists(path)) file.plugin = plugin;
  Refresh refresh = refresh_expectations(file.entries, options.folder,
                                         {plugin, options.reason, options.prunes, options.keeps});
  file.entries = std::move(refresh.entries);
  if (path.has_parent_path()) make_report_folder(path.parent_path());
  replace_file(path, [&](std::ostream& out) { out << to_json_text(file); });
  for (const KnownFinding& entry : refresh.dropped)
    fmt::print("dropped {}\n", printable(subject_of(entry) + ": " + to_string(entry.excuse)));
  for (const KnownFinding& entry : refresh.replaced)
    fmt::print("replaced {}\n", printable(subject_of(entry) + ": " + to_string(entry.excuse)));
  fmt::print("{} has {} entries: {} new, {} expired, {} that match no result\n",
             printable(options.out), file.entries.size(), refresh.added, refresh.expired,
             refresh.unmatched);
  return Outcome::clean;
}

}  // namespace opconform::cli
