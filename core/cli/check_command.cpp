#include <cstring>
#include <map>
#include <mutex>

#include <fmt/core.h>

#include "core/cli/commands.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"
#include "core/runner/case_trials.hpp"

namespace opconform::cli {
namespace {

// Compares runs of digits by their values, so that line 9 comes before line 10.
struct InOrderOfPlace {
  bool operator()(const std::string& a, const std::string& b) const {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  }
};

}  // namespace

Outcome check_command(const CaseOptions& options) {
  const std::vector<Precision> precisions = choose_precisions(options);
  const Plan plan = plan_cases(options);
  // By message: one mistake is often made in every combination of a `vary`.
  std::map<std::string, std::string, InOrderOfPlace> first_case_with;
  for (const Result& result : plan.invalid)
    first_case_with.emplace(result.message, result.case_name);
  auto invalid = std::ssize(plan.invalid);
  int64_t valid = 0;

  std::mutex mutex;
  for_each_case(plan, choose_jobs(options), [&](int /*job*/, const PlannedCase& planned) {
    bool was_checked = false;
    std::vector<std::string> messages;
    make_trials(planned, precisions, options.seed,
                {[&](Trial& /*trial*/) { was_checked = true; },
                 [&](auto /*precision*/, const CaseError& error) {
                   messages.insert(messages.end(), error.mistakes.begin(), error.mistakes.end());
                 }});
    const std::scoped_lock lock(mutex);
    for (const std::string& message : messages)
      first_case_with.emplace(message, planned.outline().name);
    invalid += messages.empty() ? 0 : 1;
    valid += messages.empty() && was_checked ? 1 : 0;
  });

  for (const auto& [message, name] : first_case_with) {
    fmt::print(stderr, "{} (case {})\n", printable(message), printable(name));
  }
  if (valid + invalid == 0) throw std::runtime_error("no case was selected");
  fmt::print("{} valid, {} invalid\n", valid, invalid);
  return invalid == 0 ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
