#include "core/runner/journal.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/results/run_changes.hpp"

namespace opconform {
namespace {

std::string shard_text(const RunRecord& run) {
  return run.shard ? fmt::format("{}/{}", run.shard->index, run.shard->count) : "none";
}

// `bench` must not take results that `run` did not time.
std::string command_name(const RunRecord& run) {
  return run.command.size() > 1 ? run.command[1] : "none";
}

bool has_library_hashes(const RunRecord& run) {
  return std::ranges::any_of(run.plugins,
                             [](const PluginRecord& plugin) { return !plugin.libraries.empty(); });
}

// Cases that cannot be read may share a name.
uint64_t key_of(const Result& result) {
  return result_key(result.case_name, result.plugin.value_or(""),
                    result.precision.value_or(result.message));
}

}  // namespace

Journal::Journal(std::filesystem::path folder, RunRecord record, bool resumes, Hooks hooks)
    : folder_(std::move(folder)),
      lock_(folder_),
      record_(std::move(record)),
      hooks_(std::move(hooks)),
      expectations_(record_) {
  if (resumes && has_begun(folder_)) return;
  // In this order, no moment shows the last run's verdict beside the new run's results.
  hooks_.on_outdated();
  write_run_record(folder_, record_);
  log_.emplace(folder_);
}

void Journal::set_plugins(const std::vector<PluginRecord>& plugins) {
  record_.plugins = plugins;
  if (!log_) take_over_earlier_run();
  warn_of_strangers();
  write_run_record(folder_, record_);
}

void Journal::warn_of_strangers() {
  std::set<std::string> strangers;
  for (const KnownFinding& entry : record_.expectations) strangers.insert(entry.plugin);
  for (const PluginRecord& plugin : record_.plugins) strangers.erase(plugin.label);
  for (const std::string& label : strangers) {
    if (!label.empty())
      warn("there are known findings of the plugin " + label + ", which is not run");
  }
}

void Journal::require_same_run(const RunRecord& earlier) {
  std::vector<RunChange> changes = run_changes(earlier, record_);
  if (shard_text(earlier) != shard_text(record_))
    changes.push_back({"the shard", shard_text(earlier), shard_text(record_)});
  if (command_name(earlier) != command_name(record_))
    changes.push_back({"the command", command_name(earlier), command_name(record_)});
  for (RunChange& change : changes) change.is_of_machine &= !change.bars_reuse;
  if (const std::string conflicts = conflicts_in(changes); !conflicts.empty()) {
    throw std::runtime_error(fmt::format("cannot resume the run in {}, which differs in {}",
                                         folder_.string(), conflicts));
  }
  for (const RunChange& change : plugin_changes(earlier, record_))
    warn("the reused results differ from the new ones in " + to_string(change));
  if (!has_library_hashes(earlier) && has_library_hashes(record_)) {
    warn(
        "the run to resume has no hashes of its libraries and .npy files, so a change to them "
        "cannot be seen");
  }
}

void Journal::take_over_earlier_run() {
  const RunRecord earlier = read_run_record(folder_);
  require_same_run(earlier);
  bool has_gaps = false;
  for_each_result(folder_, [&](const Result& result) {
    has_gaps = has_gaps || result.not_run;
    if (result.not_run) return;
    earlier_.add(key_of(result), result);
    close_findings_.is_repeat(result);
    count(result);
  });
  earlier_.seal();
  record_.started = earlier.started;
  record_.seconds = earlier.seconds;
  record_.times_resumed = earlier.times_resumed + 1;
  record_.reused_results = earlier_.size();
  expectations_ = Expectations(record_);
  hooks_.on_outdated();
  if (has_gaps) forget_results_not_run(folder_);
  log_.emplace(folder_, ResultLog::Start::after_last_whole_line);
}

void Journal::set_cases(int64_t count, uint64_t hash) {
  record_.case_count = count;
  record_.cases_hash = fmt::format("{:016x}", hash);
}

bool Journal::has(const Result& result) const {
  return !earlier_.empty() && earlier_.find(key_of(result)) != nullptr;
}

bool Journal::has_timeout(const Result& result) const {
  const ResultIndex::Entry* entry = earlier_.find(key_of(result));
  return entry != nullptr && entry->verdict() == Verdict::timeout;
}

bool Journal::is_known(Result result) const {
  expectations_.mark(result);
  return result.expected.has_value();
}

bool Journal::add(Result& result) {
  if (close_findings_.is_repeat(result)) return false;
  expectations_.mark(result);
  log_->append(result);
  count(result);
  return true;
}

void Journal::count(const Result& result) {
  tally_.add(result);
  for (const std::string& interruption : result.interruptions)
    ++interruptions_[fmt::format("on plugin {}, {}", *result.plugin, interruption)];
}

void Journal::warn(const std::string& message) {
  record_.warnings.push_back(message);
  hooks_.on_warning(message);
}

Conclusion Journal::finish(const std::vector<std::string>& losses) {
  for (const auto& [what, times] : interruptions_)
    warn(fmt::format("{} ({} time{}; the case was started again)", what, times,
                     times > 1 ? "s" : ""));
  for (const std::string& loss : losses) warn(loss + "; --resume runs the rest");
  log_->sync();
  record_.seconds += Seconds(Clock::now() - start_).count();
  record_.complete = losses.empty() && !record_.stopped_early;
  if (!losses.empty()) record_.stopped_early = false;  // A loss leaves it untrusted.
  if (record_.complete) record_.result_count = tally_.all().total();
  // The folder may be another run's by now, so nothing more is written to it.
  if (!log_->is_intact()) {
    throw std::runtime_error(
        fmt::format("something else changed results.jsonl in {} during the run, which saw: {}",
                    folder_.string(), to_string(tally_.all())));
  }
  write_run_record(folder_, record_);
  return conclude(record_, tally_);
}

}  // namespace opconform
