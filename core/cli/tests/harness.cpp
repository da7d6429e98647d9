#include "core/cli/tests/harness.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <sys/wait.h>

#include "core/report/escape.hpp"
#include "core/results/report_folder.hpp"

namespace opconform::test {

namespace fs = std::filesystem;

std::string source_path(const std::string& relative) { return OPCONFORM_SOURCE_DIR "/" + relative; }
std::string build_path(const std::string& relative) { return OPCONFORM_BINARY_DIR "/" + relative; }

std::string read_text(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

int64_t FinishedRun::count(Verdict verdict) const {
  return std::ranges::count(results, verdict, &Result::verdict);
}

const Result& FinishedRun::only() const {
  if (results.size() == 1) return results.front();
  throw std::runtime_error(std::to_string(results.size()) + " results, not one:\n" + out + err);
}

Workspace::Workspace() {
  std::string name = fs::temp_directory_path() / "opconform-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  root_ = name;
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Workspace::write(const std::string& relative, const std::string& text) const {
  fs::create_directories((root_ / relative).parent_path());
  std::ofstream(root_ / relative, std::ios::binary) << text;
  return path(relative);
}

Finished Workspace::shell(const std::string& command) const {
  write(".command", command);
  const std::string line = "cd " + shell_word(path()) + " && bash .command >.out 2>.err </dev/null";
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(".out"),
          read(".err")};
}

Finished Workspace::execute(const Words& command) const {
  std::string line;
  for (const std::string& word : command) line += shell_word(word) + " ";
  return shell(line);
}

Finished Workspace::opconform(Words arguments) const {
  arguments.insert(arguments.begin(), build_path("bin/opconform"));
  return execute(arguments);
}

FinishedRun Workspace::run(Words arguments, const std::string& command) const {
  fs::remove_all(root_ / "report");
  arguments.insert(arguments.begin(), {command, "--out", "report"});
  return load(opconform(arguments), "report");
}

FinishedRun Workspace::load(Finished finished, const std::string& folder) const {
  FinishedRun run{std::move(finished)};
  if (!fs::exists(root_ / folder / "run.json")) return run;
  run.record = read_run_record(root_ / folder);
  for_each_result(root_ / folder, [&](const Result& result) { run.results.push_back(result); });
  return run;
}

}  // namespace opconform::test
