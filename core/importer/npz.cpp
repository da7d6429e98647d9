#include "core/importer/npz.hpp"

#include <fmt/format.h>
#include <minizip/unzip.h>

#include "core/cases/place.hpp"
#include "core/importer/errors.hpp"
#include "core/tensor/npy.hpp"

namespace opconform::importer {
namespace {

constexpr size_t max_npy_bytes = 8 * max_elements + 65536;

// Throws std::runtime_error.
NamedTensor current_entry(unzFile archive) {
  unz_file_info64 info{};
  std::string name(65536, '\0');
  if (unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) !=
      UNZ_OK)
    throw std::runtime_error("the archive is corrupt");
  name.resize(info.size_filename);
  if (info.uncompressed_size > max_npy_bytes) throw std::runtime_error(name + " is too large");
  std::string bytes(info.uncompressed_size, '\0');
  if (unzOpenCurrentFile(archive) != UNZ_OK ||
      static_cast<unsigned>(unzReadCurrentFile(archive, bytes.data(), bytes.size())) !=
          bytes.size() ||
      unzCloseCurrentFile(archive) != UNZ_OK)
    throw std::runtime_error(name + " is corrupt");
  try {
    return {name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name,
            share(parse_npy(bytes))};
  } catch (const NpyError& error) {
    throw std::runtime_error(name + ": " + error.what());
  }
}

}  // namespace

TensorPtr read_npy(const std::filesystem::path& path, DType declared) try {
  return share(parse_npy(read_file(path, max_npy_bytes), declared));
} catch (const std::runtime_error& error) {
  throw BadInput(fmt::format("{}: {}", path.string(), error.what()));
}

std::vector<NamedTensor> read_npz(const std::filesystem::path& path) try {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) throw std::runtime_error("not an .npz file, or cut short");
  std::vector<NamedTensor> tensors;
  int status = unzGoToFirstFile(archive.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(archive.get()))
    tensors.push_back(current_entry(archive.get()));
  if (status != UNZ_END_OF_LIST_OF_FILE) throw std::runtime_error("the archive is corrupt");
  return tensors;
} catch (const std::runtime_error& error) {
  throw BadInput(fmt::format("{}: {}", path.string(), error.what()));
}

}  // namespace opconform::importer
