// Protobuf's wire format, for two things that its generated classes cannot do.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opconform::importer {

/// A ModelProto in which each large tensor refers to its bytes in `file`, as external data without
/// a location. Parsing the file itself would copy every weight. Nothing if the file is corrupt.
std::optional<std::string> without_weights(std::string_view file);

/// The texts or messages of that field, which the installed classes may be too old to know.
std::vector<std::string> payloads_of(std::string_view message, int field_number);

}  // namespace opconform::importer
