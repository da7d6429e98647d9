// The command line's options, by command.
#pragma once

#include <CLI/CLI.hpp>

#include "core/cli/commands.hpp"

namespace opconform::cli {

void add_options(CLI::App& command, RunOptions& options);
void add_options(CLI::App& command, BenchOptions& options);
void add_options(CLI::App& command, SweepOptions& options);
void add_options(CLI::App& command, FuzzOptions& options);
void add_options(CLI::App& command, AuditOptions& options);
void add_options(CLI::App& command, ProbeOptions& options);
void add_options(CLI::App& command, CaseOptions& options);
void add_options(CLI::App& command, RecordOptions& options);
void add_options(CLI::App& command, ImportOptions& options);
void add_options(CLI::App& command, ExportOptions& options);
void add_options(CLI::App& command, ModelOptions& options);
void add_options(CLI::App& command, DiffOptions& options);
void add_options(CLI::App& command, FolderOptions& options);
void add_options(CLI::App& command, ExpectOptions& options);
void add_options(CLI::App& command, PluginOptions& options);
void add_options(CLI::App& command, DoctorOptions& options);
void add_options(CLI::App& command, OpsOptions& options);
void add_options(CLI::App& command, ProfileOptions& options);
void add_options(CLI::App& command, ListOptions& options);
void add_options(CLI::App& command, NewPluginOptions& options);
/// For a command that takes one folder.
void add_options(CLI::App& command, std::string& folder);

}  // namespace opconform::cli
