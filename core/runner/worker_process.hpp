// A worker as a child process: its pipes, its log, its deadline and its death.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <sys/types.h>

#include "core/tensor/packing.hpp"

namespace opconform {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The worker died, broke the protocol or missed its deadline. It is gone by now.
class WorkerLost : public std::runtime_error {
 public:
  struct Cause {
    bool timed_out = false;
    std::string signal;
    std::optional<int> exit_code;
  };

  explicit WorkerLost(const std::string& message) : std::runtime_error(message) {}
  WorkerLost(const std::string& message, Cause how)
      : std::runtime_error(message), cause(std::move(how)) {}

  Cause cause;
};

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class WorkerProcess {
 public:
  /// Spawned and not forked, since a forked child of a threaded process may hang. It gets its own
  /// process group, so that whatever the plugin starts can be killed with it.
  explicit WorkerProcess(const std::vector<std::string>& command);
  /// Gives an idle worker a moment to close its plugin.
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// Sends a frame, and returns the payload of the answer. Throws WorkerLost.
  Bytes exchange(const Bytes& frame, Seconds time_limit);

  bool is_running();
  void kill();
  /// The end of what it has printed since this was last called.
  std::string take_log();

 private:
  Bytes converse(const Bytes& frame, Clock::time_point deadline);
  bool has_exited() const;
  bool wait_for_exit(Seconds patience);
  void read_log();
  [[noreturn]] void report_death();

  pid_t pid_ = -1;
  int status_ = 0;
  Descriptor requests_;
  Descriptor replies_;
  Descriptor log_pipe_;
  std::string log_;
};

}  // namespace opconform
