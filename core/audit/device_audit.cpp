#include "core/audit/device_audit.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "core/audit/audited_call.hpp"
#include "core/audit/fault_profiles.hpp"
#include "core/faults/tools.hpp"
#include "core/probe/worker_device.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/deadlines.hpp"
#include "core/runner/declarations.hpp"
#include "core/runner/host_limits.hpp"

namespace opconform::audit {
namespace {

// A worker for each catch would take longer than all the rest.
constexpr size_t most_confirmed = 200;

using ProfilePtr = std::shared_ptr<const Profile>;

struct Candidate {
  bool is_settled() const {
    return outcome.is_caught_plainly && (is_declined || outcome.standing == Standing::caught);
  }

  DeviceFault outcome;
  bool is_sampled = false;
  /// It is in a gradient, and the device has none.
  bool is_declined = false;
  /// What the probe finds with the fault, by op. It is found when it is first needed.
  std::map<const Op*, ProfilePtr> profiles;
  /// Held while a job tries the fault.
  std::mutex mutex;
};

// Whether a fault that depends on a kernel's past strikes this call, in a past that suits it.
bool may_strike(const faults::InjectedFault& fault, const AuditedCall& call) {
  faults::KernelRun run = call.kernel_run();
  run.is_reshaped = true;
  run.overwrites_incoming = run.is_backward() && run.right.front() && run.incoming->front();
  run.first_results = &run.right;
  return static_cast<bool>(fault.corrupt(run));
}

class DeviceAuditor {
 public:
  DeviceAuditor(std::vector<faults::InjectedFault> faults, const DeviceAuditSettings& settings)
      : settings_(settings), device_(settings.run.plugins.at(0)) {
    const size_t period = (faults.size() + most_confirmed - 1) / most_confirmed;
    for (faults::InjectedFault& fault : faults) {
      Candidate& candidate = candidates_.emplace_back();
      candidate.is_sampled = (candidates_.size() - 1) % period == 0;
      for (const std::string& op : fault.ops) by_op_[op].push_back(&candidate);
      candidate.outcome.fault = std::move(fault);
    }
    for (int job = 0; job < settings.run.jobs; ++job) {
      backends_.push_back(worker_for(device_.path, device_.options));
      devices_.emplace_back(backends_.back(), settings.run.timeout);
    }
    learn_device();
  }

  void audit_case(int job, const PlannedCase& planned) {
    const CaseOutline outline = planned.outline();
    if (outline.is_graph || outline.ops.empty() || !by_op_.contains(outline.ops.front())) return;
    const std::vector<Candidate*>& candidates = by_op_.at(outline.ops.front());
    const auto is_due = [&](Precision /*precision*/) {
      return std::ranges::any_of(candidates, [](Candidate* candidate) {
        const std::scoped_lock lock(candidate->mutex);
        return !candidate->is_settled();
      });
    };
    const auto audit_trial = [&](Trial& trial) {
      // A fault's change to the reference's sample cannot be carried over to the device's.
      if (trial.is_random()) return;
      Attempt attempt{job, trial};
      for (const AuditedCall& call : calls_of(trial, settings_.run.leniencies)) {
        const Struck struck{call, faults::as_read_by(range_, call.kernel_run().call,
                                                     call.kernel_run().incoming, call.right())};
        for (Candidate* candidate : candidates) try_fault(*candidate, attempt, struck);
      }
    };
    make_trials(planned, settings_.run.precisions, settings_.run.seed,
                {audit_trial, [&](auto /*precision*/, const CaseError& error) { note_gap(error); },
                 [] {}, is_due});
  }

  DeviceAudit finish() && {
    for (Candidate& candidate : candidates_) audit_.faults.push_back(std::move(candidate.outcome));
    return std::move(audit_);
  }

 private:
  /// One trial in one job.
  struct Attempt {
    int job = 0;
    Trial& trial;
    /// The device is run only once a fault needs it.
    std::optional<Examined> honest;
  };

  struct Struck {
    const AuditedCall& call;
    /// Set if the device reads the operands as other values.
    std::optional<faults::SolvedCall> as_read;
  };

  void learn_device() {
    const wire::PluginInfo plugin = started(backends_.front());
    for (const wire::Option& option : device_.options) {
      if (std::ranges::count(plugin.used_options, option.key) == 0)
        throw std::invalid_argument("the plugin did not take the option " + option.key);
    }
    Backend wrapped = faulty_worker("none", true);
    started(wrapped);
    audit_.device = plugin.name + " (" + plugin.device + ")";
    declared_ = declared_profile(plugin);
    for (Candidate& candidate : candidates_) {
      candidate.is_declined = (plugin.features & OC_FEATURE_GRADIENTS) == 0 &&
                              candidate.outcome.fault.direction == faults::Direction::backward;
    }
    range_ = faults::DeviceRange([&](const Call& call) {
      const std::optional<Operands> outputs = devices_.front()(call, nullptr);
      return outputs ? outputs->front() : nullptr;
    });
    if (settings_.probe)
      probed_.emplace(std::ref(devices_.front()), *settings_.probe, range_, declared_);
    honest_profile_ = completed(probed_ ? probed_->honest() : Profile{});
  }

  ProfilePtr completed(const Profile& probed) const {
    Profile profile = declared_;
    profile.append(probed);
    profile.append(device_.profile);
    return std::make_shared<const Profile>(std::move(profile));
  }

  ProfilePtr profile_with(Candidate& candidate, const AuditedCall& call, int job) {
    ProfilePtr& profile = candidate.profiles[&call.op()];
    if (profile) return profile;
    const std::optional<Profile> other =
        probed_ ? probed_->with(candidate.outcome.fault, call.op(), call.direction(),
                                std::ref(devices_[job]))
                : std::nullopt;
    return profile = other ? completed(*other) : honest_profile_;
  }

  void note_gap(const CaseError& error) {
    if (!refusal(error).not_run) throw error;
    const std::scoped_lock lock(mutex_);
    audit_.gaps.emplace_back(error.what());
  }

  Backend worker_for(const std::string& path, std::vector<wire::Option> options) const {
    return Backend({settings_.run.worker, {.path = path, .options = std::move(options)}});
  }

  Backend faulty_worker(const std::string& fault, bool is_on_device) const {
    std::vector<wire::Option> options =
        is_on_device ? device_.options : std::vector<wire::Option>{};
    if (is_on_device) options.push_back({"over", device_.path});
    options.push_back({"fault", fault});
    return worker_for(settings_.faulty.path, std::move(options));
  }

  Examined examine_with(Backend& backend, Trial& trial, const Profile& profile) const {
    return examine(trial, backend, started(backend), full_deadline(trial, settings_.run), profile);
  }

  /// The message of the failure, if the faulty plugin has one.
  std::optional<std::string> failure_in_worker(const faults::InjectedFault& fault, Trial& trial,
                                               bool is_on_device, const Profile& profile) const {
    Backend backend = faulty_worker(fault.id, is_on_device);
    const Result result = examine_with(backend, trial, profile).result;
    return result.verdict == Verdict::fail ? std::optional(result.message) : std::nullopt;
  }

  /// Empty if the device gave none.
  Operands own_results(Attempt& attempt, const AuditedCall& call) {
    if (!attempt.honest) {
      attempt.honest = examine_with(backends_[attempt.job], attempt.trial, *honest_profile_);
      const Verdict verdict = attempt.honest->result.verdict;
      const std::scoped_lock lock(mutex_);
      audit_.honest_results += verdict != Verdict::unsupported ? 1 : 0;
      audit_.honest_findings += is_finding(verdict) ? 1 : 0;
    }
    Operands results = results_in(*attempt.honest, call);
    return std::ranges::count(results, nullptr) < std::ssize(results) ? results : Operands{};
  }

  static void promote(DeviceFault& outcome, Standing standing, const Trial& trial,
                      const std::string& message = "") {
    if (standing <= outcome.standing) return;
    outcome.standing = standing;
    outcome.case_name = trial.spec().name;
    outcome.precision = trial.instance().precision();
    outcome.message = message;
  }

  void try_fault(Candidate& candidate, Attempt& attempt, const Struck& struck) {
    DeviceFault& outcome = candidate.outcome;
    const AuditedCall& call = struck.call;
    if (!outcome.fault.concerns(call.op(), call.is_backward())) return;
    const std::scoped_lock lock(candidate.mutex);
    if (candidate.is_settled()) return;
    if (outcome.fault.needs_history) return try_in_workers(outcome, attempt, call);

    const Operands plain = call.results_with(outcome.fault);
    if (!plain.empty() && !outcome.is_caught_plainly) {
      outcome.is_caught_plainly =
          call.failure_of(plain, attempt.trial, settings_.faulty.profile).has_value();
    }
    if (candidate.is_declined || outcome.standing == Standing::caught) return;
    const Operands faulty =
        struck.as_read ? faults::in_memory(outcome.fault.corrupt(struck.as_read->run())) : plain;
    if (faulty.empty()) return;
    const Operands own = own_results(attempt, call);
    const Operands results = faults::overlaid(
        own, struck.as_read ? struck.as_read->right : call.right(), faulty, range_);
    if (results != own) judge_on_device(candidate, attempt, call, results);
  }

  void judge_on_device(Candidate& candidate, Attempt& attempt, const AuditedCall& call,
                       const Operands& results) {
    DeviceFault& outcome = candidate.outcome;
    Trial& trial = attempt.trial;
    if (is_finding(attempt.honest->result.verdict))
      return promote(outcome, Standing::masked, trial);
    std::optional<std::string> failure = call.failure_of(results, trial, *honest_profile_);
    if (!failure) return promote(outcome, Standing::allowed, trial);
    const std::string shown = *failure;
    const ProfilePtr profile = profile_with(candidate, call, attempt.job);
    if (profile != honest_profile_) failure = call.failure_of(results, trial, *profile);
    if (!failure) return promote(outcome, Standing::absorbed, trial, shown);
    if (candidate.is_sampled && !is_confirmed(outcome.fault, trial, *profile))
      return promote(outcome, Standing::allowed, trial);
    promote(outcome, Standing::caught, trial, *failure);
    candidate.profiles.clear();
  }

  bool is_confirmed(const faults::InjectedFault& fault, Trial& trial, const Profile& profile) {
    const bool holds = failure_in_worker(fault, trial, true, profile).has_value();
    const std::scoped_lock lock(mutex_);
    ++audit_.sampled;
    audit_.confirmed += holds ? 1 : 0;
    return holds;
  }

  // The probe takes the first run of a fresh kernel, and so finds the honest profile.
  void try_in_workers(DeviceFault& outcome, Attempt& attempt, const AuditedCall& call) {
    Trial& trial = attempt.trial;
    if (!may_strike(outcome.fault, call)) return;
    // Workers are dear, so once the plain audit has it, only calls that the device runs are tried.
    if (outcome.is_caught_plainly && own_results(attempt, call).empty()) return;
    if (!failure_in_worker(outcome.fault, trial, false, settings_.faulty.profile)) return;
    outcome.is_caught_plainly = true;
    if (own_results(attempt, call).empty()) return;
    if (is_finding(attempt.honest->result.verdict))
      return promote(outcome, Standing::masked, trial);
    const auto failure = failure_in_worker(outcome.fault, trial, true, *honest_profile_);
    promote(outcome, failure ? Standing::caught : Standing::allowed, trial, failure.value_or(""));
  }

  const DeviceAuditSettings& settings_;
  const PluginChoice& device_;
  std::deque<Candidate> candidates_;
  std::map<std::string, std::vector<Candidate*>> by_op_;
  /// These two are by job.
  std::deque<Backend> backends_;
  std::deque<probe::WorkerDevice> devices_;
  faults::DeviceRange range_;
  Profile declared_;
  std::optional<FaultProfiles> probed_;
  ProfilePtr honest_profile_;
  /// Guards `audit_`.
  std::mutex mutex_;
  DeviceAudit audit_;
};

}  // namespace

DeviceAudit audit_device(const Plan& plan, std::vector<faults::InjectedFault> faults,
                         const DeviceAuditSettings& settings,
                         const std::function<void()>& on_case) {
  DeviceAuditor auditor(std::move(faults), settings);
  std::mutex progress;
  for_each_case(plan, settings.run.jobs, [&](int job, const PlannedCase& planned) {
    auditor.audit_case(job, planned);
    const std::scoped_lock lock(progress);
    on_case();
  });
  return std::move(auditor).finish();
}

}  // namespace opconform::audit
