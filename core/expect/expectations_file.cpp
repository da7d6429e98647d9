#include "core/expect/expectations_file.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/case_file.hpp"
#include "core/cases/field.hpp"
#include "core/cases/names.hpp"
#include "core/results/close_finding.hpp"

namespace opconform {
namespace {

Verdict parse_finding(std::string_view word) {
  std::vector<std::string> known;
  for (const Verdict verdict : all_verdicts) {
    if (!is_finding(verdict)) continue;
    if (name_of(verdict) == word) return verdict;
    known.emplace_back(name_of(verdict));
  }
  throw std::invalid_argument(unknown_word("finding", word, known));
}

std::string parse_day(const std::string& text) {
  std::string form = text;
  std::ranges::replace_if(
      form, [](char c) { return c >= '0' && c <= '9'; }, '0');
  if (form == "0000-00-00") {
    const auto day =
        std::chrono::year(std::stoi(text)) / std::stoi(text.substr(5)) / std::stoi(text.substr(8));
    if (day.ok()) return text;
  }
  throw std::invalid_argument("expected a day as YYYY-MM-DD, but found " + json::quote(text));
}

std::string parse_op_name(const std::string& word) {
  return is_vendor_op(word) || word == "graph" || word == close_op_name
             ? word
             : std::string(parse_op(word).name);
}

// An empty pattern or list would match everything, which is never what was meant.
std::string text_at(const std::optional<Field>& field) {
  if (field && field->string().empty()) field->fail("this cannot be empty");
  return field ? field->string() : "";
}

std::vector<Field> one_or_more(const Field& field) {
  std::vector<Field> items = field.one_or_list();
  if (items.empty()) field.fail("this cannot be empty");
  return items;
}

std::string parse_symptom_kind(const std::string& word) {
  if (std::ranges::count(symptom_kinds, word) > 0) return word;
  throw std::invalid_argument(
      unknown_word("kind", word, {symptom_kinds.begin(), symptom_kinds.end()}));
}

std::optional<double> size_at(const std::optional<Field>& field) {
  if (!field) return std::nullopt;
  if (std::isnan(field->real()) || field->real() < 0) field->fail("this must be 0 or more");
  return field->real();
}

Symptom read_symptom(const Field& field) {
  field.allow_keys({"kind", "in", "share", "abs", "rel"});
  return {field.require("kind").parsed(parse_symptom_kind), text_at(field.find("in")),
          size_at(field.find("share")), size_at(field.find("abs")), size_at(field.find("rel"))};
}

uint64_t read_seed(const Field& field) {
  if (const auto* large = std::get_if<uint64_t>(&field.value().content)) return *large;
  if (field.integer() < 0) field.fail("this must be 0 or more");
  return field.integer();
}

KnownFinding read_entry(const Field& field) {
  field.allow_keys({"case", "op", "precision", "message", "verdict", "reason", "link", "expires",
                    "literal", "faults", "seed"});
  KnownFinding entry{.case_glob = text_at(field.find("case")),
                     .message_glob = text_at(field.find("message")),
                     .excuse = {text_at(field.require("reason")), text_at(field.find("link"))}};
  if (const auto op = field.find("op")) entry.op = op->parsed(parse_op_name);
  if (entry.case_glob.empty() && entry.op.empty()) field.fail(R"(an entry needs "case" or "op")");
  if (const auto precisions = field.find("precision")) {
    for (const Field& item : one_or_more(*precisions))
      entry.precisions.emplace_back(name_of(item.parsed(parse_precision)));
  }
  for (const Field& item : one_or_more(field.require("verdict")))
    entry.verdicts.push_back(item.parsed(parse_finding));
  if (const auto literal = field.find("literal"))
    entry.is_literal = literal->boolean() && !entry.case_glob.empty();
  if (const auto symptoms = field.find("faults")) {
    for (const Field& item : one_or_more(*symptoms)) entry.symptoms.push_back(read_symptom(item));
  }
  if (const auto seed = field.find("seed")) entry.seed = read_seed(*seed);
  if (const auto day = field.find("expires")) entry.excuse.expires = day->parsed(parse_day);
  return entry;
}

std::string symptom_text(const Symptom& symptom) {
  std::string text = R"({"kind": )" + json::quote(symptom.kind);
  if (!symptom.where.empty()) text += R"(, "in": )" + json::quote(symptom.where);
  const auto add = [&](const char* key, std::optional<double> size) {
    if (!size) return;
    text +=
        fmt::format(R"(, "{}": {})", key, std::isinf(*size) ? R"("inf")" : fmt::to_string(*size));
  };
  add("share", symptom.share);
  add("abs", symptom.abs);
  add("rel", symptom.rel);
  return text + "}";
}

std::string entry_text(const KnownFinding& entry) {
  std::vector<std::string> members;
  const auto add = [&](const char* key, std::vector<std::string> words) {
    if (words.empty() || words.front().empty()) return;
    for (std::string& word : words) word = json::quote(word);
    members.push_back(words.size() == 1
                          ? fmt::format(R"("{}": {})", key, words.front())
                          : fmt::format(R"("{}": [{}])", key, fmt::join(words, ", ")));
  };
  std::vector<std::string> verdicts;
  verdicts.reserve(entry.verdicts.size());
  for (const Verdict verdict : entry.verdicts) verdicts.emplace_back(name_of(verdict));
  add("case", {entry.case_glob});
  if (entry.is_literal) members.emplace_back(R"("literal": true)");
  add("op", {entry.op});
  add("precision", entry.precisions);
  add("message", {entry.message_glob});
  add("verdict", verdicts);
  add("reason", {entry.excuse.reason});
  add("link", {entry.excuse.link});
  add("expires", {entry.excuse.expires});
  std::vector<std::string> symptoms(entry.symptoms.size());
  std::ranges::transform(entry.symptoms, symptoms.begin(), symptom_text);
  if (!symptoms.empty())
    members.push_back(fmt::format(R"("faults": [{}])", fmt::join(symptoms, ", ")));
  if (entry.seed) members.push_back(fmt::format(R"("seed": {})", *entry.seed));
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

}  // namespace

ExpectationsFile read_expectations(const std::string& path) {
  const std::shared_ptr<const Document> document = read_document(path, max_case_file_bytes);
  const Field root(document->root, document);
  root.allow_keys({"format", "plugin", "note", "findings"});
  if (const auto format = root.find("format"); format && format->integer() != 1)
    format->fail("this version reads only format 1");
  ExpectationsFile file{text_at(root.find("plugin")), text_at(root.find("note"))};
  // Counted as we go: Place would count from the top of the file for each entry.
  int64_t line = 1;
  auto counted = document->text.begin();
  for (const Field& item : root.require("findings").items()) {
    const auto start = document->text.begin() + item.value().offset;
    line += std::count(counted, start, '\n');
    counted = start;
    KnownFinding& entry = file.entries.emplace_back(read_entry(item));
    entry.plugin = file.plugin;
    entry.place = fmt::format("{}:{}", path, line);
  }
  return file;
}

std::string to_json_text(const ExpectationsFile& file) {
  std::string text = "{\n";
  if (!file.plugin.empty()) text += "  \"plugin\": " + json::quote(file.plugin) + ",\n";
  if (!file.note.empty()) text += "  \"note\": " + json::quote(file.note) + ",\n";
  text += "  \"findings\": [";
  for (const KnownFinding& entry : file.entries)
    text += (&entry == &file.entries.front() ? "\n    " : ",\n    ") + entry_text(entry);
  return text + (file.entries.empty() ? "]\n}\n" : "\n  ]\n}\n");
}

}  // namespace opconform
