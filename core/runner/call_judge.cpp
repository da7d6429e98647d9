#include "core/runner/call_judge.hpp"

#include "core/ops/evaluate.hpp"
#include "core/ops/reading.hpp"
#include "core/verify/lenient.hpp"

namespace opconform {
namespace {

struct CoarserGuess {
  Arithmetic arithmetic;
  std::string_view name;
};

// A 16-bit type tends to be computed in itself, and float32 in whatever the device is fast at.
std::vector<CoarserGuess> coarser_guesses(const Call& call) {
  const Arithmetic& usual = call.arithmetic;
  std::vector<CoarserGuess> guesses;
  const auto add = [&](const FloatFormat& format, std::string_view name) {
    if (format.digits >= usual.wide().digits) return;
    Arithmetic& guess = guesses.emplace_back(CoarserGuess{usual, name}).arithmetic;
    guess.compute = format;
    guess.evaluation = usual.wide();
    if (call.op->is_product() && format != usual.storage) guess.operands = {format, Rounding::any};
  };
  if (usual.storage != fp32_format) {
    add(usual.storage, name_of(storage_dtype(call)));
    return guesses;
  }
  add(tf32_format, "tf32");
  if (call.op->is_product()) add(bf16_format, "bfloat16");
  return guesses;
}

}  // namespace

CallJudge::CallJudge(Call call, const Operands* incoming, const Profile& profile, bool strict,
                     Expect expect)
    : call_(std::move(call)), incoming_(incoming), strict_(strict), expect_(std::move(expect)) {
  const Direction direction = incoming != nullptr ? Direction::backward : Direction::forward;
  call_.arithmetic = arithmetic_for(profile, call_, direction);
  open_conventions_ = open_conventions(profile, call_, direction);
  if (expect_) return;
  expect_ = [incoming](const Call& asked) {
    return std::make_shared<const Expectation>(
        incoming != nullptr ? expect_gradients(asked, *incoming) : expect_outputs(asked));
  };
}

Judgement CallJudge::judge(const Operands& got, const std::vector<std::string>& labels) const {
  return judge_leniently(call_.arithmetic, got, labels);
}

Judgement CallJudge::judge_and_explain(const Operands& got,
                                       const std::vector<std::string>& labels) const {
  Judgement judgement = judge(got, labels);
  if (judgement.faults.empty()) return judgement;
  const bool has_nan = judgement.faults.front().wrong_by_kind.contains("nan");
  for (const CoarserGuess& guess : coarser_guesses(call_)) {
    // A narrower range can make a NaN. Fewer digits only leave its element unjudged.
    if (has_nan && guess.arithmetic.compute.max_exponent >= fp32_format.max_exponent) continue;
    if (judge_leniently(guess.arithmetic, got, labels).verdict() != Verdict::pass) continue;
    judgement.faults.front().diagnosis.push_back("would pass at lower compute precision, such as " +
                                                 std::string(guess.name));
    break;
  }
  return judgement;
}

Judgement CallJudge::judge_leniently(const Arithmetic& arithmetic, const Operands& got,
                                     const std::vector<std::string>& labels) const {
  return verify_leniently(call_.op->leniencies, arithmetic.leniencies, [&](LeniencySet granted) {
    Call lenient = call_;
    lenient.arithmetic = arithmetic;
    lenient.arithmetic.leniencies = granted;
    return verify_call(std::move(lenient), got, labels);
  });
}

Judgement CallJudge::verify_call(Call call, const Operands& got,
                                 const std::vector<std::string>& labels) const {
  const Standard standard{
      .strict = strict_, .arithmetic = call.arithmetic, .open_conventions = open_conventions_};
  if (incoming_ == nullptr && call.op->follows_backend) call.given_outputs = got;
  if (call.op->has_data_shapes())
    return verify_each_reading(std::move(call), got, labels, standard);
  std::vector<ExpectationPtr> answers{expect_(call)};
  Comparison comparison = pair_up(*answers.front(), got, labels);
  if (is_sweep_) comparison.set_swept(call_.input(0));
  for (const Reading& reading : other_readings(call, incoming_)) {
    call.arithmetic.reading = reading;
    const Expectation& answer = *answers.emplace_back(expect_(call));
    for (size_t i = 0; i < got.size(); ++i) {
      if (got[i]) comparison.tensors[i].alternatives.push_back({&answer[i], reading});
    }
  }
  return verify(comparison, standard);
}

// Readings may differ in a count, so one of them must be right as a whole.
Judgement CallJudge::verify_each_reading(Call call, const Operands& got,
                                         const std::vector<std::string>& labels,
                                         const Standard& standard) const {
  Judgement usual = verify(pair_up(*expect_(call), got, labels), standard);
  if (usual.faults.empty()) return usual;
  for (const Reading& reading : other_readings(call, incoming_)) {
    call.arithmetic.reading = reading;
    Standard as_read = standard;
    as_read.arithmetic.reading = reading;
    Judgement other = verify(pair_up(*expect_(call), got, labels), as_read);
    if (other.faults.empty()) return other;
  }
  return usual;
}

}  // namespace opconform
