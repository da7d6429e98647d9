#include "core/results/records_json.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

namespace opconform {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> state_names{"ready", "no_device", "not_loaded", "failed"};

// Each record lists its keys once, in a `fields` function that both writes and reads it.

template <typename Keys>
void fields(Keys& keys, WrongElement& element) {
  keys.always("at", element.at);
  keys.always("expected", element.expected);
  keys.always("got", element.got);
  keys.always("allowed", element.allowed);
}

template <typename Keys>
void fields(Keys& keys, ErrorMap& map) {
  keys.always("shape", map.shape);
  keys.always("block", map.block);
  keys.always("cells", map.cells);
}

template <typename Keys>
void fields(Keys& keys, Excerpt& excerpt) {
  keys.always("from", excerpt.from);
  keys.always("columns", excerpt.columns);
  keys.always("expected", excerpt.expected);
  keys.always("got", excerpt.got);
  keys.always("levels", excerpt.levels);
}

template <typename Keys>
void fields(Keys& keys, ErrorSize& size) {
  keys.always("abs", size.abs);
  keys.always("rel", size.rel);
}

template <typename Keys>
void fields(Keys& keys, Fault& fault) {
  keys.always("kind", fault.kind);
  keys.always("tensor", fault.tensor);
  keys.always("message", fault.message);
  keys.if_set("wrong", fault.wrong);
  keys.if_set("total", fault.total);
  keys.if_set("wrong_by_kind", fault.wrong_by_kind);
  keys.if_set("size", fault.size);
  keys.if_set("worst", fault.worst);
  keys.if_set("diagnosis", fault.diagnosis);
  keys.if_set("convention", fault.convention);
  keys.if_set("map", fault.map);
  keys.if_set("excerpt", fault.excerpt);
}

template <typename Keys>
void fields(Keys& keys, Excuse& excuse) {
  keys.always("reason", excuse.reason);
  keys.if_set("link", excuse.link);
  keys.if_set("expires", excuse.expires);
}

template <typename Keys>
void fields(Keys& keys, Sighting& sighting) {
  keys.always("how", sighting.how);
  keys.always("verdict", sighting.verdict);
  keys.if_set("message", sighting.message);
}

template <typename Keys>
void fields(Keys& keys, Predecessor& predecessor) {
  keys.always("case", predecessor.case_name);
  keys.always("file", predecessor.file);
}

template <typename Keys>
void fields(Keys& keys, Coverage& coverage) {
  keys.always("checked", coverage.checked);
  keys.always("loose", coverage.loose);
  keys.always("waived", coverage.waived);
}

template <typename Keys>
void fields(Keys& keys, SweepPoint& point) {
  keys.always("error", point.error);
  keys.always("input", point.input);
  keys.always("expected", point.expected);
  keys.always("got", point.got);
}

template <typename Keys>
void fields(Keys& keys, SweepRecord& sweep) {
  keys.if_set("max_ulp", sweep.max_ulp);
  keys.if_set("max_abs", sweep.max_abs);
  keys.if_set("max_normal_ulp", sweep.max_normal_ulp);
  keys.always("exponents", sweep.exponents);
  keys.always("ulp", sweep.ulp);
  keys.always("allowed", sweep.allowed);
  keys.always("states", sweep.states);
}

template <typename Keys>
void fields(Keys& keys, LayerRecord& layer) {
  keys.always("depth", layer.depth);
  keys.always("largest", layer.largest);
  keys.if_set("fp16_overflows", layer.fp16_overflows);
}

template <typename Keys>
void fields(Keys& keys, ModelRecord& model) {
  keys.always("path", model.path);
  keys.always("node_count", model.node_count);
  keys.always("left_out", model.left_out);
  keys.if_set("must_be_complete", model.must_be_complete);
  keys.if_set("notes", model.notes);
}

template <typename Keys>
void fields(Keys& keys, Result& result) {
  keys.always("case", result.case_name);
  keys.always("op", result.op);
  keys.if_set("ops", result.ops);
  keys.always("plugin", result.plugin);
  keys.always("precision", result.precision);
  keys.always("verdict", result.verdict);
  keys.if_set("message", result.message);
  keys.if_set("file", result.file);
  keys.if_set("not_run", result.not_run);
  keys.if_set("gradients", result.has_gradients);
  keys.if_set("forward", result.forward);
  keys.if_set("backward", result.backward);
  keys.if_set("coverage", result.coverage);
  keys.if_set("leniencies", result.leniencies);
  keys.if_set("convention", result.convention);
  keys.if_set("stage", result.stage);
  keys.number_or_name("node", result.node, result.node_name);
  keys.if_set("layer", result.layer);
  keys.if_set("wrong_subgraph", result.wrong_subgraph);
  keys.if_set("shapes_checked", result.shapes_checked);
  keys.if_set("allowance_used", result.allowance_used);
  keys.if_set("max_ulp", result.max_ulp);
  keys.if_set("max_abs", result.max_abs);
  keys.if_set("sweep", result.sweep);
  keys.if_set("varies", result.varies);
  keys.if_set("properties", result.properties);
  keys.if_set("traits", result.traits);
  keys.if_set("median_ns", result.timing.median_ns);
  keys.if_set("spread", result.timing.spread);
  keys.if_set("device_ns", result.timing.device_ns);
  keys.if_set("gflop_per_s", result.timing.gflop_per_s);
  keys.if_set("gb_per_s", result.timing.gb_per_s);
  keys.if_set("baseline", result.timing.baseline);
  keys.if_set("speed_ratio", result.timing.speed_ratio);
  keys.if_set("faults", result.faults);
  keys.if_set("signal", result.signal);
  keys.if_set("exit_code", result.exit_code);
  keys.if_set("log", result.log);
  keys.if_set("rerun", result.rerun);
  keys.if_set("saved", result.saved);
  keys.if_set("interruptions", result.interruptions);
  keys.if_set("runs", result.runs);
  keys.if_set("after", result.after);
  keys.if_set("expected", result.expected);
  keys.if_set("beyond_known", result.beyond_known);
  keys.if_set("as_known_with_seed", result.as_known_with_seed);
  keys.if_set("unexpected_pass", result.unexpected_pass);
}

template <typename Keys>
void fields(Keys& keys, Symptom& symptom) {
  keys.always("kind", symptom.kind);
  keys.if_set("in", symptom.where);
  keys.if_set("share", symptom.share);
  keys.if_set("abs", symptom.abs);
  keys.if_set("rel", symptom.rel);
}

template <typename Keys>
void fields(Keys& keys, KnownFinding& entry) {
  keys.if_set("plugin", entry.plugin);
  keys.if_set("case", entry.case_glob);
  keys.if_set("literal", entry.is_literal);
  keys.if_set("op", entry.op);
  keys.if_set("precision", entry.precisions);
  keys.if_set("message", entry.message_glob);
  keys.always("verdict", entry.verdicts);
  keys.if_set("faults", entry.symptoms);
  keys.if_set("seed", entry.seed);
  fields(keys, entry.excuse);
  keys.always("place", entry.place);
}

template <typename Keys>
void fields(Keys& keys, Shard& shard) {
  keys.always("index", shard.index);
  keys.always("count", shard.count);
  keys.always("whole_case_count", shard.whole_case_count);
}

template <typename Keys>
void fields(Keys& keys, LibraryRecord& library) {
  keys.always("name", library.name);
  keys.always("hash", library.hash);
}

template <typename Keys>
void fields(Keys& keys, RuleRecord& rule) {
  keys.always("scope", rule.scope);
  keys.always("effects", rule.effects);
  keys.if_set("note", rule.note);
  keys.always("rule", rule.rule);
}

template <typename Keys>
void fields(Keys& keys, ProfilePart& part) {
  keys.always("name", part.name);
  keys.if_set("description", part.description);
  keys.always("rules", part.rules);
}

template <typename Keys>
void fields(Keys& keys, ProfileRecord& profile) {
  keys.always("hash", profile.hash);
  keys.always("lenient", profile.is_lenient);
  keys.always("parts", profile.parts);
  keys.always("leniencies", profile.leniencies);
  keys.always("open_conventions", profile.open_conventions);
}

template <typename Keys>
void fields(Keys& keys, PluginRecord& plugin) {
  keys.always("label", plugin.label);
  keys.always("path", plugin.path);
  keys.always("hash", plugin.hash);
  keys.always("named", plugin.named);
  keys.always("options", plugin.options);
  keys.always("state", plugin.state);
  keys.if_set("reason", plugin.reason);
  keys.always("name", plugin.name);
  keys.always("version", plugin.version);
  keys.always("device", plugin.device);
  keys.always("arithmetic", plugin.arithmetic);
  keys.if_set("machine", plugin.machine);
  keys.if_set("libraries", plugin.libraries);
  keys.if_set("profile", plugin.profile);
  keys.if_set("probe_command", plugin.probe_command);
  keys.if_set("probed_option", plugin.probed_option);
}

template <typename Keys>
void fields(Keys& keys, RunRecord& record) {
  int format = report_format;
  keys.always("format", format);
  if (format != report_format) {
    throw std::runtime_error("this version cannot read report format " + std::to_string(format));
  }
  keys.always("complete", record.complete);
  keys.if_set("stopped_early", record.stopped_early);
  keys.always("version", record.version);
  keys.always("command", record.command);
  keys.always("started", record.started);
  keys.always("seconds", record.seconds);
  keys.always("host", record.host);
  keys.always("seed", record.seed);
  keys.always("precisions", record.precisions);
  keys.always("plugins", record.plugins);
  keys.always("cases_hash", record.cases_hash);
  keys.always("case_count", record.case_count);
  keys.always("warnings", record.warnings);
  keys.if_set("bundled_suite", record.is_bundled_suite);
  keys.if_set("selection", record.selection);
  keys.if_set("selection_hash", record.selection_hash);
  keys.if_set("data_hash", record.data_hash);
  keys.if_set("timeout", record.timeout);
  keys.if_set("repeats", record.repeats);
  keys.if_set("leniencies_off", record.leniencies_off);
  keys.if_set("result_count", record.result_count);
  keys.if_set("times_resumed", record.times_resumed);
  keys.if_set("reused_results", record.reused_results);
  keys.if_set("shard", record.shard);
  keys.if_set("merged_shards", record.merged_shards);
  keys.if_set("lost_shards", record.lost_shards);
  keys.if_set("model", record.model);
  keys.if_set("expectations", record.expectations);
}

struct Writer {
  template <typename T>
  void always(const char* key, T& value) {
    object[key] = encode(value);
  }
  template <typename T>
  void if_set(const char* key, T& value) {
    if (is_set(value)) always(key, value);
  }
  void number_or_name(const char* key, std::optional<int64_t>& number, std::string& name) {
    if_set(key, number);
    if_set(key, name);
  }

  template <typename T>
  static bool is_set(const T& value) {
    if constexpr (requires { value.empty(); }) {
      return !value.empty();
    } else {
      return static_cast<bool>(value);
    }
  }

  // JSON has no NaN or infinity, so they are spelt as in a case.
  static Json encode(double& value) {
    return std::isfinite(value) ? Json(value) : Json(to_string(value, value));
  }
  static Json encode(Scalar& value) {
    return std::visit([](auto& number) { return encode(number); }, value);
  }
  static Json encode(EmbeddedJson& value) { return Json::parse(value.text); }
  static Json encode(Verdict& verdict) { return name_of(verdict); }
  static Json encode(PluginState& state) { return state_names.at(static_cast<size_t>(state)); }
  template <typename T>
  static Json encode(std::optional<T>& value) {
    return value ? encode(*value) : Json();
  }
  template <typename T>
  static Json encode(std::vector<T>& values) {
    Json list = Json::array();
    for (T& value : values) list.push_back(encode(value));
    return list;
  }
  template <typename T>
  static Json encode(T& value) {
    if constexpr (std::is_aggregate_v<T>) {
      Writer writer;
      fields(writer, value);
      return std::move(writer.object);
    } else {
      return value;
    }
  }

  Json object = Json::object();
};

struct Reader {
  template <typename T>
  void always(const char* key, T& value) {
    decode(object.at(key), value);
  }
  template <typename T>
  void if_set(const char* key, T& value) {
    if (object.contains(key)) always(key, value);
  }
  void number_or_name(const char* key, std::optional<int64_t>& number, std::string& name) {
    if (object.contains(key) && object.at(key).is_string()) return always(key, name);
    if_set(key, number);
  }

  static void decode(const Json& json, double& value) {
    value = json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
  }
  static void decode(const Json& json, Scalar& value) {
    if (json.is_number_unsigned()) return decode(json, value.emplace<uint64_t>());
    if (json.is_number_integer()) return decode(json, value.emplace<int64_t>());
    decode(json, value.emplace<double>());
  }
  static void decode(const Json& json, EmbeddedJson& value) { value.text = json.dump(); }
  static void decode(const Json& json, Verdict& verdict) {
    for (const Verdict known : all_verdicts) {
      verdict = known;
      if (json.get<std::string>() == name_of(known)) return;
    }
    throw std::runtime_error("unknown verdict " + json.dump());
  }
  static void decode(const Json& json, PluginState& state) {
    const auto* found = std::find(state_names.begin(), state_names.end(), json.get<std::string>());
    if (found == state_names.end()) throw std::runtime_error("unknown plugin state " + json.dump());
    state = static_cast<PluginState>(found - state_names.begin());
  }
  template <typename T>
  static void decode(const Json& json, std::optional<T>& value) {
    if (!json.is_null()) decode(json, value.emplace());
  }
  template <typename T>
  static void decode(const Json& json, std::vector<T>& values) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      decode(item, values.emplace_back());
  }
  template <typename T>
  static void decode(const Json& json, T& value) {
    if constexpr (std::is_aggregate_v<T>) {
      Reader reader{json};
      fields(reader, value);
    } else {
      json.get_to(value);
    }
  }

  const Json& object;
};

template <typename Record>
std::string dump(Record record, int indent) {
  return Writer::encode(record).dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename Record>
Record parse(const std::string& text) {
  Record record;
  Reader::decode(Json::parse(text), record);
  return record;
}

}  // namespace

std::string as_stored(std::string text) {
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; })) return text;
  return parse<std::string>(dump(text, -1));
}

std::string to_json_string(const std::string& text) { return dump(text, -1); }
std::string to_json_line(const Result& result) { return dump(result, -1); }
Result parse_result(const std::string& line) { return parse<Result>(line); }
std::string to_json_text(const RunRecord& record) { return dump(record, 2); }
RunRecord parse_run_record(const std::string& text) { return parse<RunRecord>(text); }

}  // namespace opconform
