#include "core/importer/data_set.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/stored_tensor.hpp"
#include "core/tensor/packing.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view data_set_prefix = "test_data_set_";

std::vector<fs::path> entries_of(const fs::path& folder, bool are_folders) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator it(folder.empty() ? "." : folder, error); !error && it != fs::end(it);
       it.increment(error)) {
    std::error_code broken_link;
    if (it->is_directory(broken_link) == are_folders)
      found.push_back(folder / it->path().filename());
  }
  if (error) throw BadInput(folder.string() + ": cannot list the folder: " + error.message());
  std::sort(found.begin(), found.end());
  return found;
}

// NumPy has no bfloat16, so older tests hold its bits as uint16.
TensorPtr with_declared_bits(TensorPtr tensor, const Declaration& declaration) {
  if (declaration.dtype != DType::bfloat16 || tensor->dtype() != DType::uint16) return tensor;
  return share(unpack({DType::bfloat16, tensor->shape()}, pack(*tensor)));
}

Operands read_tensors(const fs::path& data_set, std::string_view role, const fs::path& model,
                      const std::vector<Declaration>& declarations) {
  std::vector<NamedTensor> files;
  for (size_t i = 0; i < declarations.size(); ++i)
    files.push_back(read_tensor_file(data_set / fmt::format("{}_{}.pb", role, i), model));
  if (fs::exists(data_set / fmt::format("{}_{}.pb", role, files.size()))) {
    throw NotImportable(fmt::format("{} has more {}s than the model's {}",
                                    data_set.filename().string(), role, files.size()));
  }
  const auto named = [&](const Declaration& declaration) {
    return std::ranges::find(files, declaration.name, &NamedTensor::name);
  };
  const bool by_name = std::ranges::all_of(
      declarations, [&](const Declaration& one) { return named(one) != files.end(); });
  Operands tensors;
  for (size_t i = 0; i < files.size(); ++i) {
    const NamedTensor& file = by_name ? *named(declarations[i]) : files[i];
    tensors.push_back(with_declared_bits(file.tensor, declarations[i]));
  }
  return tensors;
}

}  // namespace

std::vector<fs::path> subfolders_of(const fs::path& folder) { return entries_of(folder, true); }

std::vector<fs::path> data_sets_in(const fs::path& folder) {
  std::vector<fs::path> data_sets = subfolders_of(folder);
  std::erase_if(data_sets, [](const fs::path& path) {
    return !path.filename().string().starts_with(data_set_prefix);
  });
  return data_sets;
}

std::string suffix_of(const fs::path& data_set) {
  return data_set.filename().string().substr(data_set_prefix.size());
}

std::optional<fs::path> model_in(const fs::path& folder) {
  if (fs::exists(fs::symlink_status(folder / "model.onnx"))) return folder / "model.onnx";
  if (data_sets_in(folder).empty()) return std::nullopt;
  std::vector<fs::path> models = entries_of(folder, false);
  // Archives made on macOS have a hidden twin of each file.
  std::erase_if(models, [](const fs::path& path) {
    return !equal_ignoring_case(path.extension().string(), ".onnx") ||
           path.filename().string().starts_with('.');
  });
  if (models.size() == 1) return models.front();
  throw BadInput(
      fmt::format("{}: it has test data and {} .onnx files; a test has one, or a model.onnx",
                  folder.string(), models.size()));
}

Operands read_inputs(const fs::path& data_set, const OnnxModel& model) {
  return read_tensors(data_set, "input", model.path, model.graph.inputs);
}

Operands read_outputs(const fs::path& data_set, const OnnxModel& model) {
  return read_tensors(data_set, "output", model.path, model.graph.outputs);
}

}  // namespace opconform::importer
