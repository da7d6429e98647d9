#include "core/model/whole_model.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/read_case.hpp"
#include "core/model/bisect.hpp"
#include "core/model/layer_cases.hpp"
#include "core/record/case_folder.hpp"
#include "core/runner/host_limits.hpp"

namespace opconform::model {
namespace {

// Refers to its arguments.
class WholeModel {
 public:
  WholeModel(const ModelTask& task, size_t plugin, const Result& identity)
      : task_(task), trace_(task.trace), plugin_(plugin), identity_(identity) {}

  bool takes_graphs() const {
    bool fuses = false;
    task_.runner.examine_with(0, plugin_, [&](Backend& /*backend*/, const wire::PluginInfo& info) {
      fuses = info.fuses;
      return Examined{};
    });
    return fuses;
  }

  Result run(Part part, const std::string& first_wrong_node) const {
    GraphOutcome outcome = judge(part, {});
    Result result = identified(outcome.result, part);
    if (result.verdict != Verdict::pass) result.stage = "fused";
    if (!is_finding(result.verdict)) return result;
    if (!first_wrong_node.empty()) {
      result.message += fmt::format("; the node \"{}\" is wrong on its own", first_wrong_node);
      return result;
    }
    const auto judge_part = [&](const Part& smaller, const Activations& given) {
      return judge(smaller, given);
    };
    blame(bisect(trace_, {std::move(part), {}, std::move(outcome)}, judge_part), result);
    return result;
  }

 private:
  const Profile& profile() const { return task_.settings.plugins[plugin_].profile; }

  GraphOutcome judge(const Part& part, const Activations& given) const {
    std::optional<TensorId> wrong_output;
    const auto examination = [&](Backend& backend, const wire::PluginInfo& info) {
      GraphOutcome outcome;
      backend.take_log();
      within_host_limits(identity_.case_name, [&] {
        outcome = judge_graph(trace_, part, given, {backend, info, profile(), task_.settings});
      });
      if (is_finding(outcome.result.verdict)) outcome.result.log = backend.take_log();
      wrong_output = outcome.first_wrong_output;
      return Examined{std::move(outcome.result)};
    };
    Result result = task_.runner.examine_with(0, plugin_, examination).result;
    return {std::move(result), wrong_output};
  }

  Result identified(Result result, const Part& part) const {
    result.case_name = identity_.case_name;
    result.op = identity_.op;
    result.plugin = identity_.plugin;
    result.precision = identity_.precision;
    for (const size_t step : part.steps) {
      const std::string& op = trace_.steps[step].op->name;
      if (std::ranges::count(result.ops, op) == 0) result.ops.push_back(op);
    }
    return result;
  }

  Case case_of(const WrongPart& wrong) const {
    Operands values;
    Case spec = graph_case(trace_, wrong.part, [&](TensorId id) {
      const TracedTensor& tensor = trace_.tensors[id];
      values.push_back(tensor.is_fixed() ? tensor.load() : wrong.given.at(id));
      TensorSpec input = listed_input(tensor, values.back());
      input.constant = tensor.origin != Origin::data;  // As the graph was sent.
      return input;
    });
    spec.name = finding_name(identity_.case_name, *identity_.plugin, Precision::fp32);
    spec.tags = {model_tag};
    spec.sums = sum_bound_for(values);
    return spec;
  }

  // The part as a case has the last word, since that is what the user can run again.
  void blame(const WrongPart& wrong, Result& result) const {
    const std::vector<std::string> nodes = node_names(trace_, wrong.part);
    if (wrong.part.steps.size() > max_nodes) {
      result.message += fmt::format("; no part of under {} nodes is wrong", nodes.size());
      return;
    }
    const Case spec = case_of(wrong);
    Result alone;
    within_host_limits(spec.name, [&] {
      Trial trial(spec, Precision::fp32, task_.settings.seed);
      alone = task_.runner.examine(0, plugin_, trial).result;
    });
    if (!is_finding(alone.verdict)) return withdraw(result);
    result.wrong_subgraph = nodes;
    result.ops = identified({}, wrong.part).ops;
    result.message +=
        fmt::format("; the smallest wrong subgraph is {}: {}", listing(nodes), alone.message);
    const CaseFolder folder(task_.failures);
    result.saved = folder.write(distinct_stem(spec.name) + ".json",
                                write_cases({spec}, folder.large_tensor_saver()));
    save_profile_beside(result.saved, profile());
    result.rerun = task_.rerun_command({.case_name = spec.name,
                                        .plugin = result.plugin,
                                        .precision = result.precision,
                                        .file = result.saved});
  }

  // A crash or an error has been seen. Wrong values have only been estimated.
  static void withdraw(Result& result) {
    const auto is_estimated = [](const Fault& fault) { return fault.kind == "values"; };
    result.message += "; its smallest wrong part has no finding as a case";
    if (result.verdict != Verdict::fail || !std::ranges::all_of(result.faults, is_estimated))
      return;
    result.verdict = Verdict::inconclusive;
    result.faults.clear();
  }

  static std::string listing(const std::vector<std::string>& nodes) {
    constexpr size_t most_named = 6;
    if (nodes.size() <= most_named) return fmt::format("\"{}\"", fmt::join(nodes, "\", \""));
    return fmt::format(R"({} nodes from "{}" to "{}")", nodes.size(), nodes.front(), nodes.back());
  }

  const ModelTask& task_;
  const Trace& trace_;
  size_t plugin_;
  const Result& identity_;
};

}  // namespace

std::optional<Result> run_whole_model(const ModelTask& task, size_t plugin, const Result& identity,
                                      const std::string& first_wrong_node) {
  const WholeModel model(task, plugin, identity);
  Part whole = whole_of(task.trace);
  if (whole.steps.size() < 2 || !model.takes_graphs()) return std::nullopt;
  try {
    return model.run(std::move(whole), first_wrong_node);
  } catch (const HostLimitReached& limit) {
    Result result = identity;
    result.verdict = Verdict::invalid;
    result.message = limit.what();
    result.not_run = true;
    return result;
  }
}

}  // namespace opconform::model
