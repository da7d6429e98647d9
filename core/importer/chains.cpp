#include "core/importer/chains.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace opconform::importer {
namespace {

using model::TensorId;

// A written-out LayerNormalization after a product with a bias and a residual has 12.
constexpr size_t most_chained_steps = 16;

bool can_follow(const Op& op) {
  static const std::set<std::string_view> families{"Activation", "Broadcasting", "Unary"};
  static const std::set<std::string_view> ops{
      "BatchNormalization", "Cast",   "LayerNormalization", "QuantizeLinear", "RMSNormalization",
      "ReduceMean",         "Softmax"};
  return families.contains(op.family) || ops.contains(op.name);
}

bool can_lead(const Op& op) {
  return can_follow(op) || op.is_product() || op.family == "Normalisation" ||
         op.name == "MatMulInteger" || op.name == "ConvInteger";
}

// Refers to the trace.
class ChainFinder {
 public:
  explicit ChainFinder(const model::Trace& trace) : trace_(trace) {
    for (size_t index = 0; index < trace.steps.size(); ++index) {
      for (const std::optional<TensorId>& id : trace.steps[index].inputs) {
        if (id) readers_[*id].insert(index);
      }
    }
    for (size_t index = 0; index < trace.steps.size(); ++index) place(index);
  }

  std::vector<model::Part> parts() const {
    std::vector<model::Part> all;
    for (const std::set<size_t>& chain : chains_) {
      const std::vector<size_t> steps(chain.begin(), chain.end());
      model::Part part = model::part_for(trace_, steps, results_of(chain));
      if (part.steps.size() > 1) all.push_back(std::move(part));
    }
    return all;
  }

 private:
  std::optional<size_t> producer_of(const std::optional<TensorId>& id) const {
    return id && !trace_.tensors[*id].is_fixed() ? trace_.tensors[*id].producer : std::nullopt;
  }

  void place(size_t index) {
    const model::TracedStep& step = trace_.steps[index];
    if (!can_lead(*step.op) || !step.outputs.at(0) || !producer_of(step.outputs[0])) return;
    std::optional<size_t> latest;
    for (const std::optional<TensorId>& id : step.inputs)
      latest = std::max(latest, producer_of(id));
    const bool joins = can_follow(*step.op) && latest && chain_of_.contains(*latest) &&
                       chains_[chain_of_.at(*latest)].size() < most_chained_steps;
    if (!joins) chains_.emplace_back();
    const size_t chain = chain_of_[index] = joins ? chain_of_.at(*latest) : chains_.size() - 1;
    chains_[chain].insert(index);
    for (const std::optional<TensorId>& id : step.inputs) {
      const std::optional<size_t> producer = id ? trace_.tensors[*id].producer : std::nullopt;
      if (producer && trace_.steps[*producer].op->name == "DequantizeLinear")
        chains_[chain].insert(*producer);
    }
  }

  std::vector<TensorId> results_of(const std::set<size_t>& chain) const {
    std::vector<TensorId> results;
    for (const size_t index : chain) {
      // Each of its readers has a copy of its own.
      if (trace_.steps[index].op->name == "DequantizeLinear") continue;
      for (const std::optional<TensorId>& id : trace_.steps[index].outputs) {
        if (id && (!readers_.contains(*id) || !std::ranges::includes(chain, readers_.at(*id))))
          results.push_back(*id);
      }
    }
    return results;
  }

  const model::Trace& trace_;
  std::map<TensorId, std::set<size_t>> readers_;
  std::vector<std::set<size_t>> chains_;
  std::map<size_t, size_t> chain_of_;
};

}  // namespace

std::vector<model::Part> find_chains(const model::Trace& trace) {
  // A compiler fuses the dequantising of a weight, however small, and does not fold it.
  model::Trace unfolded = trace;
  for (model::TracedTensor& tensor : unfolded.tensors) {
    if (tensor.producer && trace.steps[*tensor.producer].op->name == "DequantizeLinear")
      tensor.load = {};
  }
  return ChainFinder(unfolded).parts();
}

}  // namespace opconform::importer
