#include "core/importer/export_test.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <opconform/sdk/errors.hpp>

#include "core/fuzz/sketch.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/onnx_forms.hpp"
#include "core/importer/stored_tensor.hpp"
#include "core/importer/tracer.hpp"
#include "core/model/graph_request.hpp"
#include "core/record/case_folder.hpp"
#include "core/worker/abi_call.hpp"
#include "plugins/onnx_model/model.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

// In the plain layout, without LoD, and with the values that its dtype holds.
TensorPtr as_onnx_has_it(const Tensor& tensor) {
  return share(rounded(fuzz::retyped(tensor, {tensor.dtype(), tensor.shape()})));
}

model::Trace trace_in_onnx(Trial& trial, const WireValues& values,
                           const std::vector<Wire>& finals) {
  const Instance& instance = trial.instance();
  GraphValues inputs;
  for (size_t i = 0; i < instance.inputs().size(); ++i) {
    const TensorPtr& tensor = instance.inputs()[i];
    const bool is_constant = tensor && trial.spec().inputs[i]->constant;
    inputs.push_back(
        tensor ? known_value(as_onnx_has_it(*tensor), is_constant ? Origin::weights : Origin::data)
               : nullptr);
  }
  Tracer tracer;
  std::vector<GraphValues> results;
  const auto at = [&](const Wire& wire) {
    return (wire.node ? results[*wire.node] : inputs).at(wire.position);
  };
  for (const Node& node : instance.nodes()) {
    if (node.definition == nullptr) throw NotImportable("ONNX has no op " + node.op);
    if (node.definition->is_superseded)
      throw NotImportable("its values are those of an older meaning of " + node.op);
    GraphValues operands;
    for (const std::optional<Wire>& wire : node.inputs)
      operands.push_back(wire ? at(*wire) : nullptr);
    const Call call = trial.oracle().call(results.size(), values.inputs_of(node));
    results.push_back(apply_in_onnx(call, operands, tracer.builder()));
  }
  tracer.end_layer({"case"});
  std::vector<model::ModelOutput> outputs;
  outputs.reserve(finals.size());
  for (const Wire& wire : finals) outputs.push_back({"", tracer.id_of(at(wire))});
  model::Trace trace = tracer.take(std::move(outputs));
  model::unfix_results(trace);
  return trace;
}

// The models are spelt as from this opset on.
constexpr int least_exported_opset = 21;

struct OnnxRule {
  double rtol = 0;
  double atol = 0;
  /// The elements that have no one right value.
  int64_t unjudged = 0;
};

// ONNX's runner has two numbers for a whole test. rtol fits the middle element's allowance, and
// atol covers what the others need beyond that.
OnnxRule rule_covering(const std::vector<Final>& outputs, const Tolerance& stated) {
  OnnxRule rule;
  std::vector<std::pair<double, double>> sizes_and_allowances;
  std::vector<double> shares;
  for (const Final& output : outputs) {
    const Expected& expected = *output.reference;
    const Criterion criterion(expected, {stated}, output.typed.get());
    const bool rounds = expected.values().is_floating() && !criterion.is_exact();
    for (int64_t i = 0; i < expected.size(); ++i) {
      if (criterion.waiver(i) || criterion.has_leeway(i)) ++rule.unjudged;
      const double size = std::abs(criterion.expected()[i]);
      if (!rounds || criterion.waiver(i) || !std::isfinite(size + criterion.slack(i))) continue;
      const double allowed = criterion.slack(i) + format_of(expected.values().dtype()).ulp(size);
      if (std::isfinite(allowed / size)) shares.push_back(allowed / size);
      sizes_and_allowances.emplace_back(size, allowed);
    }
  }
  std::ranges::sort(shares);
  if (!shares.empty()) rule.rtol = shares[shares.size() / 2];
  for (const auto& [size, allowed] : sizes_and_allowances)
    rule.atol = std::max(rule.atol, allowed - rule.rtol * size);
  return rule;
}

// Files of an earlier export would be read as further operands.
CaseFolder fresh_data_set(const fs::path& folder) {
  const fs::path data_set = folder / "test_data_set_0";
  fs::remove_all(data_set);
  return CaseFolder(data_set);
}

void write_tensor(const CaseFolder& data_set, std::string_view role, size_t i, std::string name,
                  const Tensor& tensor) {
  data_set.write(fmt::format("{}_{}.pb", role, i),
                 to_tensor_file({std::move(name), as_onnx_has_it(tensor)}));
}

const Tensor& expected_of(const Final& final, const Tolerance& stated) {
  return final.typed && !stated.is_derived() ? *final.typed : final.reference->values();
}

std::vector<std::string> remarks_on(const Trial& trial, const OnnxRule& rule) {
  std::vector<std::string> remarks;
  if (trial.spec().has_views()) remarks.emplace_back("ONNX has no views, so the tensors are dense");
  if (trial.spec().has_gradients())
    remarks.emplace_back("ONNX has no gradients, so only the forward pass is tested");
  const auto is_packed = [](const TensorPtr& input) {
    return input && input->type().layout != Layout::nchw;
  };
  if (std::ranges::any_of(trial.instance().inputs(), is_packed))
    remarks.emplace_back("ONNX has no layouts, so the tensors are in their logical order");
  if (rule.unjudged > 0)
    remarks.emplace_back("some elements have several right values, and the test expects one");
  return remarks;
}

}  // namespace

std::vector<std::string> export_test(Trial& trial, const fs::path& folder) try {
  if (trial.is_random()) throw NotImportable("its results are random, and a test holds one value");
  const Tolerance& stated = trial.instance().tolerance();
  const WireValues* incoming = &trial.incoming_gradients();
  const WireValues values = reference_pass(trial.oracle(), Handover::rounded, incoming).values;
  const model::Trace trace = trace_in_onnx(trial, values, trial.instance().final_outputs(values));
  const model::Part part = model::whole_of(trace);
  const model::GraphRequest request = model::graph_request(trace, part, {});
  const worker::AbiCall call(request.step.request);
  const onnx_model::Model built = onnx_model::model_of(*call.graph(), {.types_outputs = true});

  std::vector<Final> outputs = reference_finals(trial.oracle(), incoming, stated.is_derived());
  std::erase_if(outputs, [](const Final& final) { return !final.wire.node; });
  const OnnxRule rule = rule_covering(outputs, stated);
  const CaseFolder test(folder);
  test.write("model.onnx", built.bytes(std::max(built.needed_opset, least_exported_opset)));
  test.write("data.json", fmt::format("{{\"rtol\": {}, \"atol\": {}}}\n", rule.rtol, rule.atol));
  const CaseFolder data_set = fresh_data_set(folder);
  for (size_t i = 0; i < built.fed_inputs.size(); ++i) {
    const auto position = static_cast<int32_t>(built.fed_inputs[i]);
    write_tensor(data_set, "input", i, onnx_model::tensor_name(position),
                 *trace.tensors[part.inputs[position]].load());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto number = static_cast<int32_t>(part.inputs.size() + i);
    write_tensor(data_set, "output", i, onnx_model::tensor_name(number),
                 expected_of(outputs[i], stated));
  }
  return remarks_on(trial, rule);
} catch (const sdk::Unsupported& refusal) {
  throw NotImportable(refusal.what());
}

}  // namespace opconform::importer
