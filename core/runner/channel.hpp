// The calls of one trial to one backend, under one time limit.
#pragma once

#include <string>
#include <variant>

#include "core/host/backend.hpp"
#include "core/results/result.hpp"

namespace opconform {

/// Why a call gave nothing to judge.
struct Halt {
  Verdict verdict = Verdict::error;
  std::string reason;
  /// For a crash.
  WorkerLost::Cause cause;
};

struct Step;

/// Refers to the backend, which has started and said `plugin` of itself.
class Channel {
 public:
  /// The limit covers all the calls, and nothing that the host does between them.
  Channel(Backend& backend, const wire::PluginInfo& plugin, Seconds time_limit)
      : backend_(backend), plugin_(plugin), time_limit_(time_limit), time_left_(time_limit) {}

  /// Throws Interruption.
  std::variant<wire::Reply, Halt> send(const Step& step);

  /// The same in the backend's second worker. It is declined if there is none to be had.
  std::variant<wire::Reply, Halt> send_with_other_threads(const Step& step);
  /// For outputs that are in no reply.
  void add_to_digest(std::span<const std::byte> bytes);

  const wire::PluginInfo& plugin() const { return plugin_; }
  Seconds waited() const { return time_limit_ - time_left_; }
  /// Of every byte that the backend has given, but for those of random calls.
  uint64_t digest() const { return digest_; }

 private:
  std::variant<wire::Reply, Halt> execute(const Step& step);

  Backend& backend_;
  const wire::PluginInfo& plugin_;
  Seconds time_limit_;
  Seconds time_left_;
  uint64_t digest_ = 0;
  bool has_worker_ = true;
};

}  // namespace opconform
