// A plugin in a worker of its own, which is started when needed and again after each loss.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/host/worker_process.hpp"
#include "core/wire/messages.hpp"

namespace opconform {

struct BackendSetup {
  WorkerCommand worker;
  wire::Open open;
  /// For loading and opening the plugin, which no case is charged for.
  Seconds start_limit{30};
};

/// For one thread at a time.
class Backend {
 public:
  explicit Backend(BackendSetup setup) : setup_(std::move(setup)) {}

  /// Starts the worker unless it is running, and gives what the plugin said of itself. A worker
  /// that is lost on the way shows as the status `failed`.
  const wire::PluginInfo& start();
  bool has_worker() const { return process_ && !process_->is_gone(); }
  /// Needs a worker. Throws WorkerLost unless the plugin closes and the worker exits, or
  /// Interruption. The next `start` gives a fresh worker.
  void close(Seconds time_limit) { process_->close(time_limit); }
  /// Until the next `execute`.
  void pause();

  /// After a `start` that gave `ready`. Throws WorkerLost or Interruption, and std::bad_alloc if
  /// memory ran out on either side.
  wire::Reply execute(const wire::Request& request, Seconds time_limit);

  /// The same plugin in a second worker, with another number of threads. Null under a debugger.
  Backend* with_other_threads();

  std::string take_log() { return process_ ? process_->take_log() : ""; }

 private:
  wire::Reply exchange(const wire::Request& request, Seconds time_limit);
  /// For a worker that cannot reach the request's files.
  wire::Reply exchange_by_copy(const wire::Request& request, Seconds time_limit);

  BackendSetup setup_;
  std::unique_ptr<Backend> other_threads_;
  std::unique_ptr<WorkerProcess> process_;
  wire::PluginInfo info_;
};

}  // namespace opconform
