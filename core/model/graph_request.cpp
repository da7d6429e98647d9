#include "core/model/graph_request.hpp"

#include "core/cases/json.hpp"

namespace opconform::model {
namespace {

// Numbers the tensors as oc_graph_node does: the inputs, the outputs, and then the rest.
class RequestBuilder {
 public:
  RequestBuilder(const Trace& trace, const Part& part, const Activations& given) : trace_(trace) {
    for (const TensorId id : part.inputs) {
      const TracedTensor& tensor = trace.tensors[id];
      read_as_[id] = next_number_++;
      step_.request.inputs.emplace_back(
          wire::Input{tensor.type, pack(*(tensor.is_fixed() ? tensor.load() : given.at(id))),
                      tensor.origin != Origin::data});
      step_.input_labels.push_back("input " + json::quote(tensor.name));
    }
    for (const TensorId id : part.outputs) {
      read_as_[id] = written_as_[id] = next_number_++;
      step_.request.outputs.emplace_back(trace.tensors[id].type);
      step_.output_labels.push_back("output " + json::quote(trace.tensors[id].name));
    }
  }

  void add(const TracedStep& step, const Call& call) {
    wire::GraphNode node{.op = step.op->name, .revision = call.revision};
    node.attributes = call.attributes;
    node.inputs.assign(call.inputs.size(), -1);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.inputs[i]) continue;
      node.inputs[i] = read_as_.at(*step.inputs[i]);
      if (node.inputs[i] < std::ssize(step_.request.inputs) && step.op->input_at(i)->is_geometry)
        step_.request.inputs[node.inputs[i]]->shows_values = true;
    }
    for (const std::optional<TensorId>& id : step.outputs)
      node.outputs.push_back(id ? number_for_result(*id) : -1);
    step_.request.nodes.push_back(std::move(node));
  }

  Step take() { return std::move(step_); }

 private:
  // A fixed result is read from the graph's inputs, and not from the node that also makes it.
  int32_t number_for_result(TensorId id) {
    if (written_as_.contains(id)) return written_as_.at(id);
    step_.request.inner_tensors.push_back(trace_.tensors[id].type);
    read_as_.emplace(id, next_number_);
    return next_number_++;
  }

  const Trace& trace_;
  Step step_{{.op = "graph"}};
  std::map<TensorId, int32_t> read_as_;
  std::map<TensorId, int32_t> written_as_;
  int32_t next_number_ = 0;
};

}  // namespace

GraphRequest graph_request(const Trace& trace, const Part& part, const Activations& given) {
  RequestBuilder builder(trace, part, given);
  auto next = part.steps.begin();
  bool is_random = false;
  Activations expected = replay(trace, part, given, [&](const Call& call) {
    builder.add(trace.steps[*next++], call);
    is_random = is_random || call.is_random();
    return rounded_outputs(call);
  });
  return {builder.take(), std::move(expected), is_random};
}

}  // namespace opconform::model
