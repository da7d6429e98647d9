#include "core/report/model_text.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/page.hpp"
#include "core/results/records_json.hpp"

namespace opconform {
namespace {

constexpr size_t most_overflows_listed = 500;

std::vector<std::string> first_wrong_layers(const Report& report) {
  std::vector<std::string> lines;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Result& result : report.layers) {
    const std::string plugin = result.plugin.value_or("");
    const std::string precision = result.precision.value_or("");
    if (!is_new_finding(result) || !seen.emplace(plugin, precision).second) continue;
    const std::string saved = result.saved.empty() ? "" : "; saved as " + result.saved;
    if (result.layer) {
      lines.push_back(fmt::format(R"(First wrong layer on {}, {}: "{}" ({}), node {} of {}{})",
                                  plugin, precision, result.node_name, result.op,
                                  result.layer->depth + 1, report.run.model->node_count, saved));
    } else {
      lines.push_back(fmt::format(R"(Smallest wrong subgraph on {}: "{}"{})", plugin,
                                  fmt::join(result.wrong_subgraph, R"(", ")"), saved));
    }
  }
  return lines;
}

// One result for each layer.
std::vector<const Result*> distinct_layers(const Report& report) {
  std::vector<const Result*> layers;
  for (const Result& result : report.layers) {
    if (result.layer && (layers.empty() || layers.back()->layer->depth != result.layer->depth))
      layers.push_back(&result);
  }
  return layers;
}

bool overflows_fp16(const Result* result) { return result->layer->fp16_overflows > 0; }

std::optional<std::string> overflow_remark(const Report& report) {
  const std::vector<const Result*> layers = distinct_layers(report);
  std::map<std::string, int64_t> by_op;
  for (const Result* layer : layers) {
    if (overflows_fp16(layer)) ++by_op[layer->op];
  }
  if (by_op.empty()) return std::nullopt;
  std::vector<std::string> counts;
  counts.reserve(by_op.size());
  for (const auto& [op, count] : by_op) {
    counts.push_back(
        fmt::format("{} of {} {}", count, std::ranges::count(layers, op, &Result::op), op));
  }
  const Result& first = **std::ranges::find_if(layers, overflows_fp16);
  return fmt::format(
      R"(Layers whose activations overflow fp16: {}; the first is "{}", with {:.3g})",
      fmt::join(counts, ", "), first.node_name, first.layer->largest);
}

Table overflow_table(const Report& report) {
  Table table{{"node", "op", "depth", "largest value", "elements past 65504"}};
  for (const Result* result : distinct_layers(report)) {
    if (!overflows_fp16(result) || table.size() > most_overflows_listed) continue;
    const LayerRecord& layer = *result->layer;
    table.push_back({result->node_name, result->op, std::to_string(layer.depth + 1),
                     fmt::format("{:.3g}", layer.largest), std::to_string(layer.fp16_overflows)});
  }
  return table;
}

}  // namespace

Table left_out_table(const std::map<std::string, int64_t>& counts) {
  std::multimap<int64_t, std::string, std::greater<>> by_count;
  for (const auto& [cause, count] : counts) by_count.emplace(count, cause);
  Table table{{"left out", "root cause"}};
  for (const auto& [count, cause] : by_count) table.push_back({std::to_string(count), cause});
  return table;
}

std::vector<std::string> model_remarks(const Report& report) {
  if (!report.run.model) return {};
  const ModelRecord& model = *report.run.model;
  int64_t left_out = 0;
  for (const auto& [cause, count] : model.left_out) left_out += count;
  std::vector<std::string> lines{
      fmt::format("{}: {} nodes, {} left out.", model.path, model.node_count, left_out)};
  lines.insert(lines.end(), model.notes.begin(), model.notes.end());
  if (const auto overflows = overflow_remark(report)) lines.push_back(*overflows);
  std::ranges::move(first_wrong_layers(report), std::back_inserter(lines));
  return lines;
}

std::string model_html(const Report& report) {
  if (!report.run.model) return "";
  std::ostringstream html;
  html << "<h2 id=\"model\">Error by depth</h2>\n";
  const std::vector<std::string> wrong = first_wrong_layers(report);
  for (const std::string& remark : model_remarks(report)) {
    html << (std::ranges::count(wrong, remark) > 0 ? "<p class=\"bad\">" : "<p>")
         << escape_markup(remark) << "</p>\n";
  }
  if (!report.run.model->left_out.empty())
    html << table_html(left_out_table(report.run.model->left_out)) << '\n';
  html << "<div id=\"layer-plots\"></div>\n";
  if (const Table table = overflow_table(report); table.size() > 1) {
    html << "<details id=\"overflows\"><summary>The layers that overflow fp16</summary>"
         << table_html(table) << "</details>\n";
  }
  for (const Result& result : report.layers) {
    if (result.layer) write_block(html, "layer", to_json_line(result));
  }
  return html.str();
}

}  // namespace opconform
