// Takes down the types that a plugin reports for a call's outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <opconform/abi.h>

#include "core/tensor/tensor.hpp"

namespace opconform::worker {

/// By operand position. Nothing for an output that is not wanted.
using Types = std::vector<std::optional<TensorType>>;

class ShapeSink {
 public:
  explicit ShapeSink(size_t output_count) : types_(output_count) {}
  ShapeSink(const ShapeSink&) = delete;
  ShapeSink& operator=(const ShapeSink&) = delete;

  const oc_shape_sink* get() const { return &sink_; }
  /// Those of the outputs that are `asked` for, in their layouts. Throws PluginFailure, which names
  /// the plugin's `function`, if one is missing or malformed.
  Types types_of(const Types& asked, const std::string& function) const;

 private:
  static void record(void* context, uint32_t index, const oc_tensor* tensor) noexcept;

  Types types_;
  bool is_malformed_ = false;
  oc_shape_sink sink_{sizeof(oc_shape_sink), 0, this, record};
};

}  // namespace opconform::worker
