// Choosing the execution provider from the plugin's options.
#pragma once

#include <string>

#include <opconform/sdk/backend.hpp>

#include "plugins/onnxruntime/api.hpp"

namespace opconform::onnxruntime {

struct Provider {
  std::string description;
  bool uses_tf32 = false;
  bool is_cpu = false;
};

/// Makes it the only one that computes anything in these sessions. Throws sdk::NoDevice.
Provider add_provider(const sdk::Config& config, OrtEnv& environment, OrtSessionOptions& options);

}  // namespace opconform::onnxruntime
