#include <algorithm>

#include <fmt/format.h>

#include "core/report/escape.hpp"
#include "core/report/report.hpp"
#include "core/report/text.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

// Whatever is neither a pass nor held against anyone is skipped, which no CI counts as a pass.
const char* element_for(Verdict verdict) {
  if (verdict == Verdict::unsupported || verdict == Verdict::inconclusive) return "skipped";
  return verdict == Verdict::fail || verdict == Verdict::flaky ? "failure" : "error";
}

std::string attribute(std::string_view text) { return escape_markup(printable(text)); }

// Viewers take what follows the last dot for the class, and a vendor's op has dots of its own.
std::string class_of(const Result& result) {
  if (!result.plugin || !result.precision) return "cases";
  std::string op = result.op.empty() ? "cases" : result.op;
  std::ranges::replace(op, '.', '_');
  return fmt::format("{}.{}.{}", *result.plugin, *result.precision, op);
}

void write_case(const Result& result, std::ostream& out) {
  out << fmt::format(R"(  <testcase classname="{}" name="{}")", attribute(class_of(result)),
                     attribute(result.case_name));
  if (result.verdict == Verdict::pass) {
    out << (is_forward_only(result) ? "><system-out>backward: unsupported</system-out></testcase>\n"
                                    : "/>\n");
    return;
  }
  if (result.expected) {
    out << fmt::format("><skipped message=\"known {}: {}\"/></testcase>\n", name_of(result.verdict),
                       attribute(result.expected->reason));
    return;
  }
  const std::string_view element = element_for(result.verdict);
  if (element == "skipped") {
    out << fmt::format("><skipped message=\"{}: {}\"/></testcase>\n", name_of(result.verdict),
                       attribute(result.message));
    return;
  }
  out << fmt::format("><{0} type=\"{1}\" message=\"{2}\">{3}</{0}></testcase>\n", element,
                     name_of(result.verdict), attribute(result.message),
                     escape_markup(details_of(result)));
}

void write_properties(const RunRecord& run, std::ostream& out) {
  std::string properties;
  const auto add = [&](const std::string& name, const std::string& value) {
    properties +=
        fmt::format(R"(<property name="{}" value="{}"/>)", attribute(name), attribute(value));
  };
  if (run.reused_results > 0) add("reused_results", std::to_string(run.reused_results));
  for (const PluginRecord& plugin : run.plugins) {
    if (plugin.profile.parts.empty()) continue;
    add(plugin.label + ".profile", name_of(plugin.profile));
    add(plugin.label + ".lenient", plugin.profile.is_lenient ? "true" : "false");
  }
  if (!properties.empty()) out << "  <properties>" << properties << "</properties>\n";
}

}  // namespace

void write_junit(const Report& report, std::ostream& out) {
  // A run that cannot be trusted must be red even where every result is skipped or missing.
  std::vector<Result> run_errors;
  Counts counts = report.tally.all();
  const bool is_told_by_results = counts[Verdict::invalid] > 0 && report.run.complete;
  for (size_t i = 0; !is_told_by_results && i < report.conclusion.problems.size(); ++i) {
    run_errors.push_back({.case_name = fmt::format("the run can be trusted ({})", i + 1),
                          .verdict = Verdict::error,
                          .message = report.conclusion.problems[i]});
    counts.add(Verdict::error);
  }
  std::map<std::string_view, int64_t> by_element;
  for (const Verdict verdict : all_verdicts) {
    if (verdict == Verdict::pass) continue;
    by_element[element_for(verdict)] += counts[verdict] - counts.known(verdict);
    by_element["skipped"] += counts.known(verdict);
  }
  const std::string totals = fmt::format(
      R"(name="opconform{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
      is_lenient(report.run) ? ", under a lenient profile" : "", counts.total(),
      by_element["failure"], by_element["error"], by_element["skipped"], report.run.seconds);
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites " << totals << ">\n<testsuite "
      << totals << ">\n";
  write_properties(report.run, out);
  for (const Result& result : run_errors) write_case(result, out);
  for_each_result(report.folder, [&](const Result& result) { write_case(result, out); });
  out << "</testsuite>\n</testsuites>\n";
}

}  // namespace opconform
