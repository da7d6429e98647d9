// A worker as a child process: its pipes, its log, its deadline and its death.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/host/spawn.hpp"
#include "core/wire/messages.hpp"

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

/// The link to the worker was lost, or its device. That says nothing about the kernel.
class Interruption : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct WorkerCommand {
  enum class Kind {
    direct,
    /// Through ssh or the like, whose exit status is not the worker's.
    launched,
    /// Under a debugger or checker that has the terminal. There is no deadline.
    debugged,
  };

  std::vector<std::string> words;
  Kind kind = Kind::direct;
};

class WorkerProcess {
 public:
  explicit WorkerProcess(const WorkerCommand& command);
  /// Gives an idle worker a moment to close its plugin.
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// Sends a frame, and returns the payload of the answer. Throws WorkerLost or Interruption.
  Bytes exchange(Bytes frame, Seconds time_limit);

  /// Has the worker close its plugin and exit. Throws WorkerLost unless it does, or Interruption.
  void close(Seconds time_limit);

  /// Whether it was killed or closed, or its death has been reported.
  bool is_gone() const { return pid_ < 0; }
  bool is_running();
  /// Until the next exchange, so that threads which spin while idle leave the cores to others.
  void pause();
  void kill();
  /// The end of what it has printed since this was last called.
  std::string take_log();

 private:
  using Kind = WorkerCommand::Kind;

  Bytes converse(Bytes frame, Clock::time_point deadline);
  void resume();
  bool has_exited() const;
  bool wait_for_exit(Seconds patience);
  void read_log();
  [[noreturn]] void report_end_of_stream();
  [[noreturn]] void report_silence();
  [[noreturn]] void report_text(std::string start);
  void check_for_prompt();

  Kind kind_;
  pid_t pid_ = -1;
  int status_ = 0;
  bool is_paused_ = false;
  int64_t heartbeats_ = 0;
  Descriptor requests_;
  Descriptor replies_;
  Descriptor log_pipe_;
  std::string log_;
};

}  // namespace opconform
