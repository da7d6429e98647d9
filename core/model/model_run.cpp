#include "core/model/model_run.hpp"

#include <algorithm>
#include <future>
#include <numeric>

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/model/layer_cases.hpp"
#include "core/model/layer_failures.hpp"
#include "core/model/whole_model.hpp"
#include "core/runner/host_limits.hpp"
#include "core/runner/traits.hpp"
#include "core/tensor/hash.hpp"

namespace opconform::model {
namespace {

using ByPlugin = std::vector<std::optional<Result>>;
using ByPrecision = std::array<ByPlugin, all_precisions.size()>;

int gravity_of(Verdict verdict) {
  if (is_finding(verdict)) return 4;
  if (verdict == Verdict::invalid) return 3;
  if (verdict == Verdict::unsupported) return 2;
  return verdict == Verdict::inconclusive ? 1 : 0;
}

// A node of several steps has the result of its worst, and the coverage of them all.
void fold_into(std::optional<Result>& so_far, Result next) {
  if (!so_far) {
    so_far = std::move(next);
    return;
  }
  const auto badness = [](const Result& result) {
    return std::tuple(gravity_of(result.verdict),
                      result.verdict == Verdict::pass ? result.allowance_used : std::nullopt);
  };
  if (badness(next) > badness(*so_far)) std::swap(*so_far, next);
  if (so_far->coverage && next.coverage) *so_far->coverage += *next.coverage;
}

void measure_into(LayerRecord& record, const Operands& outputs) {
  for (const TensorPtr& output : outputs) {
    if (!output) continue;
    for (const double value : output->reals()) {
      if (!std::isfinite(value)) continue;
      record.largest = std::max(record.largest, std::abs(value));
      if (std::abs(value) > 65504 && std::isinf(fp16_format.round(value))) ++record.fp16_overflows;
    }
  }
}

Part every_step_of(const Trace& trace) {
  Part part{std::vector<size_t>(trace.steps.size())};
  std::iota(part.steps.begin(), part.steps.end(), 0);
  for (const ModelOutput& output : trace.outputs) {
    if (output.tensor) part.outputs.push_back(*output.tensor);
  }
  return part;
}

// Refers to its arguments.
class ModelRun {
 public:
  ModelRun(const ModelTask& task, const ModelPlan& plan, const RunHooks& hooks)
      : task_(task),
        trace_(task.trace),
        plan_(plan),
        hooks_(hooks),
        live_(trace_, every_step_of(trace_), {}),
        failures_(task),
        first_wrong_(task.settings.plugins.size()) {}

  std::optional<Activations> run() {
    for (size_t depth = 0; depth < trace_.layers.size(); ++depth) {
      if (hooks_.should_stop()) return std::nullopt;
      run_layer(depth);
    }
    if (hooks_.should_stop()) return std::nullopt;
    if (!plan_.whole_case_name.empty() && has_run_own_dtypes_) run_whole();
    Activations outputs;
    for (const ModelOutput& output : trace_.outputs) {
      if (output.tensor) outputs[*output.tensor] = live_.at(*output.tensor);
    }
    return outputs;
  }

 private:
  size_t plugin_count() const { return first_wrong_.size(); }

  bool is_selected(Precision precision) const {
    return std::ranges::count(task_.settings.precisions, precision) > 0;
  }

  Result identified(Result result, const std::string& name, size_t plugin,
                    Precision precision) const {
    result.case_name = name;
    result.plugin = task_.runner.plugins()[plugin].label;
    result.precision = name_of(precision);
    return result;
  }

  bool is_due(const std::string& name, size_t plugin, Precision precision) const {
    return !name.empty() && !task_.runner.is_lost(plugin) &&
           !hooks_.is_done(identified({}, name, plugin, precision));
  }

  void run_layer(size_t depth) {
    const Layer& layer = trace_.layers[depth];
    LayerRecord record{static_cast<int64_t>(depth)};
    ByPrecision results;
    results.fill(ByPlugin(plugin_count()));
    if (layer.is_left_out()) results.front() = left_out(depth);
    for (size_t step = layer.first_step; step < layer.end_step; ++step) {
      const Operands outputs = run_step(trace_.steps[step], results);
      measure_into(record, outputs);
      live_.finish(step, outputs);
    }
    for (ByPlugin& at_precision : results) {
      for (size_t plugin = 0; plugin < plugin_count(); ++plugin) {
        std::optional<Result>& result = at_precision[plugin];
        if (!result) continue;
        result->node_name = layer.name;
        result->layer = record;
        const bool is_in_own_dtypes = &at_precision == &results.front();
        if (is_in_own_dtypes && is_finding(result->verdict) && first_wrong_[plugin].empty())
          first_wrong_[plugin] = layer.name;
        hooks_.on_result(std::move(*result));
      }
    }
    if (!plan_.case_names[depth].empty()) hooks_.on_case();
  }

  ByPlugin left_out(size_t depth) const {
    const Layer& layer = trace_.layers[depth];
    const std::string& name = plan_.case_names[depth];
    const char* how =
        layer.follows_left_out ? "it follows a node that is left out: " : "left out: ";
    ByPlugin results(plugin_count());
    for (size_t plugin = 0; plugin < plugin_count(); ++plugin) {
      if (!is_due(name, plugin, Precision::fp32)) continue;
      results[plugin] = identified({.op = layer.op,
                                    .verdict = Verdict::inconclusive,
                                    .message = how + layer.root_cause,
                                    .coverage = Coverage{}},
                                   name, plugin, Precision::fp32);
    }
    return results;
  }

  // Gives the reference's outputs. A step with no form in 16 bits runs as it is, whatever the
  // precisions, as a case does that follows none.
  Operands run_step(const TracedStep& step, ByPrecision& results) {
    const bool narrows = can_narrow(trace_, step);
    const bool judges_fp32 = !narrows || is_selected(Precision::fp32);
    has_run_own_dtypes_ = has_run_own_dtypes_ && judges_fp32;
    std::vector<std::future<bool>> narrow_runs;
    int next_job = 1;
    for (const Precision precision : task_.settings.precisions) {
      if (!narrows || precision == Precision::fp32) continue;
      const int job = next_job < task_.settings.jobs ? next_job++ : 0;
      ByPlugin& into = results.at(static_cast<size_t>(precision));
      narrow_runs.push_back(
          std::async(job > 0 ? std::launch::async : std::launch::deferred,
                     [&, precision, job] { return run_narrowed(step, precision, job, into); }));
    }
    Operands outputs = run_as_it_is(step, judges_fp32 ? &results.front() : nullptr);
    bool is_judged = judges_fp32;
    for (std::future<bool>& narrow_run : narrow_runs) is_judged |= narrow_run.get();
    if (!is_judged) run_as_it_is(step, &results.front());
    return outputs;
  }

  Case named_case(const TracedStep& step, Precision precision) const {
    Case spec = step_case(trace_, step, live_, precision);
    spec.name = plan_.case_names[step.layer];
    return spec;
  }

  Operands run_as_it_is(const TracedStep& step, ByPlugin* results) {
    const Layer& layer = trace_.layers[step.layer];
    std::optional<Case> spec;
    std::optional<Trial> trial;
    Operands outputs;
    try {
      within_host_limits(layer.path, [&] {
        trial.emplace(spec.emplace(named_case(step, Precision::fp32)), Precision::fp32,
                      task_.settings.seed);
        outputs = reference_pass(trial->oracle(), Handover::rounded).values.outputs.front();
      });
    } catch (const CaseError& error) {
      throw std::runtime_error(fmt::format("the node \"{}\" ({}) cannot run on these inputs: {}",
                                           layer.path, layer.op, error.what()));
    }
    if (results != nullptr) examine_all(step, *trial, 0, *results);
    return outputs;
  }

  // False if the op refuses its operands in that precision.
  bool run_narrowed(const TracedStep& step, Precision precision, int job, ByPlugin& results) {
    if (plan_.case_names[step.layer].empty()) return true;
    const Case spec = named_case(step, precision);
    std::optional<Trial> trial;
    try {
      trial.emplace(spec, precision, task_.settings.seed);
    } catch (const CaseError&) {
      return false;
    }
    examine_all(step, *trial, job, results);
    return true;
  }

  void examine_all(const TracedStep& step, Trial& trial, int job, ByPlugin& results) {
    const std::string& name = trial.spec().name;
    const Precision precision = trial.instance().precision();
    for (size_t plugin = 0; plugin < plugin_count(); ++plugin) {
      if (!is_due(name, plugin, precision)) continue;
      try {
        Examined examined = task_.runner.examine(job, plugin, trial);
        examined.result = identified(std::move(examined.result), name, plugin, precision);
        examined.result.op = step.op->name;
        examined.result.traits = traits_of(trial.oracle());
        if (is_finding(examined.result.verdict))
          failures_.save({step, trial, plugin, job}, examined);
        fold_into(results[plugin], std::move(examined.result));
      } catch (const PluginLost& lost) {
        task_.runner.note_loss(plugin, name, lost);
        results[plugin].reset();
      }
    }
  }

  void run_whole() {
    const std::string& name = plan_.whole_case_name;
    for (size_t plugin = 0; plugin < plugin_count(); ++plugin) {
      const bool is_ready = task_.runner.plugins()[plugin].state == PluginState::ready;
      if (!is_ready || !is_due(name, plugin, Precision::fp32)) continue;
      try {
        const Result identity = identified({.op = "graph"}, name, plugin, Precision::fp32);
        if (auto result = run_whole_model(task_, plugin, identity, first_wrong_[plugin]))
          hooks_.on_result(std::move(*result));
      } catch (const PluginLost& lost) {
        task_.runner.note_loss(plugin, name, lost);
      }
    }
  }

  const ModelTask& task_;
  const Trace& trace_;
  const ModelPlan& plan_;
  const RunHooks& hooks_;
  LiveTensors live_;
  LayerFailures failures_;
  /// By plugin: the first node that is wrong in the model's own dtypes.
  std::vector<std::string> first_wrong_;
  bool has_run_own_dtypes_ = true;
};

CaseOutline outline_of(const Trace& trace, const Layer& layer, std::string name) {
  CaseOutline outline{.name = std::move(name), .ops = {layer.op}, .tags = {model_tag}};
  for (size_t step = layer.first_step; step < layer.end_step; ++step)
    outline.ops.push_back(trace.steps[step].op->name);
  return outline;
}

}  // namespace

ModelPlan::ModelPlan(const Trace& trace, const std::string& model_name,
                     const Selection& selection) {
  UniqueNames names;
  const std::string whole = names.claim(model_name);
  if (selection.shard_index == 0 && selection.takes({whole, true, {"graph"}, {model_tag}}))
    whole_case_name = whole;
  for (const Layer& layer : trace.layers) {
    const std::string path = plain_name(layer.path);
    const std::string name = names.claim(model_name + (path.starts_with('/') ? "" : "/") + path);
    case_names.emplace_back();
    if (!selection.takes(outline_of(trace, layer, name))) continue;
    summary.names_hash = hash_bytes(name, summary.names_hash);
    if (summary.whole_case_count++ % selection.shard_count != selection.shard_index) continue;
    case_names.back() = name;
    ++summary.case_count;
  }
}

std::optional<Activations> run_model(const ModelTask& task, const ModelPlan& plan,
                                     const RunHooks& hooks) {
  return ModelRun(task, plan, hooks).run();
}

}  // namespace opconform::model
