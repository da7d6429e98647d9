#include "core/importer/import.hpp"

#include <set>

#include <fmt/format.h>

#include "core/importer/errors.hpp"
#include "core/importer/graph_walk.hpp"
#include "core/importer/model_inputs.hpp"
#include "core/importer/model_nodes.hpp"
#include "core/importer/output_folder.hpp"
#include "core/importer/test_folder.hpp"
#include "core/report/escape.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

class Importer {
 public:
  Importer(const fs::path& out, const Dimensions& dimensions)
      : out_(out), dimensions_(dimensions) {}

  void add_path(const fs::path& path) {
    try {
      if (!fs::exists(path)) throw BadInput(path.string() + ": no such file or folder");
      if (fs::is_directory(path)) {
        add_tree(path);
      } else if (seen_.insert(fs::canonical(path)).second) {
        add_model(path);
      }
    } catch (const BadInput& error) {
      summary_.errors.emplace_back(error.what());
    } catch (const fs::filesystem_error& error) {
      summary_.errors.push_back(error.path1().string() + ": " + error.code().message());
    }
  }

  ImportSummary finish() && {
    if (summary_.totals.empty()) return std::move(summary_);
    summary_.left_out_list = out_.add_left_out_list(to_text(summary_.left_out));
    for (const auto& [name, size] : dimensions_) {
      if (symbols_.contains(name)) continue;
      summary_.warnings.push_back(
          fmt::format("--dim {} has no effect: no model leaves a size of that name open", name));
    }
    return std::move(summary_);
  }

 private:
  void add_model(const fs::path& path) {
    const std::string name = names_.claim(plain_name(path.stem().string()));
    const OnnxModel model = read_model(path);
    const ModelInputs inputs = choose_inputs(model, {.dimensions = dimensions_});
    model::Trace trace = trace_model(model, inputs.values, Walk::every_node, inputs.dimensions);
    const std::vector<Case> cases = distinct_cases(trace, name, path.filename().string());
    write(name, cases);
    for (const auto& [symbol, size] : dimensions_) {
      if (has_dimension(model, symbol)) symbols_.insert(symbol);
    }
    note_test_data(inputs);
    const size_t left_out_before = summary_.left_out.size();
    for (const model::Layer& layer : trace.layers) {
      if (!layer.is_left_out()) continue;
      summary_.left_out.push_back({fmt::format("{}: node \"{}\" ({})", name, layer.path, layer.op),
                                   layer.root_cause, layer.follows_left_out});
    }
    const size_t imported = trace.layers.size() - (summary_.left_out.size() - left_out_before);
    summary_.totals.push_back(fmt::format("{}: {} of {} nodes imported, as {} cases", path.string(),
                                          imported, trace.layers.size(), cases.size()));
  }

  void note_test_data(const ModelInputs& inputs) {
    std::vector<std::string>& warnings = summary_.warnings;
    warnings.insert(warnings.end(), inputs.unused_data.begin(), inputs.unused_data.end());
    if (!inputs.data_set) return;
    warnings.push_back(fmt::format(
        "the inputs in {} give the model's sizes, and its expected outputs are unused; name the "
        "model's folder to import it as a test",
        inputs.data_set->string()));
  }

  void add_tree(const fs::path& root) {
    const std::vector<fs::path> folders = find_test_folders(root);
    if (folders.empty())
      throw BadInput(root.string() + ": no folder here holds a model.onnx, or test data");
    size_t found = 0;
    size_t imported = 0;
    for (const fs::path& folder : folders) {
      if (!seen_.insert(fs::canonical(folder)).second) continue;
      const bool is_root = folder == root;
      const fs::path label =
          is_root ? fs::canonical(root).filename() : folder.lexically_relative(root);
      ++found;
      imported += add_test(folder, names_.claim(plain_name(label.string())), is_root) ? 1 : 0;
    }
    summary_.totals.push_back(
        fmt::format("{}: {} of {} tests imported", root.string(), imported, found));
  }

  // A corrupt test makes its path bad only if the path names that very test.
  bool add_test(const fs::path& folder, const std::string& name, bool was_named) {
    std::vector<Case> cases;
    try {
      cases = import_test_folder(folder, "onnx/" + name);
    } catch (const BadInput& error) {
      if (was_named) throw;
      summary_.left_out.push_back({name, error.what()});
    } catch (const std::runtime_error& error) {
      summary_.left_out.push_back({name, error.what()});
    }
    write(name, cases);
    return !cases.empty();
  }

  void write(const std::string& name, const std::vector<Case>& cases) {
    if (!cases.empty()) out_.add_cases(name, cases);
    summary_.case_count += cases.size();
  }

  OutputFolder out_;
  const Dimensions& dimensions_;
  UniqueNames names_;
  std::set<fs::path> seen_;
  std::set<std::string> symbols_;
  ImportSummary summary_;
};

}  // namespace

ImportSummary import_onnx(const std::vector<std::string>& paths, const fs::path& out,
                          const Dimensions& dimensions) {
  Importer importer(out, dimensions);
  for (const std::string& path : paths) importer.add_path(path);
  return std::move(importer).finish();
}

std::string to_text(const std::vector<LeftOut>& left_out) {
  std::string text;
  for (const auto& [what, why, follows] : left_out) {
    const char* how = follows ? ": it follows a node that is left out: " : ": ";
    text += printable(what + how + why) + "\n";
  }
  return text;
}

}  // namespace opconform::importer
