#include <map>

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/settings.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/export_test.hpp"
#include "core/ops/evaluate.hpp"
#include "core/report/escape.hpp"
#include "core/runner/case_trials.hpp"

namespace opconform::cli {
namespace {

class Exporter {
 public:
  explicit Exporter(const ExportOptions& options)
      : options_(options), precisions_(choose_precisions(options.cases)) {}

  void add(const PlannedCase& planned) {
    const std::string name = planned.outline().name;
    const bool takes_each = options_.cases.precisions.size() > 1;
    bool is_done = false;
    const auto write = [&](Trial& trial) {
      if (std::exchange(is_done, !takes_each)) return;
      const std::string_view precision = name_of(trial.instance().precision());
      add_trial(trial, takes_each ? fmt::format("{}/{}", name, precision) : name);
    };
    make_trials(
        planned, precisions_, options_.cases.seed,
        {.valid = write,
         .invalid = [&](auto /*precision*/, const CaseError& error) { refuse(name, error.what()); },
         .left_out = [&] { ++without_precision_; }});
  }

  void refuse(const std::string& name, const std::string& reason) {
    fmt::print(stderr, "error: {} is not exported: {}\n", printable(name), printable(reason));
    ++refused_;
  }

  Outcome finish() const {
    for (const auto& [remark, count] : remarks_)
      fmt::print(stderr, "warning: in {} of the tests, {}\n", count, remark);
    if (without_precision_ > 0)
      fmt::print(stderr, "warning: {}\n", left_out_warning(without_precision_, precisions_));
    if (written_ == 0) throw std::runtime_error("nothing was exported");
    fmt::print("{} test{} written to {}\n", written_, written_ == 1 ? "" : "s",
               printable(options_.out));
    return refused_ == 0 ? Outcome::clean : Outcome::untrusted;
  }

 private:
  void add_trial(Trial& trial, const std::string& name) try {
    const auto folder = std::filesystem::path(options_.out) / folders_.claim(file_stem(name));
    for (const std::string& remark : importer::export_test(trial, folder)) ++remarks_[remark];
    ++written_;
  } catch (const importer::NotImportable& error) {
    refuse(name, error.what());
  } catch (const InvalidCall& error) {
    refuse(name, error.what());
  }

  const ExportOptions& options_;
  std::vector<Precision> precisions_;
  UniqueNames folders_;
  std::map<std::string, int64_t> remarks_;
  int64_t written_ = 0;
  int64_t refused_ = 0;
  int64_t without_precision_ = 0;
};

}  // namespace

Outcome export_command(const ExportOptions& options) {
  const ReferenceDeadline deadline = reference_deadline(options.cases);
  const Plan plan = plan_cases(options.cases);
  Exporter exporter(options);
  for (const Result& invalid : plan.invalid) exporter.refuse(invalid.case_name, invalid.message);
  for_each_case(plan, 1, [&](int /*job*/, const PlannedCase& planned) { exporter.add(planned); });
  return exporter.finish();
}

}  // namespace opconform::cli
