#include "core/audit/audit.hpp"

#include <map>
#include <mutex>

#include <fmt/format.h>

#include "core/fuzz/variation.hpp"
#include "core/ops/registry.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/deadlines.hpp"
#include "core/runner/examine.hpp"
#include "core/runner/host_limits.hpp"
#include "core/runner/step_views.hpp"

namespace opconform::audit {
namespace {

// For each op with a fault that the cases do not catch, to learn whether any call can show it.
constexpr int probes_per_op = 300;

bool is_large(const PlannedCase& planned) try {
  int64_t count = 0;
  const Case spec = planned.read();
  for (const auto& input : spec.inputs)
    count += input && input->shape ? element_count(*input->shape) : 0;
  return count > 4096;
} catch (const CaseError&) {
  return false;  // It is reported when its trials are made.
}

class Auditor {
 public:
  Auditor(std::vector<faults::InjectedFault> faults, const RunSettings& settings)
      : settings_(settings) {
    for (faults::InjectedFault& fault : faults) {
      for (const std::string& op : fault.ops) by_op_[op].push_back(audit_.outcomes.size());
      audit_.outcomes.push_back({std::move(fault)});
    }
    for (int job = 0; job < settings.jobs; ++job) honest_.push_back(backend_for(1, {}));
  }

  void audit_case(int job, const PlannedCase& planned) {
    const CaseOutline outline = planned.outline();
    if (outline.is_graph || outline.ops.empty() || !by_op_.contains(outline.ops.front())) return;
    const auto audit_trial = [&](Trial& trial) {
      if (!trial.has_values()) return;
      const std::vector<AuditedCall> calls = calls_of(trial, settings_.leniencies);
      count_false_alarms(examine_on(honest_[job], trial), calls);
      for (const AuditedCall& call : calls) measure_sensitivity(trial, call);
      for (const size_t index : by_op_.at(outline.ops.front())) {
        FaultOutcome& outcome = audit_.outcomes[index];
        if (outcome.fault.in_addresses) try_in_form(outcome, trial);
        for (const AuditedCall& call : calls) try_fault(outcome, trial, call);
      }
    };
    make_trials(planned, settings_.precisions, settings_.seed,
                {.valid = audit_trial,
                 .invalid = [&](auto /*precision*/, const CaseError& error) { note_gap(error); },
                 .kinds = {.bad_calls = true}});
  }

  Audit finish() && {
    for (const auto& [op, indices] : by_op_) probe(*find_op(op), indices);
    audit_.sensitivities = sensitivities_.rows();
    return std::move(audit_);
  }

 private:
  void note_gap(const CaseError& error) {
    if (!refusal(error).not_run) throw error;
    const std::scoped_lock lock(mutex_);
    audit_.gaps.emplace_back(error.what());
  }

  Backend backend_for(size_t plugin, std::vector<wire::Option> options) const {
    return Backend({settings_.worker,
                    {.path = settings_.plugins.at(plugin).path, .options = std::move(options)}});
  }

  Examined examine_on(Backend& backend, Trial& trial) const {
    return examine(trial, backend, started(backend), full_deadline(trial, settings_),
                   settings_.plugins.front().profile);
  }

  void count_false_alarms(const Examined& examined, const std::vector<AuditedCall>& calls) {
    if (examined.result.verdict == Verdict::unsupported) return;
    RuleSet failing;
    // A fixed rule fails every sample but the reference's, and nobody would apply it to one.
    for (const AuditedCall& call : calls) {
      if (!call.kernel_run().call.is_random())
        failing |= call.rules_failing(results_in(examined, call));
    }
    const std::scoped_lock lock(mutex_);
    FalseAlarms& alarms = audit_.false_alarms;
    ++alarms.results;
    alarms.ours += is_finding(examined.result.verdict) ? 1 : 0;
    for (size_t i = 0; i < failing.size(); ++i) alarms.of_rules.at(i) += failing[i] ? 1 : 0;
  }

  void measure_sensitivity(Trial& trial, const AuditedCall& call) {
    const Precision precision = trial.instance().precision();
    const std::optional<double> least =
        call.gives(precision) ? call.sensitivity(trial) : std::nullopt;
    if (!least) return;
    const std::scoped_lock lock(mutex_);
    sensitivities_.add(call.op().name, precision, call.is_backward(), trial.spec().name, *least);
  }

  void try_fault(FaultOutcome& outcome, Trial& trial, const AuditedCall& call) {
    const faults::InjectedFault& fault = outcome.fault;
    if (fault.in_addresses || !fault.concerns(call.op(), call.is_backward())) return;
    std::unique_lock lock(mutex_);
    const bool is_caught = outcome.is_caught();
    if (is_caught && outcome.rules_catching.all()) return;
    lock.unlock();

    Operands results = call.results_with(fault);
    const Effect effect = is_caught ? Effect::wrong : call.effect_of(results);
    // A case's own tolerance may be the tighter one.
    const bool may_fail = effect == Effect::wrong || (effect == Effect::rounding &&
                                                      !trial.instance().tolerance().is_derived());
    std::optional<Result> finding;
    if (fault.needs_history || (may_fail && !is_caught)) {
      Backend backend = backend_for(0, {{"fault", fault.id}});
      Examined examined = examine_on(backend, trial);
      if (fault.needs_history) results = results_in(examined, call);
      examined.result.case_name = trial.spec().name;
      examined.result.precision = name_of(trial.instance().precision());
      if (examined.result.verdict == Verdict::fail) finding = std::move(examined.result);
    }
    const RuleSet catching = call.rules_catching(results);

    lock.lock();
    if (!outcome.is_caught()) outcome.finding = std::move(finding);
    outcome.effect = std::max(outcome.effect, effect);
    outcome.rules_catching |= catching;
  }

  // The case is run as `--view` would run it, in the form that can show the fault.
  void try_in_form(FaultOutcome& outcome, const Trial& dense) {
    const faults::InjectedFault& fault = outcome.fault;
    const bool is_backward = fault.direction == faults::Direction::backward;
    std::unique_lock lock(mutex_);
    if (outcome.is_caught() || (is_backward && !dense.spec().has_gradients())) return;
    lock.unlock();
    Case spec = dense.spec();
    // Where shapes depend on data, only a form with input views reaches the gradient's outputs.
    const bool needs_inputs =
        fault.in_addresses->is_in_outputs && spec.nodes[0].node.definition->has_data_shapes();
    spec.view_form = needs_inputs ? ViewForm::far : fault.in_addresses->form;
    spec.name += fmt::format("/view={}", name_of(*spec.view_form));
    Trial trial(spec, dense.instance().precision(), settings_.seed);
    if (!shows_views(trial)) return;
    Backend backend = backend_for(0, {{"fault", fault.id}});
    Examined examined = examine_on(backend, trial);
    // An index that is read from the wrong place may be refused as out of range.
    if (!is_finding(examined.result.verdict)) return;
    const AuditedCall call(trial, is_backward, settings_.leniencies);
    // A run that gave no values would have failed under any rule.
    const Operands results = results_in(examined, call);
    const bool has_values =
        std::ranges::any_of(results, [](const TensorPtr& x) { return x != nullptr; });
    const RuleSet catching = has_values ? call.rules_catching(results) : RuleSet().set();
    examined.result.case_name = spec.name;
    examined.result.precision = name_of(trial.instance().precision());
    lock.lock();
    outcome.finding = std::move(examined.result);
    outcome.effect = Effect::wrong;
    outcome.rules_catching |= catching;
  }

  void probe(const Op& op, std::vector<size_t> indices) {
    for (int draw = 0; draw < probes_per_op; ++draw) {
      std::erase_if(indices, [&](size_t index) {
        return audit_.outcomes[index].is_caught() || audit_.outcomes[index].is_missed();
      });
      if (indices.empty()) return;
      const std::string name = fmt::format("probe/{}/{}", op.name, draw);
      const Case spec = fuzz::to_case(fuzz::draw_sketch(op, name, settings_.seed), name);
      const std::vector<Precision> precisions = spec.run_precisions();
      Trial trial(spec, precisions[draw % precisions.size()], settings_.seed);
      for (const AuditedCall& call : calls_of(trial, settings_.leniencies)) {
        for (const size_t index : indices) {
          FaultOutcome& outcome = audit_.outcomes[index];
          if (!outcome.fault.concerns(op, call.is_backward())) continue;
          outcome.effect =
              std::max(outcome.effect, call.effect_of(call.results_with(outcome.fault)));
        }
      }
    }
  }

  const RunSettings& settings_;
  Audit audit_;
  SensitivityTable sensitivities_;
  std::map<std::string, std::vector<size_t>> by_op_;
  std::vector<Backend> honest_;
  std::mutex mutex_;
};

}  // namespace

Audit run_audit(const Plan& plan, std::vector<faults::InjectedFault> faults,
                const RunSettings& settings, const std::function<void()>& on_case) {
  Auditor auditor(std::move(faults), settings);
  std::mutex progress;
  // Small cases go first: they confirm most faults sooner, and are the better ones to name.
  for (const bool takes_large : {false, true}) {
    for_each_case(plan, settings.jobs, [&](int job, const PlannedCase& planned) {
      if (is_large(planned) != takes_large) return;
      auditor.audit_case(job, planned);
      const std::scoped_lock lock(progress);
      on_case();
    });
  }
  return std::move(auditor).finish();
}

}  // namespace opconform::audit
