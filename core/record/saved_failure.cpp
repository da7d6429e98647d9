#include "core/record/saved_failure.hpp"

#include <map>

#include <fmt/format.h>

#include "core/record/case_folder.hpp"
#include "core/record/recorded_case.hpp"
#include "core/tensor/npy.hpp"

namespace opconform {
namespace {

std::string output_stem(const Case& spec, const Wire& wire) {
  return spec.is_graph ? fmt::format("node{}-output{}", *wire.node, wire.position)
                       : fmt::format("output{}", wire.position);
}

std::map<const Tensor*, std::string> file_stems(const Case& spec) {
  std::map<const Tensor*, std::string> stems;
  const auto name = [&](const Values& values, std::string stem) {
    if (const auto* listed = std::get_if<source::Listed>(&values.source))
      stems.emplace(listed->values.get(), std::move(stem));
  };
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i]) continue;
    name(spec.inputs[i]->values, fmt::format("input{}", i));
    if (spec.inputs[i]->gradient)
      name(*spec.inputs[i]->gradient, fmt::format("expected-grad{}", i));
  }
  for (const OutputSpec& output : spec.outputs) {
    const std::string stem = output_stem(spec, output.wire);
    name(output.tensor.values, "expected-" + stem);
    if (output.tensor.gradient) name(*output.tensor.gradient, "incoming-" + stem);
  }
  return stems;
}

void save_actual(const CaseFolder& folder, const Case& spec, const Pass& got) {
  const auto save = [&](const TensorPtr& tensor, const std::string& stem) {
    if (tensor) folder.write("actual-" + stem + ".npy", to_npy(*tensor));
  };
  for (size_t node = 0; node < got.values.outputs.size(); ++node) {
    for (size_t i = 0; i < got.values.outputs[node].size(); ++i)
      save(got.values.outputs[node][i], output_stem(spec, {node, i}));
  }
  for (size_t i = 0; i < got.gradients.size(); ++i)
    save(got.gradients[i], fmt::format("grad{}", i));
}

}  // namespace

std::filesystem::path save_failure(const std::filesystem::path& parent, const Trial& trial,
                                   uint64_t seed, const Examined& examined) {
  const Precision precision = trial.instance().precision();
  Case spec = at_one_precision(with_inputs_spelt_out(trial.spec(), precision, seed), precision);
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (spec.inputs[i]) spec.inputs[i]->values = {source::Listed{trial.instance().inputs()[i]}};
  }
  spec.name = finding_name(spec.name, *examined.result.plugin, precision);
  const CaseFolder folder(parent / distinct_stem(spec.name));
  save_actual(folder, spec, examined.got);
  const std::map<const Tensor*, std::string> stems = file_stems(spec);
  const NpySaver saver = [&](const Tensor& tensor) -> std::optional<std::string> {
    const auto stem = stems.find(&tensor);
    if (stem == stems.end()) return std::nullopt;
    return folder.write(stem->second + ".npy", to_npy(tensor)).filename();
  };
  return folder.write("case.json", write_cases({spec}, saver));
}

}  // namespace opconform
