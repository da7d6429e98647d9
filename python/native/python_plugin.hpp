// A plugin in Python, behind the table that the worker drives.
#pragma once

#include <string>

#include <pybind11/pybind11.h>

#include "core/worker/serve.hpp"

namespace opconform::python {

class PythonPlugin {
 public:
  /// Calls `load`, which gives an opconform._plugin.Plugin. Throws NotLoaded or PluginFailure.
  explicit PythonPlugin(const pybind11::object& load);
  ~PythonPlugin();
  PythonPlugin(const PythonPlugin&) = delete;
  PythonPlugin& operator=(const PythonPlugin&) = delete;

  /// Valid while this object lasts. A process has one at a time.
  worker::LoadedPlugin loaded() const;

  const pybind11::object& object() const { return plugin_; }
  const std::string& device() const { return device_; }
  const oc_small_types_extension& small_types() const { return small_types_; }

 private:
  pybind11::object plugin_;
  std::string name_;
  std::string version_;
  std::string device_;
  oc_plugin table_{};
  oc_small_types_extension small_types_{sizeof(oc_small_types_extension), 0};
};

}  // namespace opconform::python
