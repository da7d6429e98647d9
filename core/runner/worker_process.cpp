#include "core/runner/worker_process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/wire/frame.hpp"
#include "core/wire/messages.hpp"

namespace opconform {
namespace {

constexpr size_t log_limit = 4096;
// A child of the plugin may keep the stream open after the worker has died, so we look this often.
constexpr int liveness_interval_ms = 100;

struct Ends {
  Descriptor ours;
  Descriptor theirs;
};

// Sockets, because writing to one whose reader is dead can be told not to raise SIGPIPE.
Ends make_stream() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot connect to a worker");
  }
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// A real pipe, since plugins open /dev/stdout and /dev/stderr, which a socket does not allow.
Ends make_log_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot connect to a worker");
  }
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

pid_t spawn(std::vector<std::string> command, const std::array<int, 3>& standard_streams) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, standard_streams.at(i), i);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = -1;
  const int error =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  return pid;
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

WorkerProcess::WorkerProcess(const std::vector<std::string>& command) {
  Ends requests = make_stream();
  Ends replies = make_stream();
  Ends log = make_log_pipe();
  pid_ = spawn(command, {requests.theirs.get(), replies.theirs.get(), log.theirs.get()});
  requests_ = std::move(requests.ours);
  replies_ = std::move(replies.ours);
  log_pipe_ = std::move(log.ours);
}

WorkerProcess::~WorkerProcess() {
  if (pid_ < 0) return;
  const Bytes goodbye = wire::empty_frame();
  if (send(requests_.get(), goodbye.data(), goodbye.size(), MSG_NOSIGNAL) > 0)
    wait_for_exit(Seconds(2));
  kill();
}

Bytes WorkerProcess::exchange(const Bytes& frame, Seconds time_limit) {
  try {
    return converse(frame, Clock::now() + std::chrono::duration_cast<Clock::duration>(time_limit));
  } catch (const wire::ProtocolError& error) {
    kill();
    throw WorkerLost(std::string("the worker's answer is corrupt: ") + error.what());
  }
}

Bytes WorkerProcess::converse(const Bytes& frame, Clock::time_point deadline) {
  wire::FrameReader answer;
  for (size_t sent = 0; !answer.is_complete();) {
    if (sent < frame.size()) {
      const ssize_t count = send(requests_.get(), &frame[sent], frame.size() - sent, MSG_NOSIGNAL);
      if (count < 0 && !would_block()) report_death();
      sent += std::max<ssize_t>(count, 0);
    }
    std::array<pollfd, 3> streams{{{replies_.get(), POLLIN, 0},
                                   {log_pipe_.get(), POLLIN, 0},
                                   {sent < frame.size() ? requests_.get() : -1, POLLOUT, 0}}};
    poll(streams.data(), streams.size(), liveness_interval_ms);
    if (streams[1].revents != 0) read_log();
    if (streams[0].revents != 0) {
      const std::span<std::byte> room = answer.room();
      const ssize_t count = read(replies_.get(), room.data(), room.size());
      if (count == 0 || (count < 0 && !would_block())) report_death();
      answer.received(std::max<ssize_t>(count, 0));
    } else if (has_exited()) {
      report_death();
    } else if (Clock::now() > deadline) {
      kill();
      throw WorkerLost("the worker did not answer in time", {.timed_out = true});
    }
  }
  return answer.take_payload();
}

bool WorkerProcess::is_running() {
  if (pid_ >= 0 && has_exited()) kill();
  return pid_ >= 0;
}

void WorkerProcess::kill() {
  if (pid_ < 0) return;
  // Until it is reaped its number cannot be reused, so the signal reaches only its own group.
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  while (waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
}

std::string WorkerProcess::take_log() {
  read_log();
  return std::exchange(log_, {});
}

bool WorkerProcess::has_exited() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool WorkerProcess::wait_for_exit(Seconds patience) {
  const Clock::time_point start = Clock::now();
  while (!has_exited()) {
    if (Clock::now() - start > patience) return false;
    read_log();
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
  return true;
}

// One read takes all that a pipe holds, and a plugin that never stops printing cannot keep us here.
void WorkerProcess::read_log() {
  if (log_pipe_.get() < 0) return;
  static thread_local std::array<char, 65536> buffer{};
  const ssize_t count = read(log_pipe_.get(), buffer.data(), buffer.size());
  if (count == 0) log_pipe_ = Descriptor();
  if (count <= 0) return;
  log_.append(buffer.data(), count);
  if (log_.size() > log_limit) log_.erase(0, log_.size() - log_limit);
}

void WorkerProcess::report_death() {
  const bool by_itself = wait_for_exit(Seconds(5));
  kill();
  if (!by_itself) throw WorkerLost("the worker closed its connection");
  if (WIFEXITED(status_)) {
    const int code = WEXITSTATUS(status_);
    throw WorkerLost(fmt::format("the worker exited with code {}", code), {.exit_code = code});
  }
  const int number = WTERMSIG(status_);
  const char* abbreviation = sigabbrev_np(number);
  const std::string name =
      abbreviation ? fmt::format("SIG{}", abbreviation) : std::to_string(number);
  throw WorkerLost(fmt::format("the worker died of {} ({})", name, strsignal(number)),
                   {.signal = name});
}

}  // namespace opconform
