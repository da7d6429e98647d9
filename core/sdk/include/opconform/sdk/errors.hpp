// The exceptions that become statuses at the ABI. Any other exception becomes OC_ERROR.
#pragma once

#include <stdexcept>

namespace opconform::sdk {

/// The backend declines the call.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by a backend's constructor when the machine has nothing to run on.
class NoDevice : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opconform::sdk
