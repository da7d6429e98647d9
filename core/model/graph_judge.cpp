#include "core/model/graph_judge.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/model/graph_request.hpp"
#include "core/ops/evaluate.hpp"
#include "core/reference/noise.hpp"
#include "core/runner/channel.hpp"
#include "core/runner/deadlines.hpp"
#include "core/runner/declarations.hpp"

namespace opconform::model {
namespace {

constexpr int first_noisy_runs = 2;
constexpr int all_noisy_runs = 8;
// As for the graph of a case.
constexpr double deviations_allowed = 8;
constexpr int64_t shortest_pooled_row = 32;

// How far one output has moved in the noisy runs.
class Spread {
 public:
  explicit Spread(TensorPtr centre) : centre_(std::move(centre)), squares_(centre_->size()) {}

  void add(const Tensor& moved) {
    ++runs_;
    for (int64_t i = 0; i < centre_->size(); ++i) {
      const double right = (*centre_)[i];
      if (!is_same_value(moved[i], right)) squares_[i] += std::pow(moved[i] - right, 2);
    }
  }

  Expected expected() const {
    Expected all(centre_->type());
    const bool has_rows = centre_->rank() > 0 && centre_->dim(-1) >= shortest_pooled_row;
    const int64_t length = has_rows ? centre_->dim(-1) : centre_->size();
    for (int64_t start = 0; start < centre_->size(); start += length) set_row(start, length, all);
    return all;
  }

 private:
  // Few runs say little of one element, so it gets at least its row's error, as it is and in
  // proportion to its own size.
  void set_row(int64_t start, int64_t length, Expected& all) const {
    double errors = 0;
    double sizes = 0;
    for (int64_t i = start; i < start + length; ++i) {
      if (!std::isfinite(squares_[i]) || !std::isfinite((*centre_)[i])) continue;
      errors += squares_[i];
      sizes += std::pow((*centre_)[i], 2);
    }
    for (int64_t i = start; i < start + length; ++i) {
      const double value = (*centre_)[i];
      const double share = sizes > 0 && std::isfinite(value) ? value * value / sizes : 0;
      const double squares =
          std::max({squares_[i], errors / static_cast<double>(length), errors * share});
      set_element(i, deviations_allowed * std::sqrt(squares / runs_), all);
    }
  }

  void set_element(int64_t i, double reach, Expected& all) const {
    const double value = (*centre_)[i];
    if (!std::isfinite(reach)) {
      all.waive(i, Waiver::propagated);
    } else if (centre_->is_floating()) {
      all.set(i, {value, reach, nullptr});
    } else {
      all.copy(i, *centre_, i);
      if (reach > 0) all.also_accept(i, value - std::ceil(reach), value + std::ceil(reach));
    }
  }

  TensorPtr centre_;
  std::vector<double> squares_;
  int runs_ = 0;
};

// The reference, run as a backend with this profile might compute. Refers to its arguments.
class NoisyReference {
 public:
  NoisyReference(const Trace& trace, const Part& part, const Activations& given,
                 const Activations& expected, const Profile& profile)
      : trace_(trace), part_(part), given_(given), profile_(profile) {
    for (const TensorId id : part.outputs) spreads_.emplace_back(expected.at(id));
  }

  /// Throws InvalidCall, if the noise takes an operand out of its op's domain.
  Judgement judge(const Operands& got, const std::vector<std::string>& labels) {
    const Judgement first = judge_after(first_noisy_runs, got, labels);
    return first.faults.empty() ? first : judge_after(all_noisy_runs, got, labels);
  }

 private:
  Judgement judge_after(int runs, const Operands& got, const std::vector<std::string>& labels) {
    for (; runs_ < runs; ++runs_) {
      const Activations moved =
          replay(trace_, part_, given_, [&](const Call& call) { return noisy_outputs(call); });
      for (size_t k = 0; k < spreads_.size(); ++k) spreads_[k].add(*moved.at(part_.outputs[k]));
    }
    std::deque<Expected> expected;
    Comparison comparison;
    for (size_t k = 0; k < spreads_.size(); ++k) {
      comparison.tensors.push_back(
          {labels[k], &expected.emplace_back(spreads_[k].expected()), got[k].get()});
    }
    return verify(comparison, {.arithmetic = {.limits = limits_}});
  }

  Operands noisy_outputs(Call call) {
    call.arithmetic = arithmetic_for(profile_, call, Direction::forward);
    // What a fused node multiplies has not been seen, so neither has its rounding.
    if (call.arithmetic.operands) call.arithmetic.operands->rounding = Rounding::any;
    limits_ = call.arithmetic.limits;
    Operands outputs;
    for (const std::optional<Expected>& output : expect_outputs(call).tensors)
      outputs.push_back(output ? share(with_noise(*output, random_)) : nullptr);
    return outputs;
  }

  const Trace& trace_;
  const Part& part_;
  const Activations& given_;
  const Profile& profile_;
  RandomStream random_{0, "noise"};
  std::vector<Spread> spreads_;
  LimitsByDType limits_;
  int runs_ = 0;
};

int64_t elements_in(const Trace& trace, const Part& part) {
  int64_t count = 0;
  for (const TensorId id : part.inputs) count += element_count(trace.tensors[id].type.shape);
  for (const size_t step : part.steps) {
    for (const std::optional<TensorId>& id : trace.steps[step].outputs)
      count += id ? element_count(trace.tensors[*id].type.shape) : 0;
  }
  return count;
}

GraphOutcome halted(const Halt& halt) {
  return {{.verdict = halt.verdict,
           .message = halt.reason,
           .signal = halt.cause.signal,
           .exit_code = halt.cause.exit_code}};
}

GraphOutcome judged(const Judgement& judgement, const Part& part, const Step& step) {
  GraphOutcome outcome{{.verdict = judgement.verdict(),
                        .message = judgement.message(),
                        .coverage = judgement.coverage(),
                        .allowance_used = judgement.allowance_used,
                        .max_ulp = judgement.max_ulp,
                        .max_abs = judgement.max_abs,
                        .faults = judgement.faults}};
  if (judgement.faults.empty()) return outcome;
  const auto wrong = std::ranges::find(step.output_labels, judgement.faults.front().tensor);
  if (wrong != step.output_labels.end())
    outcome.first_wrong_output = part.outputs[wrong - step.output_labels.begin()];
  return outcome;
}

}  // namespace

GraphOutcome judge_graph(const Trace& trace, const Part& part, const Activations& given,
                         const GraphBackend& on) try {
  GraphRequest request = graph_request(trace, part, given);
  if (request.is_random)
    return halted({Verdict::unsupported, "a graph with a random node is only run node by node"});
  Step& step = request.step;
  Channel channel(on.backend, on.plugin, full_deadline(elements_in(trace, part), on.settings));
  const std::variant<wire::Reply, Halt> answer = channel.send(step);
  if (const auto* halt = std::get_if<Halt>(&answer)) return halted(*halt);

  const auto& reply = std::get<wire::Reply>(answer);
  Judgement judgement = judge_raw(step, reply);
  step.request.inputs.clear();  // They hold all the weights.
  Profile profile = declared_profile(on.plugin);
  profile.append(on.chosen);
  NoisyReference reference(trace, part, given, request.expected, profile);
  for (size_t i = 0; i < reply.runs.size() && judgement.faults.empty(); ++i) {
    judgement.merge(reference.judge(unpack_outputs(reply.runs[i]), step.output_labels));
  }
  return judged(judgement, part, step);
} catch (const InvalidCall& error) {
  return {{.verdict = Verdict::inconclusive,
           .message = std::string("rounding alone can make a node invalid: ") + error.what(),
           .coverage = Coverage{}}};
}

}  // namespace opconform::model
