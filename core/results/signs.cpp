#include "core/results/signs.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

struct SignRow {
  std::string_view title;
  /// The words of the diagnosis that shows it, if one does so by itself.
  std::string_view clue;
  std::string_view trait;
};

// In the order of Sign.
constexpr std::array<SignRow, sign_count> sign_rows{{
    {"truncates where it should round", "truncated, and not rounded"},
    {"loses digits, as if it computed in tf32", "compute precision, such as tf32"},
    {"loses digits, as if it computed in 16 bits"},
    {"does not pass NaN on", "NaN is not passed on", "NaN in "},
    {"does not pass an infinity on", "", "an infinity in "},
    {"gives NaN in place of a number"},
    {"overflows to infinity", "an overflow to infinity"},
    {"wrong only in the last element"},
    {"zeros in the last columns", "", "an output width not divisible"},
    {"wrong only in the last columns", "", "an output width not divisible"},
    {"wrong only in batches after the first", "only batches after the first", "a batch above 1"},
    {"wrong only in the last channels", "only channels from"},
    {"wrong only in the last rows"},
    {"wrong only at the border", "only the border"},
    {"zeros in place of results", "zero in place of the result"},
    {"transposes the result", "a transposed result"},
    {"off by a constant factor", "a constant factor of"},
    {"off by a constant offset", "a constant offset of"},
    {"gives other results on a second run", "a second run"},
    {"a little beyond the allowance"},
}};

// ---- Events

using EventRow = std::pair<std::string_view, std::string_view>;

constexpr std::array<EventRow, 12> events_by_kind{{
    {"unwritten", "leaves elements unwritten"},
    {"shape", "gives a wrong shape"},
    {"dtype", "gives a wrong dtype"},
    {"lod", "gives a wrong LoD"},
    {"filler", "leaves filler lanes that are not zero"},
    {"out_of_bounds", "writes out of bounds"},
    {"input_changed", "changes an input"},
    {"distribution", "draws from a wrong distribution"},
    {"not_refused", "answers a call that must be refused"},
    {"repeatable", "gives other bits on a second run"},
    {"batch-invariant", "gives other bits in another batch"},
    {"thread-invariant", "gives other bits with another thread count"},
}};

constexpr std::array<EventRow, 5> events_by_clue{{
    {"the result is what ignoring the strides", "ignores strides"},
    {"only after the kernel has run on other data", "keeps stale data from an earlier run"},
    {"only after a reshape", "wrong only after a reshape"},
    {"only in place", "wrong only in place"},
    {"only when the graph is compiled as a whole",
     "wrong only when a graph is compiled as a whole"},
}};

// Sizes, addresses and the op's name differ among the reports of one error.
std::string error_gist(const Result& result, const std::string& op) {
  constexpr size_t longest = 240;
  std::string_view text = result.message;
  const bool has_place = result.node || result.stage == "backward" || result.stage == "fused";
  if (const size_t end = text.find(": "); has_place && end != std::string_view::npos)
    text.remove_prefix(end + 2);
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c > 127; };
  std::string gist;
  while (!text.empty() && text.front() != '\n' && gist.size() < longest) {
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(text, is_in_word) - text.begin());
    const std::string_view word = text.substr(0, std::clamp<size_t>(length, 1, longest));
    text.remove_prefix(word.size());
    if (std::isdigit(static_cast<unsigned char>(word.front())) == 0) {
      gist += word == op ? "OP" : word;
    } else if (gist.ends_with("N, ")) {
      gist.resize(gist.size() - 2);
    } else {
      gist += 'N';
    }
  }
  return gist;
}

std::string crash_event(const Result& result) {
  if (!result.signal.empty()) return "crashes with " + result.signal;
  return result.exit_code ? fmt::format("exits with code {}", *result.exit_code)
                          : "loses its worker";
}

std::string fault_event(const Fault& fault) {
  for (const auto& [kind, event] : events_by_kind) {
    if (fault.kind == kind) return std::string(event);
  }
  constexpr std::string_view leniency = "within the ";
  for (const std::string& clue : fault.diagnosis) {
    for (const auto& [start, event] : events_by_clue) {
      if (clue.starts_with(start)) return std::string(event);
    }
    if (clue.starts_with(leniency)) return "needs the " + clue.substr(leniency.size());
  }
  return "";
}

std::string event_of(const Result& result, const std::string& op) {
  if (result.verdict == Verdict::flaky) return "changes its verdict from run to run";
  if (result.after) return "fails only after another case";
  if (result.verdict == Verdict::timeout) return "does not answer in time";
  if (result.verdict == Verdict::crash) return crash_event(result);
  if (result.verdict == Verdict::error) return "reports \"" + error_gist(result, op) + '"';
  if (!result.convention.empty()) return "breaks only the convention " + result.convention;
  return result.faults.empty() ? "" : fault_event(result.faults.front());
}

// ---- What one wrong element does not rule out

SignSet bit_if(bool condition, Sign sign) { return condition ? bit_of(sign) : 0; }

double number_in(const Scalar& value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

SignSet fitting_size(const WrongElement& element, bool is_fp32) {
  const double expected = std::abs(number_in(element.expected));
  const double got = std::abs(number_in(element.got));
  const double error = std::abs(number_in(element.got) - number_in(element.expected));
  if (!std::isfinite(error)) return 0;
  if (!std::holds_alternative<double>(element.got))
    return error == 1 ? bit_of(Sign::truncation) | bit_of(Sign::like_tf32) : 0;
  const auto within = [&](double allowances, double share) {
    return error <= (element.allowed > 0 ? allowances * element.allowed : share * expected);
  };
  // An allowance is at least half an ulp, and tf32 has 13 bits fewer than float32.
  return bit_if(got <= expected && within(2.05, 0x1p-7), Sign::truncation) |
         bit_if(within(is_fp32 ? 0x1p16 : 0, 0x1p-10) || error <= 0x1p-10 * expected,
                Sign::like_tf32) |
         bit_if(!is_fp32 && within(16, 0x1p-7), Sign::like_16_bits) |
         bit_if(within(16, 0), Sign::slight);
}

SignSet fitting_value(const WrongElement& element) {
  const double expected = number_in(element.expected);
  const double got = number_in(element.got);
  return bit_if(std::isnan(expected), Sign::nan_lost) |
         bit_if(std::isinf(expected), Sign::infinity_lost) |
         bit_if(std::isnan(got), Sign::false_nan) | bit_if(std::isinf(got), Sign::overflow) |
         bit_if(got == 0, Sign::zeros);
}

SignSet fitting_place(const WrongElement& element, const std::vector<int64_t>& shape) {
  constexpr int64_t widest_vector = 16;
  const std::vector<int64_t>& at = element.at;
  if (at.size() != shape.size()) return 0;
  const bool is_last =
      std::ranges::equal(at, shape, [](int64_t i, int64_t length) { return i == length - 1; });
  const bool is_in_tail =
      !at.empty() && at.back() >= std::max(shape.back() - widest_vector, (shape.back() + 1) / 2);
  return bit_if(is_last, Sign::last_element) | bit_if(is_in_tail, Sign::tail) |
         bit_if(is_in_tail && number_in(element.got) == 0, Sign::zero_tail) |
         bit_if(at.size() > 1 && at.front() > 0, Sign::later_batches);
}

// A special value that is misread may spoil any element, in any way.
SignSet fitting_inputs(const Result& result) {
  SignSet signs = 0;
  for (const Sign sign : {Sign::nan_lost, Sign::infinity_lost}) {
    for (const std::string& trait : result.traits)
      signs |= bit_if(trait.starts_with(trait_behind(sign)), sign);
  }
  return signs;
}

// ---- What a whole fault shows

// A graph under a stated tolerance has the clues of its first wrong node inside one of its own.
SignSet shown_by_clues(const Fault& fault) {
  const std::string clues = fmt::format("; {};", fmt::join(fault.diagnosis, "; "));
  const auto has = [&](std::string_view words) { return clues.find(words) != std::string::npos; };
  SignSet signs = 0;
  for (size_t i = 0; i < sign_count; ++i) {
    const std::string_view clue = sign_rows.at(i).clue;
    signs |= bit_if(!clue.empty() && has(clue), static_cast<Sign>(i));
  }
  const auto has_last = [&](std::string_view noun) {
    return has(fmt::format("the last {};", noun)) || has(fmt::format(" {}s;", noun));
  };
  return signs | bit_if(has_last("column") || has_last("element"), Sign::tail) |
         bit_if(has_last("row"), Sign::last_rows) |
         bit_if(has("such as float16") || has("such as bfloat16"), Sign::like_16_bits);
}

SignSet shown_by(const Fault& fault) {
  constexpr int64_t fewest_with_a_last = 8;
  SignSet by_all = fault.worst.empty() ? 0 : ~SignSet{0};
  for (const WrongElement& element : fault.worst) {
    by_all &= fitting_value(element) | fitting_place(element, fault.map.shape) |
              fitting_size(element, true);
  }
  SignSet signs = shown_by_clues(fault) | (by_all & bit_of(Sign::infinity_lost));
  signs |= bit_if(fault.message.find("wrongly NaN") != std::string::npos, Sign::false_nan);
  if (fault.total >= fewest_with_a_last) signs |= by_all & bit_of(Sign::last_element);

  // Where one sign is a special case of others, it stands for them.
  const auto has = [&](Sign sign) { return (signs & bit_of(sign)) != 0; };
  if (has(Sign::tail) && (by_all & bit_of(Sign::zeros)) != 0)
    signs = (signs | bit_of(Sign::zero_tail)) & ~(bit_of(Sign::tail) | bit_of(Sign::zeros));
  if (has(Sign::truncation)) signs &= ~(bit_of(Sign::like_16_bits) | bit_of(Sign::like_tf32));
  return signs != 0 ? signs : by_all & bit_of(Sign::slight);
}

Sides sides_of(const Result& result) {
  if (result.stage == "backward") return Sides::backward;
  return result.backward && is_finding(*result.backward) ? Sides::both : Sides::forward;
}

}  // namespace

std::string_view title_of(Sign sign) { return sign_rows.at(static_cast<size_t>(sign)).title; }
std::string_view trait_behind(Sign sign) { return sign_rows.at(static_cast<size_t>(sign)).trait; }

bool fits_lower_precision(const Result& finding) {
  const auto says_so = [](const std::string& clue) {
    return clue.find("would pass at lower compute precision") != std::string::npos;
  };
  return std::ranges::any_of(finding.faults, [&](const Fault& fault) {
    return std::ranges::any_of(fault.diagnosis, says_so);
  });
}

Signs signs_of(const Result& finding) {
  const bool has_node =
      finding.node && *finding.node >= 0 && *finding.node < std::ssize(finding.ops);
  Signs signs{.plugin = finding.plugin.value_or(""),
              .is_known = finding.expected.has_value(),
              .op = has_node ? finding.ops[*finding.node] : finding.op,
              .precision = finding.precision.value_or(""),
              .sides = sides_of(finding)};
  signs.event = event_of(finding, signs.op);
  if (!signs.event.empty() || finding.faults.empty()) return signs;

  const Fault& fault = finding.faults.front();
  signs.shown = shown_by(fault);
  const SignSet by_inputs = fitting_inputs(finding);
  for (const WrongElement& element : fault.worst) {
    const SignSet fitting = by_inputs | fitting_value(element) |
                            fitting_place(element, fault.map.shape) |
                            fitting_size(element, signs.precision == "fp32");
    if (std::ranges::count(signs.elements, fitting) == 0) signs.elements.push_back(fitting);
  }
  if (!signs.elements.empty()) std::ranges::sort(std::span(signs.elements).subspan(1));
  return signs;
}

}  // namespace opconform
