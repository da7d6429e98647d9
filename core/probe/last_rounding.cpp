#include "core/probe/last_rounding.hpp"

#include <cmath>

#include <fmt/format.h>

namespace opconform::probe {
namespace {

// Of the results to which a fault would make a difference, those that show it.
struct Share {
  void add(bool shows) {
    ++total;
    showing += shows ? 1 : 0;
  }
  // An honest result shows it about every other time at the most.
  bool is_nearly_all() const { return total >= 12 && 20 * showing >= 19 * total; }

  int64_t total = 0;
  int64_t showing = 0;
};

// Stored steps are rounded either way. A table lies on one side of a curved function.
bool has_only_roundings(const Experiment& experiment) {
  const Op& op = *experiment.call.op;
  return !find_function(op.name) && !op.is_product() && op.name.find("Log") == std::string::npos;
}

}  // namespace

void check_last_rounding(const std::vector<Experiment>& experiments, const Profile& profile,
                         Observation& observation) {
  Share truncated;
  Share narrowed;
  // Of the results beyond their allowance, those that one cut would explain.
  Share short_by_a_cut;
  for (const Experiment& experiment : experiments) {
    const Arithmetic arithmetic = arithmetic_of(experiment, profile);
    const FloatFormat& storage = arithmetic.storage;
    const Expectation expected = expect(experiment, profile);
    for (size_t t = 0; t < experiment.got.size(); ++t) {
      const TensorPtr& got = experiment.got[t];
      if (!got || !got->is_floating() || format_of(got->dtype()) != storage) continue;
      for (int64_t i = 0; i < got->size(); ++i) {
        const double right = storage.round(expected[t].values()[i]);
        const double y = (*got)[i];
        if (storage.is_subnormal(right) || !(std::abs(y - right) < std::abs(right) / 16)) continue;
        const double cut = round_to(storage, Rounding::toward_zero, expected[t].values()[i]);
        if (cut != right) truncated.add(y == cut);
        const double excess =
            std::abs(y - expected[t].values()[i]) - expected[t].allowance(i) - storage.ulp(y) / 2;
        if (excess > 0 && has_only_roundings(experiment))
          short_by_a_cut.add(std::abs(y) < std::abs(right) && excess <= storage.ulp(right));
        if (!arithmetic.narrows_operands() && tf32_format.round(right) != right)
          narrowed.add(tf32_format.round(y) == y);
      }
    }
  }
  observation.rounds_wrongly =
      truncated.is_nearly_all() || narrowed.is_nearly_all() || short_by_a_cut.is_nearly_all();
  if (truncated.is_nearly_all()) {
    observation.suspicions.push_back(fmt::format(
        "results are cut toward zero and not rounded: {} of the {} where the two differ",
        truncated.showing, truncated.total));
  } else if (narrowed.is_nearly_all()) {
    observation.suspicions.push_back(
        fmt::format("{} of {} results have 11 bits or fewer, and other ops keep more",
                    narrowed.showing, narrowed.total));
  } else if (short_by_a_cut.is_nearly_all()) {
    observation.suspicions.push_back(
        fmt::format("results may be cut toward zero and not rounded: {} of the {} wrong ones are "
                    "too small, by an ulp at the most",
                    short_by_a_cut.showing, short_by_a_cut.total));
  }
}

}  // namespace opconform::probe
