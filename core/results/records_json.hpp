// Results and run records as JSON. Readers ignore keys that they do not know.
#pragma once

#include <string>

#include "core/results/result.hpp"
#include "core/results/run_record.hpp"

namespace opconform {

/// Bytes that are not UTF-8 become U+FFFD.
std::string to_json_string(const std::string& text);
std::string to_json_line(const Result& result);
Result parse_result(const std::string& line);

/// The text as it reads back from a file.
std::string as_stored(std::string text);

std::string to_json_text(const RunRecord& record);
RunRecord parse_run_record(const std::string& text);

}  // namespace opconform
