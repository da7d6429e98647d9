// Joining the shards of one run.
#pragma once

#include <filesystem>
#include <vector>

#include "core/results/run_record.hpp"

namespace opconform {

class Merge {
 public:
  /// Reads and checks the folders. Throws std::runtime_error if a shard is repeated or belongs to
  /// another run. One that is missing or was cut off leaves the merged run incomplete instead, so
  /// that what the others found can still be read.
  Merge(const std::vector<std::filesystem::path>& folders, std::filesystem::path out);

  /// Writes results.jsonl and run.json.
  void write();

 private:
  struct Part {
    std::filesystem::path folder;
    RunRecord run;
  };

  void check(const Part& part) const;
  bool is_finished(const Part& part);
  void absorb(const RunRecord& run);
  void warn(std::string message);

  std::filesystem::path out_;
  std::vector<Part> parts_;
  RunRecord merged_;
};

}  // namespace opconform
