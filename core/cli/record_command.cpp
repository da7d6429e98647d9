#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/settings.hpp"
#include "core/record/case_folder.hpp"
#include "core/record/recorded_case.hpp"
#include "core/report/escape.hpp"
#include "core/results/folder_lock.hpp"
#include "core/runner/case_trials.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

void refuse_folder_of_inputs(const RecordOptions& options) {
  if (!fs::exists(options.out)) return;
  for (const fs::path file : find_case_files(options.cases.paths)) {
    for (const fs::path& place : {fs::absolute(file), fs::weakly_canonical(file)}) {
      if (!fs::equivalent(place.parent_path(), options.out)) continue;
      throw std::invalid_argument(
          fmt::format("{} is in the folder {}, where it might be overwritten; give another --out",
                      file.string(), options.out));
    }
  }
}

/// Writes one file for each that was read, or several where it would grow too large.
class RecordedFiles {
 public:
  explicit RecordedFiles(const std::string& folder) : path_(folder), folder_(folder) {}

  void add(const Case& spec, const std::string& source) {
    if (!lock_) lock_.emplace(path_);
    if (source != source_ || bytes_ > max_case_file_bytes / 8) flush();
    source_ = source;
    bytes_ += texts_.emplace_back(case_text(spec, folder_.large_tensor_saver())).size();
  }

  void flush() {
    if (texts_.empty()) return;
    const std::string stem = stems_.claim(file_stem(fs::path(source_).stem().string()));
    folder_.write(stem + ".json", case_file_text(texts_));
    texts_.clear();
    bytes_ = 0;
  }

 private:
  fs::path path_;
  /// Taken with the first case, so that no folder is made for none.
  std::optional<FolderLock> lock_;
  CaseFolder folder_;
  UniqueNames stems_;
  std::string source_;
  std::vector<std::string> texts_;
  size_t bytes_ = 0;
};

// Throws a CaseError for all that `check` would report.
std::vector<Case> checked_and_recorded(const PlannedCase& planned, uint64_t seed) {
  Case spec;  // The trials' own, whose ops have the meaning that its typed values have.
  make_trials(planned, {all_precisions.begin(), all_precisions.end()}, seed,
              {[&](Trial& trial) { spec = trial.spec(); },
               [](auto /*precision*/, const CaseError& error) { throw error; }});
  return recorded_cases(spec, seed);
}

}  // namespace

Outcome record_command(const RecordOptions& options) {
  refuse_folder_of_inputs(options);
  const ReferenceDeadline deadline = reference_deadline(options.cases);
  const Plan plan = plan_cases(options.cases);
  int64_t written = 0;
  int64_t invalid = 0;
  const auto refuse = [&](const std::string& message, const std::string& name) {
    fmt::print(stderr, "{} (case {})\n", printable(message), printable(name));
    ++invalid;
  };
  for (const Result& result : plan.invalid) refuse(result.message, result.case_name);

  RecordedFiles files(options.out);
  for_each_case(plan, 1, [&](int /*job*/, const PlannedCase& planned) {
    try {
      within_host_limits(planned.outline().name, [&] {
        for (const Case& spec : checked_and_recorded(planned, options.cases.seed)) {
          files.add(spec, planned.file);
          ++written;
        }
      });
    } catch (const CaseError& error) {
      refuse(error.what(), planned.outline().name);
    }
  });
  files.flush();
  if (written + invalid == 0) throw std::runtime_error("no case was selected");
  fmt::print("{} recorded in {}, {} invalid\n", written, printable(options.out), invalid);
  return invalid == 0 ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
