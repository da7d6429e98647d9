// A call that the plugin has prepared.
#pragma once

#include <optional>

#include "core/worker/abi_call.hpp"
#include "core/worker/plugin.hpp"
#include "core/worker/shape_sink.hpp"

namespace opconform::worker {

/// Its constructor, `run` and `reshape` throw PluginFailure.
class Kernel {
 public:
  Kernel(const Plugin& plugin, const AbiCall& call);
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  /// `call` is made from `request`. Gives the types of the outputs: those that the plugin found, or
  /// else those that were asked for.
  Types run(const oc_call& call, const wire::Request& request) const;
  /// The plugin has the reshape extension.
  void reshape(const oc_call& call) const;
  bool may_share(const oc_call& call, uint32_t output, uint32_t input) const;
  std::optional<uint64_t> last_run_ns() const;

 private:
  const Plugin& plugin_;
  void* handle_ = nullptr;
  bool is_prepared_;
};

}  // namespace opconform::worker
