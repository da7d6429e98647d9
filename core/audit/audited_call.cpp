#include "core/audit/audited_call.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/audit/sensitivity.hpp"
#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"
#include "core/runner/call_judge.hpp"

namespace opconform::audit {
namespace {

bool stores_alike(const TensorPtr& a, const TensorPtr& b) {
  if (!a || !b) return a == b;
  const auto alike = [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  return a->dtype() == b->dtype() && a->shape() == b->shape() && a->integers() == b->integers() &&
         std::ranges::equal(a->reals(), b->reals(), alike);
}

}  // namespace

AuditedCall::AuditedCall(Trial& trial, bool is_backward, LeniencySet leniencies)
    : is_backward_(is_backward),
      is_strict_(trial.spec().strict),
      call_(trial.oracle().call(0, trial.instance().inputs())) {
  for (const Leniency leniency : call_.op->leniencies) {
    if (row_of(leniency).is_usual && leniencies.has(leniency))
      call_.arithmetic.leniencies.add(leniency);
  }
  std::vector<bool> wanted = call_.wanted_outputs;
  if (is_backward) {
    const std::vector<Operands>& incoming = trial.incoming_gradients().outputs;
    if (!incoming.empty()) incoming_ = incoming.front();
    incoming_.resize(call_.wanted_outputs.size());
    wanted = trial.instance().wanted_gradients();
    if (op().follows_backend) {
      const Pass forward =
          reference_pass(trial.oracle(), Handover::rounded, &trial.incoming_gradients());
      call_.given_outputs = forward.values.outputs.front();
    }
  }
  expected_ = is_backward ? trial.oracle().gradients(0, call_, incoming_)
                          : trial.oracle().outputs(0, call_);
  right_.resize(is_backward ? call_.inputs.size() : wanted.size());
  rounded_.resize(right_.size());
  for (size_t i = 0; i < std::min(right_.size(), wanted.size()); ++i) {
    if (!wanted[i] || !expected_->has(i)) continue;
    right_[i] = {expected_, &(*expected_)[i].values()};
    rounded_[i] = share(rounded(*right_[i]));
  }
  rules_failing_right_ = rules_failing(rounded_);
}

bool AuditedCall::gives(Precision precision) const {
  return std::ranges::all_of(rounded_, [&](const TensorPtr& result) {
    return !result || !result->is_floating() || result->dtype() == dtype_of(precision);
  });
}

Operands AuditedCall::results_with(const faults::InjectedFault& fault) const {
  Operands results = faults::in_memory(fault.corrupt(kernel_run()));
  if (results.empty()) return {};
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i])
      results[i] = results[i] == right_[i] ? rounded_[i] : share(rounded(*results[i]));
  }
  return std::ranges::equal(results, rounded_, stores_alike) ? Operands{} : results;
}

Effect AuditedCall::effect_of(const Operands& results) const {
  if (results.empty()) return Effect::none;
  ExpectationPtr expected = expected_;
  if (!is_backward_ && op().follows_backend) {
    Call followed = call_;
    followed.given_outputs = results;
    expected = std::make_shared<const Expectation>(expect_outputs(followed));
  }
  const Judgement judgement = verify(
      pair_up(*expected, results, std::vector<std::string>(results.size())), derived_standard());
  return judgement.verdict() == Verdict::fail ? Effect::wrong : Effect::rounding;
}

std::optional<std::string> AuditedCall::failure_of(const Operands& results, Trial& trial,
                                                   const Profile& profile) const {
  const auto expect = [&](const Call& asked) {
    return is_backward_ ? trial.oracle().gradients(0, asked, incoming_)
                        : trial.oracle().outputs(0, asked);
  };
  std::vector<std::string> labels;
  while (labels.size() < results.size())
    labels.push_back((is_backward_ ? "gradient of input " : "output ") +
                     std::to_string(labels.size()));
  const Judgement judgement =
      trial.has_rule_under(profile, direction())
          ? trial.verify_by_rule({.values = {.outputs = {results}}, .gradients = results},
                                 is_backward_)
          : CallJudge(call_, kernel_run().incoming, profile, is_strict_, expect)
                .judge(results, labels);
  return judgement.faults.empty() ? std::nullopt : std::optional(judgement.message());
}

std::optional<double> AuditedCall::sensitivity(Trial& trial) const {
  const Tolerance& tolerance = trial.instance().tolerance();
  if (tolerance.is_derived())
    return least_caught_error(beside_expected(rounded_), derived_standard());
  const Pass pass{.values = {.outputs = {rounded_}}, .gradients = rounded_};
  return least_caught_error(trial.compare_by_rule(pass, is_backward_), {tolerance, is_strict_});
}

Standard AuditedCall::derived_standard() const {
  return {.strict = is_strict_, .arithmetic = call_.arithmetic};
}

Comparison AuditedCall::beside_expected(const Operands& results) const {
  return pair_up(*expected_, results, std::vector<std::string>(results.size()));
}

RuleSet AuditedCall::rules_failing(const Operands& results) const {
  return audit::rules_failing(*expected_, results);
}

RuleSet AuditedCall::rules_catching(const Operands& results) const {
  return rules_failing(results) & ~rules_failing_right_;
}

std::vector<AuditedCall> calls_of(Trial& trial, LeniencySet leniencies) {
  std::vector<AuditedCall> calls{{trial, false, leniencies}};
  if (trial.spec().has_gradients()) calls.emplace_back(trial, true, leniencies);
  return calls;
}

Operands results_in(const Examined& examined, const AuditedCall& call) {
  const std::vector<Operands>& outputs = examined.got.values.outputs;
  if (call.is_backward()) return examined.got.gradients;
  return outputs.empty() ? Operands{} : outputs.front();
}

const wire::PluginInfo& started(Backend& backend) {
  const wire::PluginInfo& plugin = backend.start();
  if (plugin.status != wire::OpenStatus::ready)
    throw std::runtime_error("a plugin of the audit cannot be used: " + plugin.reason);
  return plugin;
}

}  // namespace opconform::audit
