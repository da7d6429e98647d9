#include "core/runner/plan.hpp"

#include <algorithm>
#include <filesystem>
#include <span>
#include <unordered_map>

#include <fmt/core.h>
#include <tbb/global_control.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "core/tensor/hash.hpp"

namespace opconform {
namespace {

class Planner {
 public:
  Planner(const std::vector<std::string>& paths, const Selection& selection)
      : paths_(find_case_files(paths)), selection_(selection) {}

  Plan run() && {
    for (size_t i = 0; i < paths_.size(); ++i) {
      try {
        add_file(i);
      } catch (const CaseError& error) {
        // Nothing says what the file holds, so no selection can leave it out.
        refuse({std::filesystem::path(paths_[i]).stem().string()}, i, error.what());
      }
    }
    return std::move(plan_);
  }

 private:
  static constexpr size_t bytes_kept_parsed = size_t{4} << 20U;

  void add_file(size_t index) {
    const auto parsed = std::make_shared<const CaseFile>(CaseFile::open(paths_[index]));
    Plan::File file{paths_[index], hash_bytes(parsed->text())};
    for (uint32_t entry = 0; entry < parsed->entry_count(); ++entry) {
      try {
        add_entry(parsed->entry(entry), entry, index, file);
      } catch (const CaseError& error) {
        refuse({parsed->entry_name(entry)}, index, error.what());
      }
    }
    if (file.cases.empty()) return;
    bytes_seen_ += parsed->text().size();
    if (bytes_seen_ <= bytes_kept_parsed) file.parsed = parsed;
    plan_.case_count += std::ssize(file.cases);
    plan_.hash = hash_bytes(parsed->text(), plan_.hash);
    plan_.files.push_back(std::move(file));
  }

  void add_entry(const CaseEntry& entry, uint32_t entry_index, size_t file_index,
                 Plan::File& file) {
    for (uint32_t combination = 0; combination < entry.count(); ++combination) {
      const CaseOutline outline = entry.outline(combination);
      if (!selection_.takes(outline)) continue;
      const auto [first, is_new] = file_by_name_.emplace(hash_bytes(outline.name), file_index);
      if (is_new) {
        file.cases.push_back({entry_index, combination});
        continue;
      }
      refuse(outline, file_index,
             entry.place().describe(fmt::format("the name {} is already that of a case in {}",
                                                json::quote(outline.name), paths_[first->second])));
    }
  }

  void refuse(const CaseOutline& outline, size_t file_index, std::string message) {
    Result& result = plan_.invalid.emplace_back(result_for(outline, paths_[file_index]));
    result.verdict = Verdict::invalid;
    result.message = std::move(message);
  }

  std::vector<std::string> paths_;
  const Selection& selection_;
  Plan plan_;
  std::unordered_map<uint64_t, size_t> file_by_name_;
  size_t bytes_seen_ = 0;
};

struct Batch {
  const Plan::File* file = nullptr;
  std::shared_ptr<const CaseFile> parsed;
  std::span<const Plan::Position> cases;
};

class BatchSource {
 public:
  BatchSource(const Plan& plan, int jobs)
      : plan_(plan), batch_size_(std::clamp<int64_t>(plan.case_count / (16 * jobs), 1, 16)) {}

  /// One without a file when there are no more.
  Batch next() {
    if (rest_.cases.empty() && !open_next_file()) return {};
    Batch batch = rest_;
    batch.cases = rest_.cases.first(std::min(batch_size_, rest_.cases.size()));
    rest_.cases = rest_.cases.subspan(batch.cases.size());
    return batch;
  }

 private:
  bool open_next_file() {
    if (next_file_ == plan_.files.size()) return false;
    const Plan::File& file = plan_.files[next_file_++];
    rest_ = {&file, file.parsed, file.cases};
    if (rest_.parsed) return true;
    rest_.parsed = std::make_shared<const CaseFile>(CaseFile::open(file.path));
    if (hash_bytes(rest_.parsed->text()) != file.hash) {
      throw std::runtime_error(file.path + " changed during the run");
    }
    return true;
  }

  const Plan& plan_;
  size_t batch_size_;
  size_t next_file_ = 0;
  Batch rest_;
};

}  // namespace

Plan make_plan(const std::vector<std::string>& paths, const Selection& selection) {
  return Planner(paths, selection).run();
}

Result result_for(const CaseOutline& outline, const std::string& file) {
  Result result{.case_name = outline.name, .file = file};
  if (outline.is_graph) {
    result.op = "graph";
    result.ops = outline.ops;
  } else if (!outline.ops.empty()) {
    result.op = outline.ops.front();
  }
  return result;
}

void for_each_case(const Plan& plan, int jobs,
                   const std::function<void(int, const PlannedCase&)>& visit) {
  BatchSource source(plan, jobs);
  const auto take = [&](tbb::flow_control& flow) {
    Batch batch = source.next();
    if (batch.file == nullptr) flow.stop();
    return batch;
  };
  const auto run = [&](const Batch& batch) {
    std::optional<CaseEntry> entry;
    uint32_t entry_index = 0;
    for (const Plan::Position& position : batch.cases) {
      if (!entry || entry_index != position.entry) entry = batch.parsed->entry(position.entry);
      entry_index = position.entry;
      visit(tbb::this_task_arena::current_thread_index(),
            {*entry, position.combination, batch.file->path});
    }
  };
  // Threads mostly wait for their workers, so there may be more of them than cores.
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, jobs);
  tbb::task_arena(jobs).execute([&] {
    tbb::parallel_pipeline(jobs,
                           tbb::make_filter<void, Batch>(tbb::filter_mode::serial_in_order, take) &
                               tbb::make_filter<Batch, void>(tbb::filter_mode::parallel, run));
  });
}

}  // namespace opconform
