#include "core/runner/fused.hpp"

#include <algorithm>
#include <deque>

#include "core/ops/evaluate.hpp"
#include "core/runner/graph_step.hpp"
#include "core/verify/lenient.hpp"
#include "core/verify/verify.hpp"

namespace opconform {
namespace {

struct FusedRun {
  Trial& trial;
  const GraphStep& graph;
  const Profile& profile;
  const WireValues* stepped;
  Operands got;
};

bool has_same_values(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && a.integers() == b.integers() &&
         std::ranges::equal(a.reals(), b.reals(), is_same_value);
}

// For an output whose shape follows from values, where rounding has made it another.
Expected all_waived(const TensorType& type) {
  Expected expected(type);
  for (int64_t i = 0; i < expected.size(); ++i) expected.waive(i, Waiver::propagated);
  return expected;
}

std::vector<Leniency> leniencies_in(const Instance& instance) {
  std::vector<Leniency> offered;
  for (const Node& node : instance.nodes()) {
    if (node.definition != nullptr)
      std::ranges::copy(node.definition->leniencies, std::back_inserter(offered));
  }
  return offered;
}

// Those that the profile grants to any node.
LeniencySet leniencies_granted(const FusedRun& run) {
  LeniencySet granted;
  Oracle oracle(run.trial.instance(), [&](const Call& call) {
    const LeniencySet own = arithmetic_for(run.profile, call, Direction::forward).leniencies;
    for (const Leniency leniency : call.op->leniencies) {
      if (own.has(leniency)) granted.add(leniency);
    }
    return call.arithmetic;
  });
  reference_pass(oracle, Handover::rounded, &run.trial.incoming_gradients());
  return granted;
}

Judgement verify_whole(const FusedRun& run, LeniencySet leniencies) {
  LimitsByDType limits;
  Oracle oracle(run.trial.instance(), [&](const Call& call) {
    Arithmetic arithmetic = arithmetic_for(run.profile, call, Direction::forward);
    arithmetic.leniencies = leniencies;
    // What a fused node multiplies has not been seen, so neither has its rounding.
    if (arithmetic.operands) arithmetic.operands->rounding = Rounding::any;
    limits = arithmetic.limits;
    return arithmetic;
  });
  const std::vector<Final> finals = reference_finals(oracle, &run.trial.incoming_gradients(), true);
  Comparison comparison;
  std::deque<Expected> unknown;
  for (size_t k = 0; k < run.got.size(); ++k) {
    const Tensor& got = *run.got[k];
    TensorPair pair{run.graph.step().output_labels[k], finals[k].reference.get(), &got};
    if (pair.expected->shape() != got.shape())
      pair.expected = &unknown.emplace_back(all_waived(got.type()));
    const TensorPtr stepped =
        run.stepped != nullptr ? run.stepped->at(run.graph.outputs()[k]) : nullptr;
    if (stepped && stepped->shape() == got.shape()) pair.proven = stepped.get();
    comparison.tensors.push_back(std::move(pair));
  }
  return verify(comparison,
                {.arithmetic = {.limits = limits},
                 .open_conventions = run.trial.open_conventions_under(run.profile, false)});
}

Judgement judge_run(const FusedRun& run) {
  const Instance& instance = run.trial.instance();
  if (run.trial.has_rule_under(run.profile, Direction::forward))
    return run.trial.verify_by_rule({run.graph.on_wires(run.got)}, false, run.profile);
  // The allowance of a whole graph takes many runs of the reference, and would decide nothing.
  const auto is_as_stepped = [&](const Wire& wire, const TensorPtr& tensor) {
    return has_same_values(*run.stepped->at(wire), *tensor);
  };
  if (run.stepped != nullptr && std::ranges::equal(run.graph.outputs(), run.got, is_as_stepped))
    return {};
  return verify_leniently(leniencies_in(instance), leniencies_granted(run),
                          [&](LeniencySet granted) { return verify_whole(run, granted); });
}

}  // namespace

Stage run_fused(Trial& trial, Channel& channel, const Profile& profile, const WireValues* stepped) {
  // The types of the inner tensors would give a count away, and a draw that is not seen leaves
  // nothing to compare with.
  if (trial.has_data_shapes() || trial.is_random()) {
    return {.name = "fused",
            .halt = Halt{Verdict::unsupported,
                         "a graph with a random node, or a shape that depends on data, is only run "
                         "node by node"}};
  }
  const GraphStep graph(trial);
  const std::variant<wire::Reply, Halt> answer = channel.send(graph.step());
  if (const auto* halt = std::get_if<Halt>(&answer)) return {.name = "fused", .halt = *halt};

  const auto& reply = std::get<wire::Reply>(answer);
  Stage stage{
      .name = "fused", .judgement = judge_raw(graph.step(), reply), .shapes_checked = false};
  for (size_t i = 0; i < reply.runs.size() && !stage.has_stopped(); ++i) {
    const FusedRun run{trial, graph, profile, stepped, unpack_outputs(reply.runs[i])};
    stage.got.values = graph.on_wires(run.got);
    stage.judgement.merge(judge_run(run));
  }
  if (stepped != nullptr)
    stage.judgement.explain("only when the graph is compiled as a whole; each node is right");
  return stage;
}

}  // namespace opconform
