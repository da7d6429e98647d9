#include "core/runner/plan.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_map>

#include <fmt/format.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "core/runner/host_limits.hpp"
#include "core/tensor/file_hash.hpp"
#include "core/tensor/hash.hpp"

namespace opconform {
namespace {

std::string suffix_of(std::optional<ViewForm> form) {
  return form ? fmt::format("/view={}", name_of(*form)) : "";
}

CaseOutline in_form(CaseOutline outline, std::optional<ViewForm> form) {
  outline.name += suffix_of(form);
  return outline;
}

class Planner {
 public:
  Planner(const std::vector<std::string>& paths, const Selection& selection)
      : paths_(find_case_files(paths)), selection_(selection) {}

  Plan run() && {
    size_t next = 0;
    const auto take = [&](tbb::flow_control& flow) {
      if (next == paths_.size()) flow.stop();
      return next++;
    };
    const auto open = [&](size_t index) -> Opened {
      try {
        Opened file{index};
        within_host_limits(paths_[index], [&] {
          file.parsed = std::make_shared<const CaseFile>(CaseFile::open(paths_[index]));
        });
        return file;
      } catch (const CaseError& error) {
        return {index, nullptr, error.what()};
      }
    };
    const auto add = [&](const Opened& file) {
      if (file.parsed) return add_file(file.index, file.parsed);
      // Nothing says what the file holds, so no selection can leave it out.
      refuse({std::filesystem::path(paths_[file.index]).stem().string()}, file.index, file.error);
    };
    constexpr size_t most_files_open = 4;
    tbb::parallel_pipeline(
        most_files_open,
        tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, take) &
            tbb::make_filter<size_t, Opened>(tbb::filter_mode::parallel, open) &
            tbb::make_filter<Opened, void>(tbb::filter_mode::serial_in_order, add));
    return std::move(plan_);
  }

 private:
  static constexpr size_t bytes_kept_parsed = size_t{4} << 20U;
  // Longer chains would leave small runs with fewer than there are jobs or shards.
  static constexpr int longest_chain = 8;

  // Chains are dealt round the shards from a start that the file's first case decides. So shards
  // are even within each file, and a change to one file moves no case of another.
  struct Chain {
    uint64_t number = 0;
    int length = 0;
    std::vector<std::string> ops;
  };

  struct Opened {
    size_t index = 0;
    std::shared_ptr<const CaseFile> parsed;
    std::string error;
  };

  void add_file(size_t index, const std::shared_ptr<const CaseFile>& parsed) {
    Plan::File file{paths_[index], hash_bytes(parsed->text())};
    chain_.reset();
    data_files_.clear();
    for (uint32_t entry = 0; entry < parsed->entry_count(); ++entry) {
      try {
        within_host_limits(parsed->entry_name(entry),
                           [&] { add_entry(parsed->entry(entry), entry, index, file); });
      } catch (const CaseError& error) {
        refuse({parsed->entry_name(entry)}, index, error.what());
      }
    }
    if (chain_) plan_.hash += file.hash;  // A sum, as the order of the paths does not matter.
    hash_data_files(file.path);
    if (file.cases.empty()) return;
    bytes_seen_ += parsed->text().size();
    if (bytes_seen_ <= bytes_kept_parsed) file.parsed = parsed;
    plan_.case_count += std::ssize(file.cases);
    plan_.files.push_back(std::move(file));
  }

  // Not by their whole paths, since the cases may lie elsewhere on each machine.
  void hash_data_files(const std::filesystem::path& case_file) {
    for (const std::string& name : data_files_) {
      const uint64_t content = hash_file(case_file.parent_path() / name).value_or(0);
      plan_.data_hash = plan_.data_hash.value_or(0) + hash_bytes(name, content);
    }
  }

  void add_entry(const CaseEntry& entry, uint32_t entry_index, size_t file_index,
                 Plan::File& file) {
    for (uint32_t combination = 0; combination < entry.count(); ++combination) {
      const CaseOutline outline = entry.outline(combination);
      const bool is_taken = selection_.takes(outline);
      if (is_taken && selection_.forms.empty())
        add_unless_repeated(entry, {entry_index, combination}, outline, file_index, file);
      for (const ViewForm form : selection_.forms) {
        const CaseOutline formed = in_form(outline, form);
        const Plan::Position position{entry_index, combination,
                                      (static_cast<uint32_t>(form) + 1) & 15U};
        if (is_taken || selection_.takes(formed))
          add_unless_repeated(entry, position, formed, file_index, file);
      }
    }
  }

  void add_unless_repeated(const CaseEntry& entry, Plan::Position position,
                           const CaseOutline& outline, size_t file_index, Plan::File& file) {
    const uint64_t name_hash = hash_bytes(outline.name);
    const auto [first, is_new] = file_by_name_.emplace(name_hash, file_index);
    if (!is_new) {
      return refuse(
          outline, file_index,
          entry.place().describe(fmt::format("the name {} is already that of a case in {}",
                                             json::quote(outline.name), paths_[first->second])));
    }
    add_case(position, outline, name_hash, file);
    data_files_.merge(entry.data_files(position.combination));
  }

  void add_case(Plan::Position position, const CaseOutline& outline, uint64_t name_hash,
                Plan::File& file) {
    ++plan_.whole_case_count;
    plan_.names_hash += name_hash;
    if (!chain_ || chain_->length == longest_chain || chain_->ops != outline.ops) {
      chain_ = Chain{chain_ ? chain_->number + 1 : name_hash >> 1U, 0, outline.ops};
      position.starts_chain = 1;
    }
    ++chain_->length;
    if (static_cast<int>(chain_->number % selection_.shard_count) == selection_.shard_index)
      file.cases.push_back(position);
  }

  void refuse(const CaseOutline& outline, size_t file_index, std::string message) {
    if (selection_.shard_index != 0) return;  // Every shard finds it, and one reports it.
    Result& result = plan_.invalid.emplace_back(result_for(outline, paths_[file_index]));
    result.verdict = Verdict::invalid;
    result.message = std::move(message);
  }

  std::vector<std::string> paths_;
  const Selection& selection_;
  Plan plan_;
  std::unordered_map<uint64_t, size_t> file_by_name_;
  size_t bytes_seen_ = 0;
  std::optional<Chain> chain_;
  /// Of the file that is being added.
  std::set<std::string> data_files_;
};

struct Batch {
  const Plan::File* file = nullptr;
  std::shared_ptr<const CaseFile> parsed;
  std::span<const Plan::Position> cases;
};

struct OpenEntry {
  const Plan::File* file = nullptr;
  uint32_t index = 0;
  std::shared_ptr<const CaseEntry> entry;
};

class BatchSource {
 public:
  explicit BatchSource(const Plan& plan) : plan_(plan) {}

  /// One chain. It has no file when there are no more.
  Batch next() {
    if (rest_.cases.empty() && !open_next_file()) return {};
    Batch batch = rest_;
    size_t length = 1;
    while (length < rest_.cases.size() && rest_.cases[length].starts_chain == 0) ++length;
    batch.cases = rest_.cases.first(length);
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
  size_t next_file_ = 0;
  Batch rest_;
};

}  // namespace

CaseOutline PlannedCase::outline() const { return in_form(entry->outline(combination), form); }

Case PlannedCase::read() const {
  Case spec = entry->read(combination);
  spec.name += suffix_of(form);
  if (form) spec.view_form = form;
  return spec;
}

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
  BatchSource source(plan);
  // Reading an entry may mean finding a covering array, so each job keeps its last.
  std::vector<OpenEntry> open(jobs);
  const auto take = [&](tbb::flow_control& flow) {
    Batch batch = source.next();
    if (batch.file == nullptr) flow.stop();
    return batch;
  };
  const auto run = [&](const Batch& batch) {
    const int job = tbb::this_task_arena::current_thread_index();
    for (const Plan::Position& position : batch.cases) {
      if (open[job].file != batch.file || open[job].index != position.entry) {
        open[job] = {batch.file, position.entry,
                     std::make_shared<const CaseEntry>(batch.parsed->entry(position.entry))};
      }
      PlannedCase planned{open[job].entry, position.combination, batch.file->path};
      if (position.form != 0) planned.form = static_cast<ViewForm>(position.form - 1);
      visit(job, planned);
    }
  };
  // Threads mostly wait for their workers, so there may be more of them than cores. The others
  // help the reference with large cases.
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                    jobs + tbb::info::default_concurrency());
  tbb::task_arena(jobs).execute([&] {
    tbb::parallel_pipeline(jobs,
                           tbb::make_filter<void, Batch>(tbb::filter_mode::serial_in_order, take) &
                               tbb::make_filter<Batch, void>(tbb::filter_mode::parallel, run));
  });
}

}  // namespace opconform
