#include "core/worker/kernel.hpp"

namespace opconform::worker {

Kernel::Kernel(const Plugin& plugin, const AbiCall& call)
    : plugin_(plugin), is_prepared_(call.graph() != nullptr || plugin.table().prepare != nullptr) {
  Message message;
  if (call.graph() != nullptr) {
    message.check(
        plugin.graph().prepare_graph(plugin.backend(), call.graph(), &handle_, message.get()),
        "prepare_graph");
  } else if (is_prepared_) {
    message.check(plugin.table().prepare(plugin.backend(), &call.call(), &handle_, message.get()),
                  "prepare");
  }
}

Kernel::~Kernel() {
  const auto release = plugin_.table().release;
  if (is_prepared_ && release != nullptr) release(plugin_.backend(), handle_);
}

Types Kernel::run(const oc_call& call, const wire::Request& request) const {
  Message message;
  if (!request.finds_shapes) {
    message.check(plugin_.table().run(plugin_.backend(), handle_, &call, message.get()), "run");
    return request.outputs;
  }
  ShapeSink sink(request.outputs.size());
  message.check(
      plugin_.data_shape().run(plugin_.backend(), handle_, &call, sink.get(), message.get()),
      "run");
  return sink.types_of(request.outputs, "run");
}

void Kernel::reshape(const oc_call& call) const {
  Message message;
  message.check(plugin_.reshape().reshape(plugin_.backend(), handle_, &call, message.get()),
                "reshape");
}

bool Kernel::may_share(const oc_call& call, uint32_t output, uint32_t input) const {
  const auto ask = plugin_.in_place().may_share;
  return ask != nullptr && ask(plugin_.backend(), handle_, &call, output, input) != 0;
}

std::optional<uint64_t> Kernel::last_run_ns() const {
  const auto ask = plugin_.timing().last_run_ns;
  uint64_t time = 0;
  Message message;
  if (ask == nullptr || ask(plugin_.backend(), handle_, &time, message.get()) != OC_OK) {
    return std::nullopt;
  }
  return time;
}

}  // namespace opconform::worker
