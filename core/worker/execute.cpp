#include "core/worker/execute.hpp"

#include <algorithm>
#include <chrono>

#include "core/worker/abi_call.hpp"
#include "core/worker/guarded_buffer.hpp"

namespace opconform::worker {
namespace {

using Types = std::vector<std::optional<TensorType>>;

struct ShapeAnswers {
  Types types;
  bool is_malformed = false;
};

void record_shape(void* context, uint32_t index, const oc_tensor* tensor) noexcept {
  auto& answers = *static_cast<ShapeAnswers*>(context);
  if (index >= answers.types.size() || tensor == nullptr || !is_dtype_code(tensor->dtype) ||
      tensor->rank < 0 || tensor->rank > max_rank) {
    answers.is_malformed = true;
    return;
  }
  TensorType& type = answers.types[index].emplace();
  type.dtype = static_cast<DType>(tensor->dtype);
  type.shape.assign(tensor->shape, tensor->shape + tensor->rank);
  for (const oc_lod_level* level : std::span(tensor->lod, tensor->lod_levels)) {
    type.lod.emplace_back(level->offsets, level->offsets + level->count);
  }
}

// Empty if the plugin does not infer this call.
Types infer_types(const Plugin& plugin, AbiCall& call, const Types& expected) {
  if (plugin.shape().infer == nullptr) return {};
  ShapeAnswers answers{Types(expected.size())};
  const oc_shape_sink sink{sizeof(oc_shape_sink), 0, &answers, record_shape};
  const oc_call question = call.question();
  Message message;
  const oc_status status = plugin.shape().infer(plugin.backend(), &question, &sink, message.get());
  if (status == OC_UNSUPPORTED) return {};
  message.check(status, "infer");
  if (answers.is_malformed) {
    throw PluginFailure(OC_ERROR, "infer reported an output with a bad index, dtype or rank");
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i]) {
      answers.types[i].reset();
    } else if (answers.types[i]) {
      answers.types[i]->layout = expected[i]->layout;  // The host chooses that.
    } else {
      throw PluginFailure(OC_ERROR, "infer did not report output " + std::to_string(i));
    }
  }
  return answers.types;
}

class Kernel {
 public:
  Kernel(const Plugin& plugin, const oc_call& call) : plugin_(plugin), call_(call) {
    if (plugin.table().prepare == nullptr) return;
    Message message;
    message.check(plugin.table().prepare(plugin.backend(), &call, &handle_, message.get()),
                  "prepare");
  }
  ~Kernel() {
    const oc_plugin& table = plugin_.table();
    if (table.prepare != nullptr && table.release != nullptr)
      table.release(plugin_.backend(), handle_);
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  void run() const {
    Message message;
    message.check(plugin_.table().run(plugin_.backend(), handle_, &call_, message.get()), "run");
  }

  std::optional<uint64_t> last_run_ns() const {
    const auto ask = plugin_.timing().last_run_ns;
    uint64_t time = 0;
    Message message;
    if (ask == nullptr || ask(plugin_.backend(), handle_, &time, message.get()) != OC_OK)
      return std::nullopt;
    return time;
  }

 private:
  const Plugin& plugin_;
  const oc_call& call_;
  void* handle_ = nullptr;
};

class OperandMemory {
 public:
  OperandMemory(const Plugin& plugin, const wire::Request& request, AbiCall& call)
      : request_(request), inputs_(request.inputs.size()), outputs_(request.outputs.size()) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!request.inputs[i]) continue;
      const Bytes& bytes = request.inputs[i]->bytes;
      const GuardedBuffer& buffer = inputs_[i].emplace(plugin, bytes.size());
      std::ranges::copy(bytes, buffer.contents().begin());
      buffer.upload();
      buffer.bind(call.input(i));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (request.outputs[i])
        outputs_[i].emplace(plugin, call.output(i).byte_size).bind(call.output(i));
    }
  }

  void poison_outputs(std::byte poison) const {
    for (const auto& buffer : outputs_) {
      if (!buffer) continue;
      std::ranges::fill(buffer->contents(), poison);
      buffer->upload();
    }
  }

  /// Brings every buffer back from the device, and lists what should not have changed.
  std::vector<wire::Damage> inspect() const {
    std::vector<wire::Damage> all;
    for (const bool is_output : {true, false}) {
      const auto& buffers = is_output ? outputs_ : inputs_;
      for (uint32_t i = 0; i < buffers.size(); ++i) {
        if (!buffers[i]) continue;
        buffers[i]->download();
        for (wire::Damage damage :
             buffers[i]->find_damage(is_output ? nullptr : &request_.inputs[i]->bytes)) {
          damage.is_output = is_output;
          damage.operand = i;
          all.push_back(damage);
        }
      }
    }
    return all;
  }

  std::vector<Bytes> outputs() const {
    std::vector<Bytes> bytes(outputs_.size());
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (outputs_[i])
        bytes[i].assign(outputs_[i]->contents().begin(), outputs_[i]->contents().end());
    }
    return bytes;
  }

 private:
  const wire::Request& request_;
  std::vector<std::optional<GuardedBuffer>> inputs_;
  std::vector<std::optional<GuardedBuffer>> outputs_;
};

void time_runs(const Kernel& kernel, uint32_t count, wire::Reply& reply) {
  using Clock = std::chrono::steady_clock;
  for (uint32_t i = 0; i < count; ++i) {
    const Clock::time_point start = Clock::now();
    kernel.run();
    reply.wall_ns.push_back(std::chrono::nanoseconds(Clock::now() - start).count());
    if (const auto time = kernel.last_run_ns()) reply.device_ns.push_back(*time);
  }
}

void carry_out(const Plugin& plugin, const wire::Request& request, wire::Reply& reply) {
  AbiCall call(request);
  if (!request.is_backward) reply.inferred = infer_types(plugin, call, request.outputs);
  // A kernel that believes in another shape would only overrun its output.
  if (!reply.inferred.empty() && reply.inferred != request.outputs) return;

  const Kernel kernel(plugin, call.call());
  const OperandMemory memory(plugin, request, call);
  for (const std::byte poison : wire::poisons) {
    memory.poison_outputs(poison);
    kernel.run();
    reply.damage = memory.inspect();
    if (!reply.damage.empty()) return;
    (poison == wire::poisons[0] ? reply.first_run : reply.second_run) = memory.outputs();
  }
  if (reply.second_run == reply.first_run) reply.second_run.clear();
  time_runs(kernel, request.timed_runs, reply);
}

}  // namespace

wire::Reply execute(const Plugin& plugin, const wire::Request& request) {
  wire::Reply reply;
  try {
    carry_out(plugin, request, reply);
  } catch (const PluginFailure& failure) {
    const bool declined = failure.status == OC_UNSUPPORTED;
    return {declined ? wire::CallStatus::unsupported : wire::CallStatus::error, failure.what()};
  }
  return reply;
}

}  // namespace opconform::worker
