// The program behind `opconform import-onnx`, which has parsed the options. It is apart because
// loading protobuf would slow the start of every other command.
#include <algorithm>

#include <fmt/core.h>

#include "core/importer/import.hpp"
#include "core/report/escape.hpp"
#include "core/results/tally.hpp"

namespace opconform::importer {
namespace {

Outcome run(const std::vector<std::string>& arguments) {
  const auto paths =
      std::find(arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end(), "--");
  if (paths == arguments.end()) {
    throw std::invalid_argument("expected OUT [NAME=N]... -- PATH...; use opconform import-onnx");
  }
  const std::string& out = arguments.front();
  const ImportSummary summary = import_onnx({paths + 1, arguments.end()}, out,
                                            parse_dimensions({arguments.begin() + 1, paths}));

  if (!summary.left_out.empty()) fmt::print("Left out:\n{}\n", to_text(summary.left_out));
  for (const std::string& total : summary.totals) fmt::print("{}\n", printable(total));
  if (!summary.left_out_list.empty()) {
    fmt::print("{} cases written to {}; {} left out, listed in {}\n", summary.case_count,
               printable(out), summary.left_out.size(), printable(summary.left_out_list.string()));
  }
  std::fflush(stdout);
  for (const std::string& name : summary.unused_dimensions) {
    fmt::print(stderr,
               "warning: --dim {} has no effect: no model leaves a size of that name open\n",
               printable(name));
  }
  for (const std::string& error : summary.errors)
    fmt::print(stderr, "error: {}\n", printable(error));
  if (summary.case_count == 0) throw std::runtime_error("nothing was imported");
  return summary.errors.empty() ? Outcome::clean : Outcome::untrusted;
}

}  // namespace
}  // namespace opconform::importer

int main(int argc, char** argv) try {
  return static_cast<int>(opconform::importer::run({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", opconform::printable(error.what()).c_str());
  return static_cast<int>(opconform::Outcome::untrusted);
}
