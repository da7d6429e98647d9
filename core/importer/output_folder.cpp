#include "core/importer/output_folder.hpp"

#include <fstream>

#include <fmt/format.h>

#include "core/cases/write_case.hpp"
#include "core/tensor/npy.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_inline_elements = 256;

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error)
    throw std::runtime_error(path_.string() + ": cannot make the folder: " + error.message());
  lock_.emplace(path_);
}

void OutputFolder::add_cases(const std::string& name, const std::vector<Case>& cases) {
  const std::string stem = stems_.claim(file_stem(name));
  int saved = 0;
  const NpySaver save = [&](const Tensor& tensor) -> std::optional<std::string> {
    if (tensor.size() <= max_inline_elements) return std::nullopt;
    return write(fmt::format("{}.{}.npy", stem, saved++), to_npy(tensor)).filename();
  };
  write(stem + ".json", write_cases(cases, save));
}

fs::path OutputFolder::add_left_out_list(const std::string& text) const {
  return write("left-out.txt", text);
}

fs::path OutputFolder::write(const std::string& file_name, const std::string& bytes) const {
  fs::path file = path_ / file_name;
  // A link of that name would carry the bytes elsewhere.
  std::error_code error;
  fs::remove(file, error);
  if (!error) {
    std::ofstream stream(file, std::ios::binary);
    if (stream.write(bytes.data(), std::ssize(bytes)).flush()) return file;
    error.assign(errno, std::generic_category());
  }
  throw std::runtime_error(file.string() + ": cannot write the file: " + error.message());
}

}  // namespace opconform::importer
