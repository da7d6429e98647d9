#include "core/worker/supervisor.hpp"

#include <cerrno>
#include <csignal>
#include <system_error>

#include <sys/wait.h>
#include <unistd.h>

#include "core/wire/messages.hpp"

namespace opconform::worker {
namespace {

// `child_ended` holds SIGCHLD, which is blocked.
int beat_until_end_of(pid_t child, const sigset_t& child_ended) {
  constexpr timespec period{0, 500'000'000};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, &wire::heartbeat, 1);
    sigtimedwait(&child_ended, nullptr, &period);
  }
  return status;
}

}  // namespace

void supervise(const HostLink& host) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &child_ended, nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    sigprocmask(SIG_UNBLOCK, &child_ended, nullptr);
    setpgid(0, 0);
    return;
  }
  std::signal(SIGPIPE, SIG_IGN);
  const int status = beat_until_end_of(child, child_ended);
  kill(-child, SIGKILL);  // Whatever the plugin has started.
  host.send(wire::encode_death(WIFSIGNALED(status) ? wire::Death{WTERMSIG(status)}
                                                   : wire::Death{0, WEXITSTATUS(status)}));
  _exit(0);
}

}  // namespace opconform::worker
