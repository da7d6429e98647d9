#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/importer/import.hpp"
#include "core/report/escape.hpp"
#include "core/report/model_text.hpp"

namespace opconform::cli {
namespace {

void print_left_out(const std::vector<importer::LeftOut>& left_out) {
  std::map<std::string, int64_t> counts;
  for (const importer::LeftOut& each : left_out) ++counts[each.root_cause];
  if (!counts.empty()) fmt::print("{}\n", to_text(left_out_table(counts)));
}

}  // namespace

Outcome import_command(const ImportOptions& options) {
  const importer::ImportSummary summary = importer::import_onnx(
      options.paths, options.out, importer::parse_dimensions(options.dimensions));
  print_left_out(summary.left_out);
  for (const std::string& total : summary.totals) fmt::print("{}\n", printable(total));
  if (!summary.left_out_list.empty()) {
    fmt::print("{} cases written to {}; {} left out, listed in {}\n", summary.case_count,
               printable(options.out), summary.left_out.size(),
               printable(summary.left_out_list.string()));
  }
  std::fflush(stdout);
  for (const std::string& warning : summary.warnings)
    fmt::print(stderr, "warning: {}\n", printable(warning));
  for (const std::string& error : summary.errors)
    fmt::print(stderr, "error: {}\n", printable(error));
  if (summary.case_count == 0) throw std::runtime_error("nothing was imported");
  if (options.must_be_complete && !summary.left_out.empty()) {
    throw std::runtime_error(
        fmt::format("{} left out, which --complete forbids", summary.left_out.size()));
  }
  return summary.errors.empty() ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
