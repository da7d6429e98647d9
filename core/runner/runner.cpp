#include "core/runner/runner.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <set>

#include <fmt/core.h>
#include <tbb/info.h>

#include "core/runner/declarations.hpp"
#include "core/runner/examine.hpp"
#include "core/runner/traits.hpp"
#include "core/tensor/hash.hpp"

namespace opconform {
namespace {

std::string file_hash(const std::string& path) {
  try {
    return fmt::format("{:016x}", hash_bytes(read_file(path, size_t{4} << 30U)));
  } catch (const std::runtime_error&) {
    return "";  // The loader says what is wrong with the file.
  }
}

PluginState state_of(wire::OpenStatus status) {
  constexpr std::array states{PluginState::ready, PluginState::no_device, PluginState::not_loaded,
                              PluginState::failed};
  return states.at(static_cast<size_t>(status));
}

PluginRecord record_of(const PluginChoice& choice, const wire::PluginInfo& info) {
  PluginRecord record{.label = choice.label,
                      .path = choice.path,
                      .hash = file_hash(choice.path),
                      .named = choice.named,
                      .state = state_of(info.status),
                      .reason = info.reason,
                      .name = info.name,
                      .version = info.version,
                      .device = info.device};
  if (record.state == PluginState::no_device) record.reason = "no device: " + info.reason;
  if (record.state == PluginState::not_loaded) record.reason = "it does not load: " + info.reason;
  for (const wire::Option& option : choice.options)
    record.options.push_back(option.key + "=" + option.value);
  for (const wire::Accuracy& accuracy : info.accuracy) {
    if ((info.dtypes & OC_BIT(static_cast<int>(accuracy.storage))) == 0) continue;
    record.arithmetic.emplace(name_of(accuracy.storage), to_string(accuracy));
  }
  return record;
}

}  // namespace

void make_trials(const PlannedCase& planned, const std::vector<Precision>& precisions,
                 uint64_t seed, const CaseTrials& report) {
  Case spec;
  std::vector<Precision> own;
  std::optional<Trial> trial;
  try {
    spec = planned.entry.read(planned.combination);
    own = spec.run_precisions();
    if (std::ranges::find_first_of(own, precisions) == own.end()) return;
    trial.emplace(spec, own.front(), seed).check_typed_values();
  } catch (const CaseError& error) {
    return report.invalid(std::nullopt, error.what());
  }
  for (const Precision precision : own) {
    if (std::ranges::count(precisions, precision) == 0) continue;
    try {
      if (precision != own.front()) trial.emplace(spec, precision, seed);
      trial->check_rule_is_fair();
    } catch (const CaseError& error) {
      report.invalid(precision, error.what());
      continue;
    }
    report.valid(*trial);
  }
}

Runner::Runner(RunSettings settings) : settings_(std::move(settings)), backends_(settings_.jobs) {
  const auto threads =
      static_cast<uint32_t>(std::max(tbb::info::default_concurrency() / settings_.jobs, 1));
  for (std::vector<Backend>& of_job : backends_) {
    for (const PluginChoice& plugin : settings_.plugins) {
      BackendSetup setup{settings_.worker_command,
                         {.path = plugin.path, .options = plugin.options, .thread_hint = threads}};
      setup.start_limit = std::max(setup.start_limit, settings_.timeout);
      of_job.emplace_back(std::move(setup));
    }
  }
  start_plugins();
}

void Runner::start_plugins() {
  std::vector<std::future<wire::PluginInfo>> starting;
  for (Backend& backend : backends_.front()) {
    starting.push_back(std::async(std::launch::async, [&backend] { return backend.start(); }));
  }
  std::set<std::string> given;
  std::set<std::string> used;
  for (size_t i = 0; i < starting.size(); ++i) {
    const wire::PluginInfo info = starting[i].get();
    const PluginRecord& record = records_.emplace_back(record_of(settings_.plugins[i], info));
    if (record.state != PluginState::ready) {
      warnings_.push_back(fmt::format("plugin {} is not tested: {}", record.label, record.reason));
      continue;
    }
    for (const wire::Option& option : settings_.plugins[i].options) given.insert(option.key);
    used.insert(info.used_options.begin(), info.used_options.end());
  }
  for (const std::string& key : given) {
    if (!used.contains(key)) warnings_.push_back(fmt::format("no plugin took the option {}", key));
  }
}

void Runner::run(const Plan& plan, const ResultSink& on_result,
                 const std::function<void()>& on_case) {
  std::mutex mutex;
  for_each_case(plan, settings_.jobs, [&](int job, const PlannedCase& planned) {
    run_case(job, planned, [&](Result result) {
      const std::scoped_lock lock(mutex);
      on_result(std::move(result));
    });
    const std::scoped_lock lock(mutex);
    on_case();
  });
}

void Runner::run_case(int job, const PlannedCase& planned, const ResultSink& on_result) {
  const Result identity = result_for(planned.entry.outline(planned.combination), planned.file);
  const auto add = [&](Result result, std::optional<size_t> plugin,
                       std::optional<Precision> precision) {
    result.case_name = identity.case_name;
    result.op = identity.op;
    result.ops = identity.ops;
    result.file = identity.file;
    if (plugin) result.plugin = records_[*plugin].label;
    if (precision) result.precision = name_of(*precision);
    on_result(std::move(result));
  };
  const auto valid = [&](Trial& trial) {
    const std::vector<std::string> traits = traits_of(trial.oracle());
    for (size_t i = 0; i < records_.size(); ++i) {
      Result result{.verdict = Verdict::unsupported, .message = records_[i].reason};
      if (records_[i].state == PluginState::ready)
        result = examine(trial, backends_[job][i], settings_.timeout, settings_.repeats);
      result.traits = traits;
      result.has_gradients = trial.spec().has_gradients();
      add(std::move(result), i, trial.instance().precision());
    }
  };
  const auto invalid = [&](std::optional<Precision> precision, const std::string& message) {
    const Result result{.verdict = Verdict::invalid, .message = message};
    if (!precision) add(result, std::nullopt, std::nullopt);
    for (size_t i = 0; precision && i < records_.size(); ++i) add(result, i, precision);
  };
  make_trials(planned, settings_.precisions, settings_.seed, {valid, invalid});
}

}  // namespace opconform
