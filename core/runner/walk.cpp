#include "core/runner/walk.hpp"

#include <span>

#include <fmt/format.h>

#include "core/ops/evaluate.hpp"
#include "core/results/symptom.hpp"
#include "core/runner/call_judge.hpp"
#include "core/runner/rehearsal.hpp"
#include "core/runner/step.hpp"
#include "core/runner/step_views.hpp"

namespace opconform {
namespace {

struct WalkSetup {
  Trial& trial;
  Channel& channel;
  const Profile& profile;
  /// Whether a stated tolerance judges it.
  bool has_rule = false;
  /// The worker runs each call several times, and this run's results go on to the next node.
  size_t followed_run = 0;
};

struct NodeOutcome {
  Operands got;
  /// Under a stated tolerance it has only the faults that show in raw bytes.
  Judgement judgement;
  std::optional<Halt> halt;
  std::optional<Fault> stray;
  bool inferred_shapes = false;
  size_t run_count = 1;
  /// What set the followed run apart from the first.
  std::string circumstances;
  Properties properties;
};

struct Walked {
  Stage stage;
  size_t most_runs = 1;
  std::string circumstances;
};

std::string first_run_note(const std::vector<wire::Run>& runs) {
  const bool differs = runs.size() > 1 && runs[1].attempt.kind == wire::Attempt::Kind::repeated;
  return differs ? "a second run gave other results, so the output may be read before it is written"
                 : "";
}

bool shows_more(const Judgement& later, const Judgement& so_far) {
  const auto as_result = [](const Judgement& judgement) {
    return Result{.verdict = judgement.verdict(), .faults = judgement.faults};
  };
  return excess_over(symptoms_of(as_result(so_far)), as_result(later), Data::same).has_value();
}

// The outcome holds the first run's results, and is given those of the first run with a fault. A
// fault of every run, which may be known, must not hide one that only a later run has.
NodeOutcome with_runs_judged(NodeOutcome outcome, const CallJudge& judge, const Step& step,
                             const std::vector<wire::Run>& runs) {
  Judgement& judgement = outcome.judgement;
  judgement = judge.judge_and_explain(outcome.got, step.output_labels);
  if (!step.is_random) judgement.explain(first_run_note(runs));
  for (const wire::Run& run : std::span(runs).subspan(1)) {
    Operands got = unpack_outputs(run);
    Judgement later = judge.judge_and_explain(got, step.output_labels);
    later.explain(circumstances(step, run.attempt));
    if (judgement.faults.empty() && !later.faults.empty()) outcome.got = std::move(got);
    if (judgement.faults.empty() || shows_more(later, judgement)) judgement.merge(std::move(later));
  }
  return outcome;
}

// Everything that can be said of a reply without knowing the right values.
NodeOutcome read_reply(const Step& step, const wire::Reply& reply, size_t followed_run) {
  NodeOutcome outcome{.judgement = judge_raw(step, reply),
                      .inferred_shapes = !reply.inferred.empty(),
                      .run_count = reply.runs.size()};
  if (reply.runs.empty() || !reply.damage.empty()) return outcome;
  const wire::Run& followed = reply.runs[std::min(followed_run, reply.runs.size() - 1)];
  outcome.got = unpack_outputs(followed);
  outcome.circumstances = circumstances(step, followed.attempt);
  return outcome;
}

// It takes its answers from the trial's oracle, which other plugins share.
CallJudge judge_of(const WalkSetup& setup, size_t node, const Call& call,
                   const Operands* incoming) {
  return {call, incoming, setup.profile, setup.trial.spec().strict,
          [&oracle = setup.trial.oracle(), node, incoming](const Call& asked) {
            return incoming != nullptr ? oracle.gradients(node, asked, *incoming)
                                       : oracle.outputs(node, asked);
          }};
}

std::string views_note(const WalkSetup& setup, size_t node, const Call& call,
                       const BackwardStep* backward, const Step& step, const Operands& got) {
  Operands sent = call.inputs;
  if (backward != nullptr) {
    for (const Operands* more : {&backward->outputs, &backward->output_gradients})
      sent.insert(sent.end(), more->begin(), more->end());
  }
  return diagnose_views(step, sent, got, [&](const Operands& inputs, const Operands& outputs) {
    const Operands incoming(
        inputs.end() - (backward != nullptr ? std::ssize(backward->outputs) : 0), inputs.end());
    try {
      const Call misread = setup.trial.oracle().call(
          node, {inputs.begin(), inputs.begin() + std::ssize(call.inputs)});
      const Judgement judgement =
          CallJudge(misread, backward != nullptr ? &incoming : nullptr, setup.profile)
              .judge(outputs, step.output_labels);
      return judgement.verdict() == Verdict::pass;
    } catch (const InvalidCall&) {
      return false;
    }
  });
}

NodeOutcome with_values_judged(NodeOutcome outcome, const WalkSetup& setup, size_t node,
                               const Call& call, const BackwardStep* backward, const Step& step,
                               const std::vector<wire::Run>& runs) {
  const Case& spec = setup.trial.spec();
  if (setup.has_rule && !spec.is_graph) return outcome;
  CallJudge judge =
      judge_of(setup, node, call, backward != nullptr ? &backward->output_gradients : nullptr);
  if (spec.is_sweep() && backward == nullptr) judge.set_sweep();
  if (setup.has_rule) {
    Judgement derived = judge.judge_and_explain(outcome.got, step.output_labels);
    if (!derived.faults.empty()) outcome.stray = std::move(derived.faults.front());
    return outcome;
  }
  outcome = with_runs_judged(std::move(outcome), judge, step, runs);
  if (!outcome.judgement.faults.empty() && spec.has_views())
    outcome.judgement.explain(views_note(setup, node, call, backward, step, outcome.got));
  return outcome;
}

// `call` is null for a vendor's op, and `backward` for the forward direction.
NodeOutcome run_call(const WalkSetup& setup, size_t node, const Call* call, const Operands& inputs,
                     const BackwardStep* backward) {
  const Instance& instance = setup.trial.instance();
  const wire::PluginInfo& plugin = setup.channel.plugin();
  Step step = backward != nullptr ? backward_step(instance, node, call, *backward)
                                  : forward_step(instance, node, call, inputs);
  if (call != nullptr)
    add_rehearsals(step, setup.trial.oracle(), node, *call, backward, plugin.reshapes);
  add_views(step, instance, node, plugin.views);
  const std::variant<wire::Reply, Halt> answer = setup.channel.send(step);
  if (const auto* halt = std::get_if<Halt>(&answer)) return {.halt = *halt};
  const auto& reply = std::get<wire::Reply>(answer);
  NodeOutcome outcome = read_reply(step, reply, setup.followed_run);
  if (!outcome.judgement.faults.empty() || call == nullptr) return outcome;
  outcome = with_values_judged(std::move(outcome), setup, node, *call, backward, step, reply.runs);
  if (!outcome.judgement.faults.empty()) return outcome;

  PropertyCheck check(setup.profile, *call, step, reply.runs);
  check.check_repeatable();
  check.check_batch(setup.trial.oracle(), node, setup.channel);
  check.check_threads(setup.channel);
  std::move(check).report(outcome.judgement, outcome.properties);
  return outcome;
}

// For a node with wrong results that are exactly those of an earlier, similar one.
std::string cache_note(const std::vector<Node>& nodes, const WireValues& values) {
  const auto is_equal = [](const TensorPtr& a, const TensorPtr& b) {
    return a && b ? a->type() == b->type() && pack(*a) == pack(*b) : a == b;
  };
  const size_t last = values.outputs.size() - 1;
  for (size_t earlier = 0; earlier < last; ++earlier) {
    if (nodes[earlier].op == nodes[last].op &&
        std::ranges::equal(values.outputs[earlier], values.outputs[last], is_equal))
      return fmt::format(
          "it gave the result of node {}, as a kernel that is cached under too coarse a key would",
          earlier);
  }
  return "";
}

NodeOutcome run_node(const WalkSetup& setup, size_t node, const Operands& inputs,
                     const BackwardStep* backward, const std::optional<Stray>& stray) {
  if (setup.trial.instance().nodes()[node].definition == nullptr)
    return run_call(setup, node, nullptr, inputs, backward);
  Call call;
  try {
    call = setup.trial.oracle().call(node, inputs);
  } catch (const InvalidCall& error) {
    // If every node so far was within its allowance, the graph itself is too fragile to judge.
    const std::string reason = std::string("cannot take what the nodes before it gave: ") +
                               error.what() + (stray ? "; " + stray->note() : "");
    return {.halt = Halt{stray ? Verdict::fail : Verdict::inconclusive, reason}};
  }
  if (backward != nullptr && call.op->follows_backend) call.given_outputs = backward->outputs;
  return run_call(setup, node, &call, inputs, backward);
}

// Returns what the node gave.
Operands take_in(Walked& walked, size_t node, NodeOutcome outcome) {
  Stage& stage = walked.stage;
  stage.judgement.merge(std::move(outcome.judgement));
  stage.halt = std::move(outcome.halt);
  merge_properties(outcome.properties, stage.properties);
  stage.shapes_checked = stage.shapes_checked && outcome.inferred_shapes;
  if (outcome.stray && !stage.stray) stage.stray = {std::move(*outcome.stray), node};
  if (stage.has_stopped()) stage.node = node;
  walked.most_runs = std::max(walked.most_runs, outcome.run_count);
  if (!outcome.circumstances.empty()) walked.circumstances = std::move(outcome.circumstances);
  return std::move(outcome.got);
}

Walked with_rule_applied(Walked walked, const WalkSetup& setup, bool gradients) {
  Stage& stage = walked.stage;
  if (stage.has_stopped() || !setup.has_rule) return walked;
  stage.judgement = setup.trial.verify_by_rule(stage.got, gradients, setup.profile);
  const bool blames_stray = walked.circumstances.empty() && stage.stray;
  stage.judgement.explain(blames_stray ? stage.stray->note() : walked.circumstances);
  if (stage.has_stopped() && stage.stray) stage.node = stage.stray->node;
  return walked;
}

Walked forward_once(const WalkSetup& setup) {
  const Instance& instance = setup.trial.instance();
  Walked walked{{.name = "forward", .got = {{instance.inputs()}}}};
  WireValues& values = walked.stage.got.values;
  for (size_t node = 0; node < instance.nodes().size() && !walked.stage.has_stopped(); ++node) {
    const Operands inputs = values.inputs_of(instance.nodes()[node]);
    values.outputs.push_back(
        take_in(walked, node, run_node(setup, node, inputs, nullptr, walked.stage.stray)));
  }
  if (!walked.stage.judgement.faults.empty())
    walked.stage.judgement.explain(cache_note(instance.nodes(), values));
  return with_rule_applied(std::move(walked), setup, false);
}

Walked backward_once(const WalkSetup& setup, const WireValues& values,
                     const std::optional<Stray>& stray) {
  const Instance& instance = setup.trial.instance();
  Walked walked{{.name = "backward", .stray = stray}};
  BackwardWalk walk(instance.nodes(), values, setup.trial.incoming_gradients(),
                    instance.wanted_gradients());
  while (const std::optional<size_t> node = walk.next_node()) {
    const BackwardStep operands = walk.step();
    Operands got = take_in(walked, *node,
                           run_node(setup, *node, operands.inputs, &operands, walked.stage.stray));
    if (walked.stage.has_stopped()) {
      if (!instance.spec().is_graph) walked.stage.got.gradients = std::move(got);
      return walked;
    }
    walk.carry(got, rounded_sum);
  }
  walked.stage.got.gradients = walk.input_gradients();
  return with_rule_applied(std::move(walked), setup, true);
}

// A stated tolerance judges only the end of a walk, and a walk follows one run of each node.
template <typename WalkOnce>
Stage follow_each_run(WalkSetup setup, const WalkOnce& walk_once) {
  Walked walked = walk_once(setup);
  while (setup.has_rule && !walked.stage.has_stopped() && ++setup.followed_run < walked.most_runs) {
    Walked again = walk_once(setup);
    again.stage.judgement.merge(std::move(walked.stage.judgement));
    again.most_runs = std::max(again.most_runs, walked.most_runs);
    walked = std::move(again);
  }
  return std::move(walked.stage);
}

}  // namespace

Stage walk_forward(Trial& trial, Channel& channel, const Profile& profile) {
  return follow_each_run(
      {trial, channel, profile, trial.has_rule_under(profile, Direction::forward)}, forward_once);
}

Stage walk_backward(Trial& trial, Channel& channel, const Profile& profile, const Stage& forward) {
  // A count that rounding has rightly changed leaves the incoming gradients without a use.
  const bool is_unusable =
      forward.has_stopped() || forward.got.values.first_unlike(trial.incoming_gradients());
  const WireValues values =
      is_unusable
          ? reference_pass(trial.oracle(), Handover::rounded, &trial.incoming_gradients()).values
          : forward.got.values;
  const std::optional<Stray> stray = is_unusable ? std::nullopt : forward.stray;
  return follow_each_run(
      {trial, channel, profile, trial.has_rule_under(profile, Direction::backward)},
      [&](const WalkSetup& setup) { return backward_once(setup, values, stray); });
}

}  // namespace opconform
