#include "core/runner/host_limits.hpp"

#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "core/numerics/work_meter.hpp"

namespace opconform {
namespace {

constexpr Seconds time_to_first_notice{10};
constexpr Seconds time_between_notices{60};

const ReferenceDeadline* deadline_in_force = nullptr;

Seconds processor_time_of_thread() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Not a CaseError, which code on the way out would take for a mistake in the case.
class Overdue : public std::exception {};

class ReferenceClock {
 public:
  explicit ReferenceClock(const std::string& subject) : subject_(subject) {}

  /// The first call starts it, so that a small case never reads a clock.
  void check(const ReferenceDeadline& deadline) {
    if (!start_) {
      start_ = processor_time_of_thread();
      next_notice_ = std::min(time_to_first_notice, deadline.limit() / 2);
    }
    const Seconds spent = processor_time_of_thread() - *start_;
    if (spent >= next_notice_) {
      deadline.tell(fmt::format("the reference has worked on {} for {:.0f} s, of at most {} s",
                                subject_, spent.count(), deadline.limit().count()));
      next_notice_ = spent + time_between_notices;
    }
    if (spent > deadline.limit()) throw Overdue();
  }

 private:
  const std::string& subject_;
  std::optional<Seconds> start_;
  Seconds next_notice_{};
};

}  // namespace

ReferenceDeadline::ReferenceDeadline(Seconds limit, Tell tell)
    : limit_(limit), tell_(std::move(tell)) {
  deadline_in_force = this;
}

ReferenceDeadline::~ReferenceDeadline() { deadline_in_force = nullptr; }

std::string subject_at(const std::string& case_name, Precision precision) {
  return fmt::format("{} in {}", case_name, name_of(precision));
}

void within_host_limits(const std::string& subject, const std::function<void()>& work) try {
  ReferenceClock clock(subject);
  const WorkMeter meter([&] {
    if (deadline_in_force != nullptr) clock.check(*deadline_in_force);
  });
  work();
} catch (const std::bad_alloc&) {
  throw HostLimitReached(fmt::format(
      "opconform ran out of memory on {}; make the case smaller, or use fewer --jobs", subject));
} catch (const Overdue&) {
  throw ReferenceTimedOut(
      fmt::format("the reference did not finish {} within {} s; make the case smaller, or raise "
                  "--reference-timeout",
                  subject, deadline_in_force->limit().count()));
}

Result refusal(const CaseError& error) {
  return {.verdict = Verdict::invalid,
          .message = error.what(),
          .not_run = dynamic_cast<const HostLimitReached*>(&error) != nullptr};
}

}  // namespace opconform
