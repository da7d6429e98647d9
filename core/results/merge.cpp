#include "core/results/merge.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/results/close_finding.hpp"
#include "core/results/expectations.hpp"
#include "core/results/report_folder.hpp"
#include "core/results/run_changes.hpp"

namespace opconform {

Merge::Merge(const std::vector<std::filesystem::path>& folders, std::filesystem::path out)
    : out_(std::move(out)) {
  std::vector<std::string> absences;
  for (const std::filesystem::path& folder : folders) {
    if (std::filesystem::weakly_canonical(folder / "") ==
        std::filesystem::weakly_canonical(out_ / "")) {
      throw std::runtime_error(folder.string() + " cannot be both a shard and the merged folder");
    }
    if (!has_begun(folder)) {
      absences.push_back(folder.string() + " holds no run");
      continue;
    }
    Part part{folder, read_run_record(folder)};
    check(part);
    parts_.push_back(std::move(part));
  }
  if (parts_.empty()) throw std::runtime_error("every shard is missing: " + absences.at(0));
  std::ranges::sort(parts_, {}, [](const Part& part) { return part.run.shard->index; });

  merged_ = parts_.front().run;
  merged_.case_count = merged_.shard->whole_case_count;
  merged_.merged_shards = merged_.shard->count;
  merged_.shard.reset();
  merged_.result_count.reset();
  merged_.times_resumed = 0;
  merged_.reused_results = 0;
  merged_.complete = false;
  merged_.stopped_early = false;
  for (std::string& absence : absences) warn(std::move(absence));
  std::vector<bool> finished(merged_.merged_shards);
  for (const Part& part : parts_) {
    absorb(part.run);
    finished.at(part.run.shard->index) = is_finished(part);
  }
  for (int index = 0; index < merged_.merged_shards; ++index) {
    if (!finished[index]) merged_.lost_shards.push_back(index);
  }
}

void Merge::check(const Part& part) const {
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error(fmt::format("cannot merge {}: {}", part.folder.string(), why));
  };
  if (!part.run.shard) refuse("it is not a shard, as it was run without --shard");
  const Shard& shard = *part.run.shard;
  if (shard.index < 0 || shard.index >= shard.count || shard.count > most_shards)
    refuse(fmt::format("there is no shard {}/{}", shard.index, shard.count));
  if (parts_.empty()) return;
  const Part& first = parts_.front();
  if (shard.count != first.run.shard->count) {
    refuse(fmt::format("it is one of {} shards, and {} one of {}", shard.count,
                       first.folder.string(), first.run.shard->count));
  }
  const std::string conflicts = conflicts_in(run_changes(first.run, part.run));
  if (!conflicts.empty())
    refuse(fmt::format("it is not of the same run as {}: {}", first.folder.string(), conflicts));
  for (const Part& other : parts_) {
    if (other.run.shard->index != shard.index) continue;
    refuse(fmt::format("shard {}/{} is repeated, as {} holds it too", shard.index, shard.count,
                       other.folder.string()));
  }
}

// Also reads every line, so that a damaged shard is refused before anything is written.
bool Merge::is_finished(const Part& part) {
  int64_t results = 0;
  for_each_result(part.folder, [&](const Result& /*result*/) { ++results; });
  if (!part.run.complete) {
    warn(part.folder.string() + " was cut off; run it again with --resume");
    return false;
  }
  if (results == part.run.result_count) return true;
  warn(fmt::format("{} has {} results, but its run gave {}", part.folder.string(), results,
                   part.run.result_count.value_or(0)));
  return false;
}

void Merge::absorb(const RunRecord& run) {
  merged_.started = std::min(merged_.started, run.started);
  merged_.seconds = std::max(merged_.seconds, run.seconds);
  merged_.times_resumed += run.times_resumed;
  merged_.reused_results += run.reused_results;
  for (const std::string& warning : run.warnings) warn(warning);
  for (const RunChange& change : plugin_changes(parts_.front().run, run))
    warn("the shards differ in " + to_string(change));
}

void Merge::warn(std::string message) {
  if (std::ranges::count(merged_.warnings, message) == 0)
    merged_.warnings.push_back(std::move(message));
}

void Merge::write() {
  make_report_folder(out_);
  write_run_record(out_, merged_);
  // Shards that started on both sides of midnight may disagree on what has expired.
  const Expectations expectations(merged_);
  ResultLog log(out_);
  CloseFindings close_findings;
  int64_t results = 0;
  for (const Part& part : parts_) {
    int64_t read = 0;
    for_each_result(part.folder, [&](Result result) {
      ++read;
      if (close_findings.is_repeat(result)) return;
      expectations.mark(result);
      log.append(result);
      ++results;
    });
    if (merged_.lost_shards.empty() && read != part.run.result_count)
      throw std::runtime_error(part.folder.string() + " changed while it was being merged");
  }
  log.sync();
  merged_.complete = merged_.lost_shards.empty();
  if (merged_.complete) merged_.result_count = results;
  write_run_record(out_, merged_);
}

}  // namespace opconform
