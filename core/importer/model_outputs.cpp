#include "core/importer/model_outputs.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/importer/data_set.hpp"
#include "core/record/case_folder.hpp"
#include "core/tensor/npy.hpp"

namespace opconform::importer {
namespace {

// The largest difference, as a share of the largest expected size.
double relative_difference(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type()) return infinity;
  double difference = 0;
  double size = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(expected[i])) size = std::max(size, std::abs(expected[i]));
    if (is_same_value(got[i], expected[i])) continue;
    const double apart = std::abs(got[i] - expected[i]);
    difference = std::max(difference, std::isnan(apart) ? infinity : apart);
  }
  return difference > 0 ? difference / size : 0;
}

}  // namespace

void save_outputs(const model::Trace& trace, const model::Activations& outputs,
                  const std::filesystem::path& folder) {
  UniqueNames stems;
  for (const model::ModelOutput& output : trace.outputs) {
    if (!output.tensor) continue;
    CaseFolder(folder).write(stems.claim(file_stem(output.name)) + ".npy",
                             to_npy(*outputs.at(*output.tensor)));
  }
}

std::string compare_with_data_set(const OnnxModel& model, const model::Trace& trace,
                                  const model::Activations& outputs,
                                  const std::filesystem::path& data_set) try {
  const Operands expected = read_outputs(data_set, model);
  std::pair<double, std::string> worst;
  for (size_t i = 0; i < expected.size(); ++i) {
    const model::ModelOutput& output = trace.outputs[i];
    if (!output.tensor) throw std::runtime_error("a node before " + output.name + " is left out");
    worst = std::max(worst,
                     {relative_difference(*outputs.at(*output.tensor), *expected[i]), output.name});
  }
  return fmt::format(
      R"(The reference differs from the outputs in {} by at most {:.2g} of an output's largest value, in "{}".)",
      data_set.string(), worst.first, worst.second);
} catch (const std::runtime_error& error) {
  return fmt::format("The expected outputs in {} are unused: {}.", data_set.string(), error.what());
}

}  // namespace opconform::importer
