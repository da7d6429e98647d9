#include "plugins/faulty/inner_plugin.hpp"

#include <algorithm>
#include <filesystem>

#include "core/wire/declared_needs.hpp"
#include "core/worker/kernel.hpp"
#include "core/worker/loader.hpp"
#include "core/worker/operand_memory.hpp"
#include "plugins/reference/operands.hpp"

namespace opconform {
namespace {

[[noreturn]] void pass_on(const worker::PluginFailure& failure) {
  if (failure.status == OC_UNSUPPORTED) throw sdk::Unsupported(failure.what());
  if (failure.status == OC_NO_DEVICE) throw sdk::NoDevice(failure.what());
  throw std::runtime_error(failure.what());
}

std::span<oc_option* const> options_of(const sdk::Config& config) {
  return {config.raw().options, config.raw().option_count};
}

std::unique_ptr<worker::Plugin> open_inner(const std::string& name_or_path,
                                           const sdk::Config& config) try {
  wire::Open open{.path = name_or_path.ends_with(".so")
                              ? std::filesystem::absolute(name_or_path).string()
                              : worker::locate_plugin(name_or_path),
                  .thread_hint = config.raw().thread_hint};
  for (const oc_option* option : options_of(config)) {
    if (option->used == 0) open.options.push_back({option->key, option->value});
  }
  return std::make_unique<worker::Plugin>(worker::load_plugin(open.path), open);
} catch (const worker::NotLoaded& error) {
  throw std::invalid_argument("option over: " + name_or_path + " does not load: " + error.what());
} catch (const worker::PluginFailure& failure) {
  pass_on(failure);
}

}  // namespace

InnerPlugin::InnerPlugin(const std::string& name_or_path, const sdk::Config& config)
    : plugin_(open_inner(name_or_path, config)), info_(plugin_->describe()) {
  for (oc_option* option : options_of(config)) {
    if (std::ranges::count(info_.used_options, option->key) > 0) option->used = 1;
  }
  range_ = faults::DeviceRange([this](const Call& call) -> TensorPtr {
    try {
      return outputs_of(call).front();
    } catch (const std::exception&) {
      return nullptr;  // A case of Identity reports an error, and it must not stop the others.
    }
  });
}

Operands InnerPlugin::run(const sdk::CallView& view, const Call& call) const {
  const oc_call& raw = view.raw();
  wire::Request request{raw.op, raw.revision, view.is_backward(), call.attributes};
  request.finds_shapes = call.op->has_data_shapes() && !view.is_backward();
  for (const oc_tensor* tensor : std::span(raw.inputs, raw.input_count)) {
    std::optional<wire::Input>& input = request.inputs.emplace_back();
    if (tensor == nullptr) continue;
    const auto* bytes = static_cast<const std::byte*>(tensor->data);
    input = {type_of(sdk::TensorView(tensor)), Bytes(bytes, bytes + tensor->byte_size),
             tensor->values != nullptr};
  }
  for (const oc_tensor* tensor : std::span(raw.outputs, raw.output_count)) {
    std::optional<TensorType>& output = request.outputs.emplace_back();
    if (tensor != nullptr) output = type_of(sdk::TensorView(tensor));
  }
  return run(request);
}

Operands InnerPlugin::outputs_of(const Call& call) const {
  wire::Request request{call.op->name, call.revision, false, call.attributes};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    std::optional<wire::Input>& input = request.inputs.emplace_back();
    if (call.has_input(i))
      input = {call.input(i).type(), pack(call.input(i)), call.op->input_at(i)->is_geometry};
  }
  for (size_t i = 0; i < call.wanted_outputs.size(); ++i) {
    std::optional<TensorType>& output = request.outputs.emplace_back();
    if (call.wants_output(i)) output = call.output_types[i];
  }
  return run(request);
}

Operands InnerPlugin::run(const wire::Request& request) const try {
  if (const auto need = undeclared_need(info_, request)) throw sdk::Unsupported(*need);
  worker::AbiCall call(request);
  const worker::Kernel kernel(*plugin_, call);
  worker::OperandMemory memory(*plugin_, request, call);
  memory.arrange({});
  const worker::Types types = kernel.run(call.call(), request);
  if (!memory.inspect().empty())
    throw std::runtime_error(info_.name + " wrote outside its outputs");
  if (!std::ranges::equal(types, request.outputs, wire::fits_room))
    throw std::runtime_error(info_.name + " found a shape that does not fit its room");
  const std::vector<Bytes> bytes = memory.outputs(types);
  Operands results(request.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto& type = types[i]) results[i] = share(unpack(*type, bytes[i]));
  }
  return results;
} catch (const worker::PluginFailure& failure) {
  pass_on(failure);
}

}  // namespace opconform
