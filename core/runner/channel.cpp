#include "core/runner/channel.hpp"

#include <fmt/format.h>

#include "core/runner/step.hpp"
#include "core/tensor/hash.hpp"
#include "core/wire/declared_needs.hpp"

namespace opconform {

std::variant<wire::Reply, Halt> Channel::send(const Step& step) {
  if (const auto need = undeclared_need(plugin_, step.request))
    return Halt{Verdict::unsupported, *need};
  if (!has_worker_) return Halt{Verdict::inconclusive, "not run, as the worker was lost before it"};
  try {
    return execute(step);
  } catch (const WorkerLost& lost) {
    has_worker_ = false;
    if (!lost.cause.timed_out) return Halt{Verdict::crash, lost.what(), lost.cause};
    return Halt{Verdict::timeout, fmt::format("no answer within {} s", time_limit_.count())};
  }
}

std::variant<wire::Reply, Halt> Channel::execute(const Step& step) {
  const Clock::time_point start = Clock::now();
  wire::Reply reply = backend_.execute(step.request, time_left_);
  time_left_ -= Clock::now() - start;
  has_worker_ = reply.damage.empty();
  if (reply.status != wire::CallStatus::ok) {
    const bool is_declined = reply.status == wire::CallStatus::unsupported;
    const std::string when = circumstances(step, reply.last_attempt);
    return Halt{is_declined ? Verdict::unsupported : Verdict::error,
                reply.reason + (when.empty() ? "" : "; " + when)};
  }
  if (reply.runs.empty() || step.is_random) return reply;
  for (const Bytes& bytes : reply.runs.front().outputs) add_to_digest(bytes);
  return reply;
}

std::variant<wire::Reply, Halt> Channel::send_with_other_threads(const Step& step) {
  Backend* other = backend_.with_other_threads();
  if (other == nullptr || other->start().status != wire::OpenStatus::ready)
    return Halt{Verdict::unsupported, "there is no second worker"};
  return Channel(*other, plugin_, time_limit_).send(step);
}

void Channel::add_to_digest(std::span<const std::byte> bytes) {
  digest_ = hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, digest_);
}

}  // namespace opconform
