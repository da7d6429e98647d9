#include "core/importer/model_nodes.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/importer/chains.hpp"
#include "core/importer/precision.hpp"
#include "core/importer/stand_in.hpp"
#include "core/model/layer_cases.hpp"
#include "core/ops/evaluate.hpp"
#include "core/report/escape.hpp"

namespace opconform::importer {
namespace {

Case node_case(const model::Trace& trace, const model::TracedStep& step) {
  std::vector<std::optional<TensorSpec>> inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (step.inputs[i]) inputs[i] = stand_in(trace, step, i);
  }
  Case spec = single_op_case("", model::node_of(*step.op, step.attributes), std::move(inputs));
  spec.tags = {"model"};
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.outputs[i]) add_output(spec, i, {});
  }
  const Call call = follow_precision(spec);
  if (step.op->has_data_shapes()) return spec;  // Another seed gives another count.
  for (OutputSpec& output : spec.outputs)
    output.tensor.shape = call.output_types.at(output.wire.position).shape;
  return spec;
}

Case chain_case(const model::Trace& trace, const model::Part& chain) {
  Case spec = model::graph_case(trace, chain, [&](model::TensorId id) {
    const auto reads_it = [&](size_t index) {
      return std::ranges::count(trace.steps[index].inputs, id) > 0;
    };
    const model::TracedStep& reader = trace.steps[*std::ranges::find_if(chain.steps, reads_it)];
    return stand_in(trace, reader, std::ranges::find(reader.inputs, id) - reader.inputs.begin());
  });
  spec.tags = {"model", "chain"};
  follow_precision(spec);
  return spec;
}

std::string chain_signature(const model::Trace& trace, const model::Part& chain) {
  const model::WiredPart wired = model::wire_up(trace, chain);
  const auto wire_text = [](const std::optional<Wire>& wire) {
    return wire ? fmt::format(" {}.{}", wire->node ? *wire->node + 1 : 0, wire->position) : " -";
  };
  std::string text;
  for (size_t k = 0; k < chain.steps.size(); ++k) {
    text += model::signature_of(trace, trace.steps[chain.steps[k]]);
    for (const std::optional<Wire>& wire : wired.nodes[k].inputs) text += wire_text(wire);
  }
  for (const Wire& wire : wired.outputs) text += wire_text(wire);
  return text;
}

std::string chain_title(const model::Trace& trace, const model::Part& chain) {
  constexpr size_t most_named = 5;
  std::vector<std::string> ops;
  for (const size_t index : chain.steps) {
    const std::string& op = trace.steps[index].op->name;
    if (op != "DequantizeLinear" || ops.empty()) ops.push_back(op);
  }
  if (ops.size() > most_named) {
    ops[most_named - 1] = fmt::format("{}-more", ops.size() - most_named + 1);
    ops.resize(most_named);
  }
  return fmt::format("{}", fmt::join(ops, "+"));
}

class DistinctCases {
 public:
  DistinctCases(std::string name, std::string file_name)
      : name_(std::move(name)), file_name_(std::move(file_name)) {}

  /// `make` is called for the first of its signature, and may throw.
  void add(const std::string& signature, const std::string& title, const std::string& place,
           const std::function<Case()>& make) {
    if (!by_signature_.contains(signature)) {
      Case spec = make();
      spec.name = fmt::format("{}/{}/{}", name_, title, numbers_[title]++);
      spec.source = printable(fmt::format("{}: {}", file_name_, place));
      by_signature_.emplace(signature, cases_.size());
      cases_.push_back(std::move(spec));
    }
    ++counts_[by_signature_.at(signature)];
  }

  std::vector<Case> take() {
    for (const auto& [index, count] : counts_) {
      if (count > 1) cases_[index].source += fmt::format(", and {} more like it", count - 1);
    }
    return std::move(cases_);
  }

 private:
  std::string name_;
  std::string file_name_;
  std::vector<Case> cases_;
  std::map<std::string, size_t> by_signature_;
  std::map<size_t, int64_t> counts_;
  std::map<std::string, int64_t> numbers_;
};

}  // namespace

std::vector<Case> distinct_cases(model::Trace& trace, const std::string& name,
                                 const std::string& file_name) {
  DistinctCases cases(name, file_name);
  for (const model::TracedStep& step : trace.steps) {
    model::Layer& layer = trace.layers[step.layer];
    try {
      cases.add(model::signature_of(trace, step), step.op->name,
                fmt::format("node \"{}\"", layer.path), [&] { return node_case(trace, step); });
    } catch (const InvalidCall& error) {
      layer.root_cause = std::string("drawn inputs are not valid for it: ") + error.what();
    } catch (const CaseError& error) {
      layer.root_cause = std::string("its inputs cannot be drawn: ") + error.what();
    }
  }
  for (const model::Part& chain : find_chains(trace)) {
    const std::vector<std::string> nodes = model::node_names(trace, chain);
    try {
      cases.add(chain_signature(trace, chain), chain_title(trace, chain),
                fmt::format(R"(nodes "{}" to "{}")", nodes.front(), nodes.back()),
                [&] { return chain_case(trace, chain); });
    } catch (const InvalidCall&) {
      // Drawn data takes an inner node out of its domain. Each node still has its own case.
    } catch (const CaseError&) {
      // Its node is left out, for the same reason.
    }
  }
  return cases.take();
}

}  // namespace opconform::importer
