#include "core/runner/examine.hpp"

#include <algorithm>

#include "core/cases/labels.hpp"
#include "core/runner/bad_call.hpp"
#include "core/runner/declarations.hpp"
#include "core/runner/fused.hpp"
#include "core/runner/large_stage.hpp"
#include "core/runner/walk.hpp"

namespace opconform {
namespace {

Stage first_stage(Trial& trial, Channel& channel, const Profile& profile) {
  if (trial.spec().must_be_refused) return run_bad_call(trial, channel);
  return trial.is_large() ? run_large(trial, channel, profile)
                          : walk_forward(trial, channel, profile);
}

// Stepping comes first, since it says which node is wrong. Either way may be declined.
Stage with_fusion(const Stage& stepped, Trial& trial, Channel& channel, const Profile& profile) {
  const bool can_step = stepped.verdict() != Verdict::unsupported;
  if (!trial.spec().is_graph || !channel.plugin().fuses || trial.spec().has_views() ||
      (can_step && stepped.has_stopped()))
    return stepped;
  Stage fused = run_fused(trial, channel, profile, can_step ? &stepped.got.values : nullptr);
  if (!can_step) return fused;
  if (fused.verdict() == Verdict::unsupported) return stepped;
  fused.judgement.merge(stepped.judgement);
  fused.shapes_checked = stepped.shapes_checked;
  fused.properties = stepped.properties;
  return fused;
}

// A backend that cannot step forward through the nodes cannot step back through them.
Stage backward_after(const Stage& stepped, Trial& trial, Channel& channel, const Profile& profile) {
  if (stepped.verdict() != Verdict::unsupported)
    return walk_backward(trial, channel, profile, stepped);
  return {.name = "backward", .halt = stepped.halt, .node = stepped.node};
}

// A finding comes first, and of two the forward's. Gradients that were declined decide nothing.
bool backward_decides(Verdict forward, Verdict backward) {
  if (is_finding(forward) || backward == Verdict::unsupported) return false;
  return is_finding(backward) || (forward == Verdict::pass && backward != Verdict::pass);
}

// Where the stage stood, as the start of a message.
std::string place_of(const Stage& stage, const Case& spec) {
  if (stage.name == "fused") return "in the whole graph: ";
  const std::string node = spec.is_graph && stage.node ? node_label(spec, *stage.node) : "";
  if (stage.name == "forward") return node.empty() ? "" : node + ": ";
  return node.empty() ? "in the gradient: " : "in the gradient of " + node + ": ";
}

std::string message_of(const Stage& stage, const Case& spec) {
  return stage.halt ? place_of(stage, spec) + stage.halt->reason : stage.judgement.message();
}

Result decided_by(const Stage& stage, const Case& spec) {
  Result result{.verdict = stage.verdict(), .message = message_of(stage, spec)};
  if (result.verdict != Verdict::pass) result.stage = stage.name;
  if (spec.is_graph && stage.node) result.node = *stage.node;
  if (stage.halt) {
    result.signal = stage.halt->cause.signal;
    result.exit_code = stage.halt->cause.exit_code;
  }
  return result;
}

// A direction that stopped without a fault, as by a crash, breaks more than a convention.
std::string convention_of(const Stage& forward, const std::optional<Stage>& backward,
                          const std::vector<Fault>& faults) {
  const auto has_halted = [](const Stage& stage) {
    return stage.halt && is_finding(stage.verdict());
  };
  const auto breaks_more = [](const Fault& fault) { return fault.convention.empty(); };
  if (faults.empty() || has_halted(forward) || (backward && has_halted(*backward)) ||
      std::ranges::any_of(faults, breaks_more))
    return "";
  return faults.front().convention;
}

Result result_of(const Case& spec, const Stage& forward, const std::optional<Stage>& backward) {
  const bool by_backward = backward && backward_decides(forward.verdict(), backward->verdict());
  Result result = decided_by(by_backward ? *backward : forward, spec);
  Judgement judgement = forward.judgement;
  if (backward) {
    result.has_gradients = true;
    result.forward = forward.verdict();
    result.backward = backward->verdict();
    if (result.backward != Verdict::unsupported) judgement.merge(backward->judgement);
    if (result.verdict == Verdict::pass) result.message = message_of(*backward, spec);
  }
  if (result.verdict == Verdict::unsupported) return result;
  result.shapes_checked = forward.shapes_checked && !is_finding(result.verdict);
  result.properties = forward.properties;
  if (backward) merge_properties(backward->properties, result.properties);
  result.coverage = judgement.coverage();
  result.leniencies = names_of(judgement.leniencies);
  result.allowance_used = judgement.allowance_used;
  result.max_ulp = judgement.max_ulp;
  result.max_abs = judgement.max_abs;
  result.convention = convention_of(forward, backward, judgement.faults);
  result.sweep = std::move(judgement.sweep);
  result.faults = std::move(judgement.faults);
  return result;
}

}  // namespace

Examined examine(Trial& trial, Backend& backend, const wire::PluginInfo& plugin, Seconds time_limit,
                 const Profile& chosen) {
  Profile profile = declared_profile(plugin);
  profile.append(chosen);
  backend.take_log();
  Channel channel(backend, plugin, time_limit);
  const Stage stepped = first_stage(trial, channel, profile);
  const Stage forward = with_fusion(stepped, trial, channel, profile);
  std::optional<Stage> backward;
  if (trial.spec().has_gradients()) backward = backward_after(stepped, trial, channel, profile);

  Examined examined{result_of(trial.spec(), forward, backward), forward.got, channel.digest(),
                    channel.waited()};
  if (backward) examined.got.gradients = backward->got.gradients;
  if (is_finding(examined.result.verdict)) examined.result.log = backend.take_log();
  return examined;
}

Result unanswered(const Trial& trial, Verdict verdict, std::string message) {
  Result result{.verdict = verdict,
                .message = std::move(message),
                .has_gradients = trial.spec().has_gradients()};
  if (result.has_gradients) result.forward = result.backward = verdict;
  return result;
}

}  // namespace opconform
