// The reasons for which something is not imported.
#pragma once

#include <stdexcept>

namespace opconform::importer {

/// A path that cannot be read, or a file that is corrupt. The text names it.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sound ONNX, as far as is known, that no case can express.
class NotImportable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// It needs the result of a node that is left out. The text says why that one is.
class FollowsLeftOut : public NotImportable {
 public:
  using NotImportable::NotImportable;
};

}  // namespace opconform::importer
