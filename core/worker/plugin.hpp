// A plugin, loaded and opened in this process.
#pragma once

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <opconform/abi.h>

#include "core/wire/messages.hpp"

namespace opconform::worker {

/// A function of the plugin did not return OC_OK.
class PluginFailure : public std::runtime_error {
 public:
  PluginFailure(oc_status code, const std::string& reason)
      : std::runtime_error(reason), status(code) {}
  oc_status status;
};

class NotLoaded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// How a plugin's `run` gives its outputs.
enum class Outputs {
  /// Into the memory that it is given, as the ABI has it.
  written,
  /// As arrays with types of their own, as a Python function does. `run` copies them to that
  /// memory, or throws OtherTypes.
  returned,
};

/// A run has returned outputs of these types, which are not those that were asked for.
struct OtherTypes : std::exception {
  explicit OtherTypes(std::vector<std::optional<TensorType>> got) : types(std::move(got)) {}
  std::vector<std::optional<TensorType>> types;
};

/// The oc_message for one call into the plugin.
class Message {
 public:
  Message() = default;
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  oc_message* get() { return &message_; }
  /// Throws PluginFailure unless `status`, which `function` returned, is OC_OK.
  void check(oc_status status, const char* function);

 private:
  std::array<char, 4096> text_{};
  oc_message message_{sizeof(oc_message), sizeof text_, text_.data()};
};

class Plugin {
 public:
  /// Throws NotLoaded or PluginFailure.
  Plugin(const oc_plugin* table, const wire::Open& request, Outputs outputs = Outputs::written);
  ~Plugin();
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;

  wire::PluginInfo describe() const;

  /// Members that the plugin's own struct is too old to have are null in these copies.
  const oc_plugin& table() const { return table_; }
  const oc_memory_extension& memory() const { return memory_; }
  const oc_shape_extension& shape() const { return shape_; }
  const oc_timing_extension& timing() const { return timing_; }
  const oc_in_place_extension& in_place() const { return in_place_; }
  const oc_reshape_extension& reshape() const { return reshape_; }
  const oc_graph_extension& graph() const { return graph_; }
  const oc_data_shape_extension& data_shape() const { return data_shape_; }
  Outputs outputs() const { return outputs_; }
  void* backend() const { return backend_; }
  bool has_device_memory() const { return memory_.allocate != nullptr; }

 private:
  void open(const wire::Open& request);
  template <typename Extension>
  Extension extension(const char* id) const;

  oc_plugin table_{};
  Outputs outputs_;
  void* backend_ = nullptr;
  oc_memory_extension memory_{};
  oc_shape_extension shape_{};
  oc_timing_extension timing_{};
  oc_in_place_extension in_place_{};
  oc_reshape_extension reshape_{};
  oc_graph_extension graph_{};
  oc_data_shape_extension data_shape_{};
  std::vector<std::string> used_options_;
};

}  // namespace opconform::worker
