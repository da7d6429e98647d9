#include "core/host/backend.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool fits_outputs(const wire::Run& run, const wire::Request& request) {
  const bool has_types = request.finds_shapes
                             ? std::ranges::equal(run.types, request.outputs, wire::fits_room)
                             : run.types == request.outputs;
  return has_types &&
         std::ranges::equal(run.outputs, run.types, [&](const Bytes& bytes, const auto& type) {
           return std::ssize(bytes) ==
                  (type && request.output_files.empty() ? byte_size(*type) : 0);
         });
}

bool fits_operands(const wire::Attempt& attempt, const wire::Request& request) {
  return attempt.kind != wire::Attempt::Kind::in_place ||
         (attempt.output < request.outputs.size() && attempt.input < request.inputs.size());
}

// Lets all later code index the reply by the request's operands.
bool answers(const wire::Reply& reply, const wire::Request& request) {
  if (!fits_operands(reply.last_attempt, request)) return false;
  if (reply.status != wire::CallStatus::ok) return true;
  if (!reply.inferred.empty() && reply.inferred != request.outputs) {
    return reply.runs.empty() && reply.damage.empty() &&
           std::ranges::equal(reply.inferred, request.outputs,
                              [](const auto& got, const auto& asked) {
                                return got.has_value() == asked.has_value() &&
                                       (!got || got->layout == asked->layout);
                              });
  }
  const auto is_operand = [&](const wire::Damage& damage) {
    const size_t i = damage.operand;
    return damage.is_output ? i < request.outputs.size() && request.outputs[i]
                            : i < request.inputs.size() && request.inputs[i];
  };
  if (!reply.damage.empty()) return std::ranges::all_of(reply.damage, is_operand);
  return !reply.runs.empty() && std::ranges::all_of(reply.runs, [&](const wire::Run& run) {
    return fits_outputs(run, request) && fits_operands(run.attempt, request);
  });
}

}  // namespace

const wire::PluginInfo& Backend::start() {
  if (process_ && process_->is_running()) return info_;
  process_ = std::make_unique<WorkerProcess>(setup_.worker);
  setup_.open.is_supervised = setup_.worker.kind == WorkerCommand::Kind::launched;
  try {
    const Bytes answer = process_->exchange(wire::encode(setup_.open), setup_.start_limit);
    info_ = wire::decode<wire::PluginInfo>(answer);
    setup_.open.wants_hash = false;
  } catch (const std::runtime_error& error) {
    const std::string log = process_->take_log();
    info_ = {wire::OpenStatus::failed, std::string(error.what()) +
                                           " while the plugin was starting" +
                                           (log.empty() ? "" : "; its last output: " + log)};
  }
  if (info_.status != wire::OpenStatus::ready) process_.reset();
  return info_;
}

void Backend::pause() {
  if (process_) process_->pause();
}

Backend* Backend::with_other_threads() {
  if (!other_threads_ && setup_.worker.kind != WorkerCommand::Kind::debugged) {
    BackendSetup other = setup_;
    // An odd number divides few shapes evenly.
    other.open.thread_hint = setup_.open.thread_hint == 3 ? 2 : 3;
    for (wire::Option& option : other.open.options) {
      if (option.key == "threads") option.value = option.value == "3" ? "2" : "3";
    }
    other_threads_ = std::make_unique<Backend>(std::move(other));
  }
  return other_threads_.get();
}

wire::Reply Backend::execute(const wire::Request& request, Seconds time_limit) {
  if (request.output_files.empty() || setup_.worker.kind != WorkerCommand::Kind::launched) {
    wire::Reply reply = exchange(request, time_limit);
    if (reply.status != wire::CallStatus::not_shared) return reply;
  }
  return exchange_by_copy(request, time_limit);
}

wire::Reply Backend::exchange_by_copy(const wire::Request& request, Seconds time_limit) {
  wire::Request copied = request;
  copied.output_files.clear();
  for (std::optional<wire::Input>& input : copied.inputs) {
    if (!input || !input->file) continue;
    input->bytes.resize(byte_size(input->type));
    wire::MemoryFile::open(*std::exchange(input->file, {}), input->bytes.size(), false)
        .value()
        .read(0, input->bytes);
  }
  wire::Reply reply = exchange(copied, time_limit);
  for (wire::Run& run : reply.runs) {
    const bool is_kept = &run == reply.runs.data() || run.attempt == request.kept;
    for (size_t i = 0; i < request.output_files.size(); ++i) {
      const Bytes bytes = std::exchange(run.outputs[i], {});
      if (is_kept && request.output_files[i])
        wire::MemoryFile::open(*request.output_files[i], bytes.size(), true)
            .value()
            .write(0, bytes);
    }
  }
  return reply;
}

wire::Reply Backend::exchange(const wire::Request& request, Seconds time_limit) try {
  const Bytes payload = process_->exchange(wire::encode(request), time_limit);
  try {
    auto reply = wire::decode<wire::Reply>(payload);
    if (!answers(reply, request)) throw wire::ProtocolError("it does not fit the request");
    if (reply.status == wire::CallStatus::out_of_memory) throw std::bad_alloc();
    // What else it overwrote is unknown, and must not be held against the next case.
    if (!reply.damage.empty()) process_->kill();
    if (reply.status != wire::CallStatus::device_lost) return reply;
    process_->kill();
    throw Interruption("the device was lost: " + reply.reason);
  } catch (const wire::ProtocolError& error) {
    process_->kill();
    throw WorkerLost(std::string("the worker's answer is corrupt: ") + error.what());
  }
} catch (const std::bad_alloc&) {
  process_->kill();  // The next case must not get the rest of this answer.
  throw;
}

}  // namespace opconform
