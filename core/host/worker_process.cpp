#include "core/host/worker_process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/wire/frame.hpp"

namespace opconform {
namespace {

constexpr size_t log_limit = 4096;
// A child of the plugin may keep the stream open after the worker has died, so we look this often.
constexpr int liveness_interval_ms = 100;
constexpr Seconds longest_heartbeat_gap{3};
constexpr Seconds time_for_last_words{1};
constexpr Seconds time_to_debug = std::chrono::hours(24 * 365);

bool would_block() { return errno == EAGAIN || errno == EINTR; }

wire::Death death_of(int status) {
  return WIFSIGNALED(status) ? wire::Death{WTERMSIG(status)} : wire::Death{0, WEXITSTATUS(status)};
}

WorkerLost loss_by(const wire::Death& death, std::string_view who = "the worker") {
  if (death.signal == 0) {
    return {fmt::format("{} exited with code {}", who, death.exit_code),
            {.exit_code = death.exit_code}};
  }
  const char* abbreviation = sigabbrev_np(death.signal);
  const std::string name =
      abbreviation ? fmt::format("SIG{}", abbreviation) : std::to_string(death.signal);
  return {fmt::format("{} died of {} ({})", who, name, strsignal(death.signal)), {.signal = name}};
}

}  // namespace

WorkerProcess::WorkerProcess(const WorkerCommand& command) : kind_(command.kind) {
  Ends requests = make_stream();
  Ends replies = make_stream();
  if (kind_ == Kind::debugged) {
    pid_ = spawn(command.words, {{requests.theirs.get(), 3}, {replies.theirs.get(), 4}}, false);
  } else {
    Ends log = make_log_pipe();
    pid_ = spawn(command.words,
                 {{requests.theirs.get(), STDIN_FILENO},
                  {replies.theirs.get(), STDOUT_FILENO},
                  {log.theirs.get(), STDERR_FILENO}},
                 true);
    log_pipe_ = std::move(log.ours);
  }
  requests_ = std::move(requests.ours);
  replies_ = std::move(replies.ours);
}

WorkerProcess::~WorkerProcess() {
  if (pid_ < 0) return;
  resume();
  const Bytes goodbye = wire::empty_frame();
  if (send(requests_.get(), goodbye.data(), goodbye.size(), MSG_NOSIGNAL) > 0)
    wait_for_exit(kind_ == Kind::debugged ? time_to_debug : Seconds(2));
  kill();
}

Bytes WorkerProcess::exchange(Bytes frame, Seconds time_limit) try {
  resume();
  if (kind_ == Kind::debugged) time_limit = time_to_debug;
  Bytes payload = converse(std::move(frame),
                           Clock::now() + std::chrono::duration_cast<Clock::duration>(time_limit));
  const std::optional<wire::Death> death = wire::as_death(payload);
  if (!death) return payload;
  wait_for_exit(Seconds(2));  // Its last output may still be on the way.
  kill();
  throw loss_by(*death);
} catch (const wire::NotAFrame& text) {
  report_text(text.start);
} catch (const wire::ProtocolError& error) {
  kill();
  throw WorkerLost(std::string("the worker's answer is corrupt: ") + error.what());
}

void WorkerProcess::close(Seconds time_limit) {
  try {
    exchange(wire::empty_frame(), time_limit);
  } catch (const WorkerLost& end) {
    // A debugger's exit code is its own.
    if (end.cause.exit_code == 0 || (end.cause.exit_code && kind_ == Kind::debugged)) return;
    throw;
  }
  kill();
  throw WorkerLost("the worker's answer is corrupt: it was asked for none");
}

Bytes WorkerProcess::converse(Bytes frame, Clock::time_point deadline) {
  wire::FrameReader answer;
  for (size_t sent = 0; !answer.is_complete();) {
    if (sent < frame.size()) {
      const ssize_t count = send(requests_.get(), &frame[sent], frame.size() - sent, MSG_NOSIGNAL);
      // If the worker has gone, the other stream says how.
      sent = count < 0 && !would_block() ? frame.size() : sent + std::max<ssize_t>(count, 0);
      // The worker is about to make its own copies.
      if (sent == frame.size()) frame = Bytes();
    }
    std::array<pollfd, 3> streams{{{replies_.get(), POLLIN, 0},
                                   {log_pipe_.get(), POLLIN, 0},
                                   {sent < frame.size() ? requests_.get() : -1, POLLOUT, 0}}};
    poll(streams.data(), streams.size(), liveness_interval_ms);
    if (streams[1].revents != 0) read_log();
    if (streams[0].revents != 0) {
      const std::span<std::byte> room = answer.room();
      const ssize_t count = read(replies_.get(), room.data(), room.size());
      if (count == 0 || (count < 0 && !would_block())) report_end_of_stream();
      answer.received(std::max<ssize_t>(count, 0));
    } else if (has_exited()) {
      if (poll(streams.data(), 1, 0) == 0) report_end_of_stream();
    } else if (Clock::now() > deadline) {
      report_silence();
    } else if (kind_ == Kind::launched) {
      check_for_prompt();
    }
  }
  return answer.take_payload();
}

bool WorkerProcess::is_running() {
  if (pid_ >= 0 && has_exited()) kill();
  return pid_ >= 0;
}

// If we die meanwhile, the system sends the orphaned group SIGHUP and SIGCONT.
void WorkerProcess::pause() {
  if (pid_ >= 0 && kind_ == Kind::direct) is_paused_ = ::kill(-pid_, SIGSTOP) == 0;
}

void WorkerProcess::resume() {
  if (std::exchange(is_paused_, false) && pid_ >= 0) ::kill(-pid_, SIGCONT);
}

void WorkerProcess::kill() {
  if (pid_ < 0) return;
  // A worker that our signal does not reach sees its stream end.
  requests_ = Descriptor();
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
  for (Seconds waited{}; !has_exited(); waited = Clock::now() - start) {
    if (waited > patience) return false;
    read_log();
    std::this_thread::sleep_for(std::clamp(waited / 8, Seconds(1e-4), Seconds(0.1)));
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
  if (kind_ == Kind::launched)
    heartbeats_ += static_cast<int64_t>(std::erase(log_, wire::heartbeat));
  if (log_.size() > log_limit) log_.erase(0, log_.size() - log_limit);
}

void WorkerProcess::report_end_of_stream() {
  const bool by_itself = wait_for_exit(kind_ == Kind::debugged ? time_to_debug : Seconds(5));
  kill();
  if (kind_ == Kind::launched) {  // A worker that had died would have said so.
    throw Interruption(std::string("the link was lost: ") +
                       (by_itself ? loss_by(death_of(status_), "the launcher").what()
                                  : "the launcher closed its stream"));
  }
  if (!by_itself) throw WorkerLost("the worker closed its connection");
  throw loss_by(death_of(status_));
}

void WorkerProcess::report_text(std::string start) {
  std::array<char, 400> rest{};
  pollfd stream{replies_.get(), POLLIN, 0};
  const ssize_t count =
      poll(&stream, 1, liveness_interval_ms) > 0 ? read(stream.fd, rest.data(), rest.size()) : 0;
  start.append(rest.data(), std::max<ssize_t>(count, 0));
  kill();
  const std::string text = start.substr(0, std::min(start.find(wire::magic), start.find('\0')));
  if (kind_ != Kind::launched)
    throw WorkerLost(
        "the worker's answer is corrupt: the stream holds something that is not a frame");
  throw WorkerLost(fmt::format(
      "the launcher printed \"{}\" where the worker's answer belongs; a login banner or a shell's "
      "start-up file must print nothing to standard output when there is no terminal",
      text.substr(0, text.find_last_not_of(" \r\n") + 1)));
}

// The launcher is not in the terminal's foreground group, so the system stops it when it prompts.
void WorkerProcess::check_for_prompt() {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WSTOPPED | WNOHANG) != 0 || info.si_pid == 0 ||
      (info.si_status != SIGTTIN && info.si_status != SIGTTOU))
    return;
  kill();
  throw Interruption(
      "the launcher asks for something on the terminal, such as a password or a new host key; "
      "log in once by hand, and give ssh a key and -o BatchMode=yes");
}

// A kernel that hangs leaves the heartbeat going, and a pulled cable does not.
void WorkerProcess::report_silence() {
  read_log();
  const int64_t heard = heartbeats_;
  const Clock::time_point start = Clock::now();
  while (heard > 0 && heartbeats_ == heard && Clock::now() - start < longest_heartbeat_gap) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    read_log();
  }
  const bool is_link_lost = heard > 0 && heartbeats_ == heard;
  // A worker ends itself when its stream does, and one in Python first prints where it hangs.
  requests_ = Descriptor();
  if (!is_link_lost) wait_for_exit(time_for_last_words);
  kill();
  if (is_link_lost) throw Interruption("the link was lost: it went silent");
  throw WorkerLost("the worker did not answer in time", {.timed_out = true});
}

}  // namespace opconform
