#include "core/record/case_folder.hpp"

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/profile/profile_file.hpp"
#include "core/results/report_folder.hpp"
#include "core/tensor/hash.hpp"
#include "core/tensor/npy.hpp"

namespace opconform {
namespace {

namespace fs = std::filesystem;

bool holds_bytes(const fs::path& path, const std::string& bytes) try {
  return read_file(path, bytes.size()) == bytes;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

fs::path CaseFolder::write(const std::string& file_name, const std::string& bytes) const {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw std::system_error(error, "cannot make the folder " + path_.string());
  fs::path file = path_ / file_name;
  replace_file(file, [&](std::ostream& out) { out << bytes; });
  return file;
}

NpySaver CaseFolder::large_tensor_saver() const {
  constexpr int64_t most_inline = 256;
  return [this](const Tensor& tensor) -> std::optional<std::string> {
    if (tensor.size() <= most_inline) return std::nullopt;
    const std::string bytes = to_npy(tensor);
    // A file with other bytes was edited by someone, and is theirs.
    for (uint64_t attempt = 0;; ++attempt) {
      const std::string name = fmt::format("{:016x}.npy", hash_bytes(bytes, attempt));
      if (!fs::exists(fs::symlink_status(path_ / name))) return write(name, bytes).filename();
      if (holds_bytes(path_ / name, bytes)) return name;
    }
  };
}

void save_profile_beside(const std::filesystem::path& case_file, const Profile& profile) {
  const std::string name = case_file.stem().string() + ".profile.jsonc";
  if (profile.rules.empty()) {
    std::filesystem::remove(case_file.parent_path() / name);
  } else {
    CaseFolder(case_file.parent_path()).write(name, to_json(profile));
  }
}

std::string finding_name(const std::string& case_name, const std::string& plugin,
                         Precision precision) {
  return fmt::format("{}/{}/{}", case_name, plugin, name_of(precision));
}

std::string distinct_stem(const std::string& name) {
  return fmt::format("{}.{:08x}", file_stem(name), hash_bytes(name) >> 32U);
}

}  // namespace opconform
