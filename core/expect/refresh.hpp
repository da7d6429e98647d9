// Bringing a plugin's known findings up to date with a run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/run_record.hpp"

namespace opconform {

struct RefreshSettings {
  /// A label in the run.
  std::string plugin;
  /// Of new entries. Empty: the message of the first finding of each.
  std::string reason;
  /// Also drop entries that match no result. The run may just have been of other folders.
  bool prune = false;
};

struct Refresh {
  /// Those that are kept in their order, and then the new ones.
  std::vector<KnownFinding> entries;
  std::vector<KnownFinding> dropped;
  int64_t added = 0;
  /// Kept, although they match no result.
  int64_t unmatched = 0;
  int64_t expired = 0;
};

/// Afterwards an entry lists each of the plugin's findings. One that takes passes too gives way to
/// narrower ones with its reason, link and last day, as does one whose cases now fail otherwise. An
/// entry is kept as it is unless the run tried all that it is about.
Refresh refresh_expectations(const std::vector<KnownFinding>& entries,
                             const std::filesystem::path& folder, const RefreshSettings& settings);

}  // namespace opconform
