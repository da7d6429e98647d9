// The two files of a report folder from which all its others are made.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>

#include "core/results/result.hpp"
#include "core/results/run_record.hpp"

namespace opconform {

// Everything here throws std::runtime_error, naming the file, if it cannot read or write.

/// Starts results.jsonl afresh. Each line is on disk once `append` returns.
class ResultLog {
 public:
  explicit ResultLog(const std::filesystem::path& folder);
  void append(const Result& result);

 private:
  std::filesystem::path path_;
  std::ofstream file_;
};

/// Reads line by line, so that memory does not grow with the run.
void for_each_result(const std::filesystem::path& folder,
                     const std::function<void(const Result&)>& visit);

void write_run_record(const std::filesystem::path& folder, const RunRecord& record);
RunRecord read_run_record(const std::filesystem::path& folder);

/// Replaces `path` only once `write` has finished, so that no reader sees half a file.
void replace_file(const std::filesystem::path& path,
                  const std::function<void(std::ostream&)>& write);

}  // namespace opconform
