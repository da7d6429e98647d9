// Running the built program as a user does, for end-to-end tests.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/result.hpp"
#include "core/results/run_record.hpp"

namespace opconform::test {

using Words = std::vector<std::string>;

std::string source_path(const std::string& relative);
std::string build_path(const std::string& relative);
std::string read_text(const std::filesystem::path& path);

struct Finished {
  /// 128 plus the signal, if one ended it.
  int exit_code = -1;
  std::string out;
  std::string err;
};

struct FinishedRun : Finished {
  int64_t count(Verdict verdict) const;
  /// Throws unless there is exactly one result.
  const Result& only() const;

  RunRecord record;
  std::vector<Result> results;
};

/// A folder that lasts as long as the test, and is the working directory of what it runs.
class Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::string path(const std::string& relative = "") const { return root_ / relative; }
  /// Returns the file's path.
  std::string write(const std::string& relative, const std::string& text) const;
  std::string read(const std::string& relative) const { return read_text(path(relative)); }

  Finished shell(const std::string& command) const;
  Finished execute(const Words& command) const;
  /// opconform ARGUMENTS
  Finished opconform(Words arguments) const;
  /// opconform COMMAND ARGUMENTS --out report, and what it left in that folder.
  FinishedRun run(Words arguments, const std::string& command = "run") const;
  FinishedRun load(Finished finished, const std::string& folder) const;

 private:
  std::filesystem::path root_;
};

}  // namespace opconform::test
