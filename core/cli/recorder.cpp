#include "core/cli/recorder.hpp"

#include <algorithm>

#include "core/cases/names.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/rerun_command.hpp"
#include "core/expect/expectations_file.hpp"
#include "core/report/report.hpp"
#include "core/runner/new_record.hpp"

namespace opconform::cli {
namespace {

bool names_bundled_suite(const std::vector<std::string>& paths) {
  const auto is_suite = [](const std::string& path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, bundled_data("cases"), missing);
  };
  return paths.empty() || std::ranges::any_of(paths, is_suite);
}

// A word without a "/" or a "." is a bundled file's name, unless the user has such a file.
std::string known_findings_path(const std::string& word) {
  std::error_code missing;
  if (word.find_first_of("/.") != std::string::npos ||
      std::filesystem::is_regular_file(word, missing))
    return word;
  std::vector<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(bundled_data("expectations"), missing)) {
    if (equal_ignoring_case(word, names.emplace_back(entry.path().stem()))) return entry.path();
  }
  std::ranges::sort(names);
  throw std::invalid_argument("--expect: " + unknown_word("bundled file", word, names) +
                              " (give any other by its path)");
}

RunRecord record_for(const RunOptions& options, const RunSettings& settings, const Plan& plan) {
  const Selection& selection = options.cases.selection;
  RunRecord record = new_record(settings, selection, plan);
  record.version = OPCONFORM_VERSION;
  record.command = options.command;
  const bool has_case_files = plan.whole_case_count > 0 && !plan.is_of_model;
  record.is_bundled_suite = has_case_files && names_bundled_suite(options.cases.paths);
  for (const std::string& word : options.expectations) {
    std::ranges::move(read_expectations(known_findings_path(word)).entries,
                      std::back_inserter(record.expectations));
  }
  if (options.is_shard)
    record.shard = {selection.shard_index, selection.shard_count, plan.whole_case_count};
  return record;
}

}  // namespace

Recorder::Recorder(const RunOptions& options, const RunSettings& settings, const Plan& plan)
    : options_(options),
      settings_(settings),
      plan_(plan),
      terminal_(plan.case_count),
      journal_(options.out, record_for(options, settings, plan), options.resumes,
               {.on_outdated = [this] { remove_reports(options_.out); },
                .on_warning = [this](const std::string& message) { terminal_.warn(message); }}) {}

void Recorder::set_plugins(const Runner& runner) {
  for (const std::string& warning : runner.warnings()) journal_.warn(warning);
  std::vector<PluginRecord> plugins = runner.plugins();
  for (size_t i = 0; i < plugins.size(); ++i)
    add_probe_command(settings_.plugins.at(i), options_, plugins[i]);
  journal_.set_plugins(plugins);
  for (const Result& result : plan_.invalid) {
    if (!journal_.has(result)) add(result);
  }
}

void Recorder::add(Result result) {
  const bool is_doubtful = is_finding(result.verdict) || result.verdict == Verdict::inconclusive;
  if (is_doubtful && !result.file.empty())
    result.rerun = rerun_command(result, options_, settings_);
  if (journal_.add(result)) terminal_.show(result);
  should_stop_ = should_stop_ || (options_.fails_fast && is_new_finding(result));
}

Outcome Recorder::finish(Runner& runner) {
  for (Result& finding : runner.close()) add(std::move(finding));
  const Conclusion conclusion = journal_.finish(runner.losses());
  Report report(options_.out);
  report.conclusion = conclusion;
  write_reports(report);
  terminal_.finish(report);
  return conclusion.outcome;
}

}  // namespace opconform::cli
