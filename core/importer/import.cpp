#include "core/importer/import.hpp"

#include <charconv>
#include <set>

#include <fmt/core.h>

#include "core/importer/errors.hpp"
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
      if (!symbols_.contains(name)) summary_.unused_dimensions.push_back(name);
    }
    return std::move(summary_);
  }

 private:
  void add_model(const fs::path& path) {
    const std::string name = names_.claim(plain_name(path.stem().string()));
    const ModelCases model = import_model(path, name, dimensions_);
    write(name, model.cases);
    symbols_.insert(model.symbols.begin(), model.symbols.end());
    summary_.left_out.insert(summary_.left_out.end(), model.left_out.begin(), model.left_out.end());
    summary_.totals.push_back(fmt::format("{}: {} of {} nodes imported, as {} cases", path.string(),
                                          model.node_count - model.left_out.size(),
                                          model.node_count, model.cases.size()));
  }

  void add_tree(const fs::path& root) {
    const std::vector<fs::path> folders = find_test_folders(root);
    if (folders.empty()) throw BadInput(root.string() + ": no folder here holds a model.onnx");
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

Dimensions parse_dimensions(const std::vector<std::string>& assignments) {
  Dimensions dimensions;
  for (const std::string& text : assignments) {
    const size_t equals = text.rfind('=');
    const bool has_name = equals != std::string::npos && equals > 0;
    const char* end = text.data() + text.size();
    int64_t size = -1;
    if (!has_name || std::from_chars(&text[equals + 1], end, size).ptr != end || size < 0) {
      throw std::invalid_argument(
          fmt::format("--dim {}: expected NAME=N, with N a whole number from 0 up", text));
    }
    if (dimensions.emplace(text.substr(0, equals), size).first->second != size) {
      throw std::invalid_argument(fmt::format("--dim {}: that name has another size too", text));
    }
  }
  return dimensions;
}

ImportSummary import_onnx(const std::vector<std::string>& paths, const fs::path& out,
                          const Dimensions& dimensions) {
  Importer importer(out, dimensions);
  for (const std::string& path : paths) importer.add_path(path);
  return std::move(importer).finish();
}

std::string to_text(const std::vector<LeftOut>& left_out) {
  std::string text;
  for (const auto& [what, why] : left_out) text += printable(what + ": " + why) + "\n";
  return text;
}

}  // namespace opconform::importer
