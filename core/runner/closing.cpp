#include "core/runner/closing.hpp"

#include <fmt/format.h>

#include "core/results/close_finding.hpp"

namespace opconform {

std::optional<Result> examine_close(Backend& backend, Seconds time_limit) try {
  if (backend.has_worker()) backend.close(time_limit);
  return std::nullopt;
} catch (const WorkerLost& lost) {
  const std::string what =
      lost.cause.timed_out ? fmt::format("the worker did not end within {} s", time_limit.count())
                           : lost.what();
  Result result = close_finding(lost.cause.timed_out ? Verdict::timeout : Verdict::crash,
                                what + ", in the plugin's close or at its exit");
  result.signal = lost.cause.signal;
  result.exit_code = lost.cause.exit_code;
  result.log = backend.take_log();
  return result;
}

}  // namespace opconform
