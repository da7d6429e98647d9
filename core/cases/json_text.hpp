// The pass that makes JSON as people save it acceptable to a strict parser.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opconform::json {

struct StrictText {
  /// As long as the original, so that offsets hold in both. Comments and trailing commas are
  /// blanked out, and a bare NaN or Infinity is a 0.
  std::string text;
  /// Where each key, scalar, array and object starts, in order. The parser gives no positions.
  std::vector<uint32_t> starts;
};

/// Throws SyntaxError.
StrictText make_strict(const std::string& original);

}  // namespace opconform::json
