#include "core/audit/audit.hpp"

#include <map>
#include <mutex>

#include <fmt/core.h>

#include "core/fuzz/variation.hpp"
#include "core/ops/registry.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/deadlines.hpp"
#include "core/runner/examine.hpp"
#include "core/runner/host_limits.hpp"

namespace opconform::audit {
namespace {

// For each op with a fault that the cases do not catch, to learn whether any call can show it.
constexpr int probes_per_op = 300;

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
      const std::vector<AuditedCall> calls = calls_of(trial, settings_.leniencies);
      count_false_alarms(examine_on(honest_[job], trial), calls);
      for (const AuditedCall& call : calls) measure_sensitivity(trial, call);
      for (const size_t index : by_op_.at(outline.ops.front())) {
        for (const AuditedCall& call : calls) try_fault(audit_.outcomes[index], trial, call);
      }
    };
    make_trials(
        planned, settings_.precisions, settings_.seed,
        {audit_trial, [&](auto /*precision*/, const CaseError& error) { note_gap(error); }});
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
    if (!fault.concerns(call.op(), call.is_backward())) return;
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
  for_each_case(plan, settings.jobs, [&](int job, const PlannedCase& planned) {
    auditor.audit_case(job, planned);
    const std::scoped_lock lock(progress);
    on_case();
  });
  return std::move(auditor).finish();
}

}  // namespace opconform::audit
