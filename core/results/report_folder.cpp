#include "core/results/report_folder.hpp"

#include <cerrno>

#include "core/results/records_json.hpp"

namespace opconform {
namespace {

namespace fs = std::filesystem;

constexpr const char* results_name = "results.jsonl";
constexpr const char* run_name = "run.json";

void require(const std::ios& stream, const char* action, const fs::path& path) {
  if (!stream.fail()) return;
  throw std::system_error(errno, std::generic_category(),
                          std::string("cannot ") + action + " " + path.string());
}

// Removing first keeps a link left in the folder from redirecting the write.
std::ofstream create(const fs::path& path) {
  fs::remove(path);
  std::ofstream file(path, std::ios::binary);
  require(file, "write", path);
  return file;
}

template <typename Parse>
auto parse_at(const std::string& where, const Parse& parse, const std::string& text) {
  try {
    return parse(text);
  } catch (const std::exception& error) {
    throw std::runtime_error(where + ": " + error.what());
  }
}

}  // namespace

ResultLog::ResultLog(const fs::path& folder) : path_(folder / results_name), file_(create(path_)) {}

void ResultLog::append(const Result& result) {
  file_ << to_json_line(result) + '\n' << std::flush;
  require(file_, "write", path_);
}

void for_each_result(const fs::path& folder, const std::function<void(const Result&)>& visit) {
  const fs::path path = folder / results_name;
  std::ifstream file(path, std::ios::binary);
  require(file, "read", path);
  int64_t number = 0;
  for (std::string line; std::getline(file, line);) {
    visit(parse_at(path.string() + ":" + std::to_string(++number), parse_result, line));
  }
}

void write_run_record(const fs::path& folder, const RunRecord& record) {
  replace_file(folder / run_name, [&](std::ostream& out) { out << to_json_text(record) << '\n'; });
}

RunRecord read_run_record(const fs::path& folder) {
  const fs::path path = folder / run_name;
  std::ifstream file(path, std::ios::binary);
  require(file, "read", path);
  std::string text;
  std::getline(file, text, '\0');
  return parse_at(path.string(), parse_run_record, text);
}

void replace_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const fs::path partial = path.parent_path() / ("." + path.filename().string() + ".partial");
  std::ofstream file = create(partial);
  write(file);
  file.close();
  require(file, "write", path);
  fs::rename(partial, path);
}

}  // namespace opconform
