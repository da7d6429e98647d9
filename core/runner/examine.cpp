#include "core/runner/examine.hpp"

#include <fmt/core.h>

#include "core/ops/evaluate.hpp"
#include "core/runner/declarations.hpp"
#include "core/runner/labels.hpp"
#include "core/runner/node_judge.hpp"
#include "core/runner/step.hpp"

namespace opconform {
namespace {

/// Ends the walk over the graph with a verdict.
class Stop : public std::runtime_error {
 public:
  Stop(Verdict how, const std::string& message) : std::runtime_error(message), verdict(how) {}
  Verdict verdict;
};

constexpr const char* second_run_note =
    "; two runs gave different results, so the kernel may read its output before writing it";

class Examination : public Stepper {
 public:
  Examination(Trial& trial, Backend& backend, const wire::PluginInfo& plugin, Seconds time_limit)
      : trial_(trial),
        backend_(backend),
        plugin_(plugin),
        time_limit_(time_limit),
        time_left_(time_limit) {}

  Result run() {
    result_.shapes_checked = true;
    try {
      walk();
      // A rule judges only the end of a walk, which has followed the first run of each node.
      if (has_rule() && runs_differ_) {
        follows_second_run_ = true;
        walk();
      }
      result_.stage.clear();
      result_.node.reset();
      if (assessment_.inconclusive) conclude(Verdict::inconclusive, *assessment_.inconclusive);
    } catch (const Stop& stop) {
      conclude(stop.verdict, stop.what());
    } catch (const WorkerLost& lost) {
      conclude_lost(lost);
    }
    result_.faults = std::move(assessment_.faults);
    result_.allowance_used = assessment_.allowance_used;
    return std::move(result_);
  }

  Operands forward(size_t node, const Operands& inputs) override {
    const std::optional<Call> call = enter(node, "forward", inputs);
    return perform(node, forward_step(trial_.instance(), node, call ? &*call : nullptr, inputs),
                   call, nullptr);
  }

  Operands backward(size_t node, const BackwardStep& operands) override {
    const std::optional<Call> call = enter(node, "backward", operands.inputs);
    return perform(node, backward_step(trial_.instance(), node, call ? &*call : nullptr, operands),
                   call, &operands.output_gradients);
  }

 private:
  bool has_rule() const { return !trial_.instance().tolerance().is_derived(); }

  void walk() {
    const Instance& instance = trial_.instance();
    Pass pass{run_forward(instance.nodes(), instance.inputs(), *this)};
    if (has_rule()) apply_rule(pass, false);
    if (!trial_.spec().has_gradients()) return;
    pass.gradients = run_backward(instance.nodes(), pass.values, trial_.incoming_gradients(),
                                  instance.wanted_gradients(), *this);
    if (has_rule()) apply_rule(pass, true);
  }

  std::optional<Call> enter(size_t node, const char* stage, const Operands& inputs) {
    result_.stage = stage;
    if (trial_.spec().is_graph) result_.node = node;
    if (trial_.instance().nodes()[node].definition == nullptr) return std::nullopt;
    try {
      return trial_.oracle().call(node, inputs);
    } catch (const InvalidCall& error) {
      // If every node so far was within its allowance, the graph itself is too fragile to judge.
      throw Stop(first_stray_ ? Verdict::fail : Verdict::inconclusive,
                 fmt::format("{}cannot take what the nodes before it gave: {}{}", context(),
                             error.what(), stray_note()));
    }
  }

  Operands perform(size_t node, const Step& step, const std::optional<Call>& call,
                   const Operands* incoming) {
    const wire::Reply reply = send(step);
    if (incoming == nullptr && reply.inferred.empty()) result_.shapes_checked = false;
    record({raw_faults(step, reply)});

    const bool differs = !reply.second_run.empty();
    runs_differ_ = runs_differ_ || differs;
    Operands got =
        unpack_outputs(step, differs && follows_second_run_ ? reply.second_run : reply.first_run);
    if (!call || (has_rule() && !trial_.spec().is_graph)) return got;

    const NodeJudge judge(trial_.oracle(), node, *call, incoming, plugin_);
    Assessment assessment = judge.judge(got, step.output_labels);
    if (differs && assessment.faults.empty()) {
      assessment.merge(judge.judge(unpack_outputs(step, reply.second_run), step.output_labels));
    }
    if (!has_rule()) {
      record(std::move(assessment), differs ? second_run_note : "");
    } else if (!first_stray_ && !assessment.faults.empty()) {
      first_stray_ = assessment.faults.front();
      stray_node_ = node;
    }
    return got;
  }

  wire::Reply send(const Step& step) {
    if (const auto need = undeclared_need(plugin_, step.request)) {
      throw Stop(Verdict::unsupported, context() + *need);
    }
    const Clock::time_point start = Clock::now();
    wire::Reply reply = backend_.execute(step.request, time_left_);
    time_left_ -= Clock::now() - start;
    if (reply.status == wire::CallStatus::ok) return reply;
    const bool declined = reply.status == wire::CallStatus::unsupported;
    throw Stop(declined ? Verdict::unsupported : Verdict::error, context() + reply.reason);
  }

  void apply_rule(const Pass& pass, bool gradients) {
    result_.node = stray_node_;
    record(trial_.judge_by_rule(pass, gradients),
           stray_note() + (runs_differ_ ? second_run_note : ""));
  }

  // Stops at the first fault.
  void record(Assessment assessment, const std::string& note = "") {
    assessment_.merge(std::move(assessment));
    if (assessment_.faults.empty()) return;
    const Fault& first = assessment_.faults.front();
    const size_t others = assessment_.faults.size() - 1;
    throw Stop(Verdict::fail, fmt::format("{}: {}{}{}", first.tensor, first.message, note,
                                          others > 0 ? fmt::format(" (and {} more)", others) : ""));
  }

  std::string stray_note() const {
    if (!first_stray_) return "";
    return fmt::format("; first beyond rounding is {}: {}", first_stray_->tensor,
                       first_stray_->message);
  }

  // Where the walk stands, as the start of a message.
  std::string context() const {
    const std::string node = result_.node ? node_label(trial_.spec(), *result_.node) : "";
    if (result_.stage != "backward") return node.empty() ? "" : node + ": ";
    return node.empty() ? "in the gradient: " : "in the gradient of " + node + ": ";
  }

  void conclude(Verdict verdict, std::string message) {
    result_.verdict = verdict;
    result_.message = std::move(message);
    result_.shapes_checked = result_.shapes_checked && verdict == Verdict::inconclusive;
  }

  void conclude_lost(const WorkerLost& lost) {
    if (lost.cause.timed_out) {
      return conclude(Verdict::timeout,
                      fmt::format("{}no answer within {} s", context(), time_limit_.count()));
    }
    conclude(Verdict::crash, context() + lost.what());
    result_.signal = lost.cause.signal;
    result_.exit_code = lost.cause.exit_code;
  }

  Trial& trial_;
  Backend& backend_;
  const wire::PluginInfo& plugin_;
  Seconds time_limit_;
  Seconds time_left_;
  Result result_;
  Assessment assessment_;
  bool runs_differ_ = false;
  bool follows_second_run_ = false;
  /// Under a rule, nodes are not held to the derived tolerance, but it still says where to look.
  std::optional<Fault> first_stray_;
  std::optional<int64_t> stray_node_;
};

}  // namespace

Result examine(Trial& trial, Backend& backend, Seconds time_limit) {
  const wire::PluginInfo& plugin = backend.start();
  if (plugin.status != wire::OpenStatus::ready) {
    return {.verdict = Verdict::error,
            .message = "the plugin did not start again: " + plugin.reason};
  }
  backend.take_log();
  Result result = Examination(trial, backend, plugin, time_limit).run();
  if (is_finding(result.verdict)) result.log = backend.take_log();
  return result;
}

}  // namespace opconform
