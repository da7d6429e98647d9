#include "core/host/backend.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool fits_outputs(const wire::Run& run, const wire::Request& request) {
  const bool has_types = request.finds_shapes
                             ? std::ranges::equal(run.types, request.outputs, wire::fits_room)
                             : run.types == request.outputs;
  return has_types &&
         std::ranges::equal(run.outputs, run.types, [](const Bytes& bytes, const auto& type) {
           return std::ssize(bytes) == (type ? byte_size(*type) : 0);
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

wire::Reply Backend::execute(const wire::Request& request, Seconds time_limit) try {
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
