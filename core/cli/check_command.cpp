#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/weakness.hpp"

namespace opconform::cli {
namespace {

// Compares runs of digits by their values, so that line 9 comes before line 10.
struct InOrderOfPlace {
  bool operator()(const std::string& a, const std::string& b) const {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  }
};

// One weakness is often in many combinations of a `vary`, each with figures of its own.
class Warnings {
 public:
  void add(const Weakness& weakness, const std::string& case_name, Precision precision) {
    Warning& warning = by_place_[weakness.place.describe("")][weakness.kind];
    const Example example{case_name, precision, weakness.place.describe(weakness.advice)};
    if (warning.cases.empty() || example < warning.first) warning.first = example;
    warning.cases.insert(case_name);
  }

  void print() const {
    for (const auto& [place, by_kind] : by_place_) {
      for (const auto& [kind, warning] : by_kind) {
        const auto& [name, precision, message] = warning.first;
        const size_t others = warning.cases.size() - 1;
        fmt::print(stderr, "warning: {} (case {}, {}{})\n", printable(message), printable(name),
                   name_of(precision), others > 0 ? fmt::format(", and {} more", others) : "");
      }
    }
  }

 private:
  using Example = std::tuple<std::string, Precision, std::string>;
  struct Warning {
    Example first;
    std::set<std::string> cases;
  };

  std::map<std::string, std::map<Weakness::Kind, Warning>, InOrderOfPlace> by_place_;
};

}  // namespace

Outcome check_command(const CaseOptions& options) {
  const std::vector<Precision> precisions = choose_precisions(options);
  const ReferenceDeadline deadline = reference_deadline(options);
  const Plan plan = plan_cases(options);
  // By message: one mistake is often made in every combination of a `vary`.
  std::map<std::string, std::string, InOrderOfPlace> first_case_with;
  for (const Result& result : plan.invalid)
    first_case_with.emplace(result.message, result.case_name);
  auto invalid = std::ssize(plan.invalid);
  int64_t valid = 0;
  std::atomic<int64_t> left_out = 0;
  Warnings warnings;

  std::mutex mutex;
  for_each_case(plan, choose_jobs(options), [&](int /*job*/, const PlannedCase& planned) {
    bool was_checked = false;
    const auto on_valid = [&](Trial& trial) {
      was_checked = true;
      const std::vector<Weakness> weaknesses = weaknesses_of(trial);
      const std::scoped_lock lock(mutex);
      for (const Weakness& weakness : weaknesses)
        warnings.add(weakness, trial.spec().name, trial.instance().precision());
    };
    std::vector<std::string> messages;
    const auto on_invalid = [&](auto /*precision*/, const CaseError& error) {
      messages.insert(messages.end(), error.mistakes.begin(), error.mistakes.end());
    };
    make_trials(planned, precisions, options.seed,
                {.valid = on_valid,
                 .invalid = on_invalid,
                 .left_out = [&] { ++left_out; },
                 .kinds = all_trial_kinds});
    const std::scoped_lock lock(mutex);
    for (const std::string& message : messages)
      first_case_with.emplace(message, planned.outline().name);
    invalid += messages.empty() ? 0 : 1;
    valid += messages.empty() && was_checked ? 1 : 0;
  });

  warnings.print();
  if (left_out > 0) fmt::print(stderr, "warning: {}\n", left_out_warning(left_out, precisions));
  for (const auto& [message, name] : first_case_with) {
    fmt::print(stderr, "{} (case {})\n", printable(message), printable(name));
  }
  if (valid + invalid == 0) throw std::runtime_error("no case was selected");
  fmt::print("{} valid, {} invalid\n", valid, invalid);
  return invalid == 0 ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
