// From options as typed to what the runner takes. Bad usage throws std::invalid_argument.
#pragma once

#include "core/cli/commands.hpp"
#include "core/runner/host_limits.hpp"
#include "core/runner/runner.hpp"

namespace opconform::cli {

/// `defaults` are taken if no plugin is named.
std::vector<PluginChoice> choose_plugins(const PluginOptions& options,
                                         const std::vector<std::string>& defaults);
std::vector<Precision> choose_precisions(const CaseOptions& options);
/// A launcher that does not name a worker gets the path of ours after its own words.
WorkerCommand choose_worker(const PluginOptions& options);
/// What the worker is told to run plugins in Python with. Empty leaves the choice to it.
std::string choose_python(const PluginOptions& options);
bool is_in_python(const std::string& plugin_path);
int choose_jobs(const CaseOptions& options);
Selection choose_selection(const CaseOptions& options);
Plan plan_cases(const CaseOptions& options);

/// It tells of slow cases on standard error.
ReferenceDeadline reference_deadline(const CaseOptions& options);
RunSettings run_settings(const RunOptions& options);

}  // namespace opconform::cli
