#include "core/runner/large_stage.hpp"

#include <algorithm>
#include <atomic>

#include <fmt/format.h>

#include "core/numerics/parallel.hpp"
#include "core/runner/call_judge.hpp"
#include "core/runner/large_call.hpp"
#include "core/runner/properties.hpp"
#include "core/runner/step.hpp"
#include "core/verify/raw_checks.hpp"

namespace opconform {
namespace {

// Up to this many elements in all, a failure is judged again in one piece, for its whole diagnosis.
constexpr int64_t most_diagnosed_elements = int64_t{1} << 26;

// Unlike Judgement::merge, which is for two judgements of the same elements.
void add_block(Judgement& whole, Judgement block) {
  std::vector<TensorCoverage> tensors = std::exchange(block.tensors, {});
  for (size_t i = 0; i < whole.tensors.size(); ++i)
    tensors.at(i).coverage += whole.tensors[i].coverage;
  whole.merge(std::move(block));
  whole.tensors = std::move(tensors);
}

// The limit of 32 bits that this operand first passes within the slab, if any.
std::optional<std::string> limit_passed(const TensorType& type, const Slab& slab) {
  const AxisSplit split(type.shape, slab.axis);
  const int64_t width = bits_of(type.dtype) / 8;
  for (const int power : {31, 32}) {
    for (const auto& [size, unit] :
         {std::pair{int64_t{1}, "elements"}, std::pair{width, "bytes"}}) {
      const int64_t position = (int64_t{1} << power) / size / split.inner;
      if (split.outer == 1 && position >= slab.first && position < slab.first + slab.count)
        return fmt::format("it begins where an offset passes 2^{} {}, so look for one of 32 bits",
                           power, unit);
    }
  }
  return std::nullopt;
}

class LargeRun {
 public:
  LargeRun(Trial& trial, Channel& channel, const Profile& profile)
      : trial_(trial),
        large_(trial.large()),
        channel_(channel),
        profile_(profile),
        step_(forward_step(trial.instance(), 0, &large_.call(), {})),
        outputs_(step_.request.outputs.size()) {
    wire::Request& request = step_.request;
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      if (const PackedTensor* input = large_.packed_input(i))
        request.inputs[i]->file = input->file().name();
    }
    request.output_files.resize(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (request.outputs[i])
        request.output_files[i] = outputs_[i].emplace(*request.outputs[i]).file().name();
    }
  }

  Stage run() && {
    if (!fetch({})) return std::move(stage_);
    const std::vector<wire::Run> runs = reply_.runs;
    for (const PackedTensor* output : wanted()) channel_.add_to_digest(output->bytes());
    stage_.judgement = judge_all(runs);
    for (const wire::Run& run : std::span(runs).subspan(1)) {
      if (stage_.has_stopped() || !fetch(run.attempt)) break;
      Judgement later = judge_all({});
      later.explain(circumstances(step_, run.attempt));
      stage_.judgement.merge(std::move(later));
    }
    if (!stage_.has_stopped()) {
      PropertyCheck check(profile_, large_.call(), step_, runs);
      check.check_repeatable();
      std::move(check).report(stage_.judgement, stage_.properties);
    }
    return std::move(stage_);
  }

 private:
  std::vector<const PackedTensor*> wanted() const {
    std::vector<const PackedTensor*> tensors;
    for (const std::optional<PackedTensor>& output : outputs_) {
      if (output) tensors.push_back(&*output);
    }
    return tensors;
  }

  // The files hold one run at a time. Returns whether there are values to judge.
  bool fetch(const wire::Attempt& attempt) {
    step_.request.kept = attempt;
    std::variant<wire::Reply, Halt> answer = channel_.send(step_);
    if (auto* halt = std::get_if<Halt>(&answer)) {
      stage_.halt = std::move(*halt);
      return false;
    }
    reply_ = std::move(std::get<wire::Reply>(answer));
    stage_.shapes_checked = !reply_.inferred.empty();
    if (!reply_.runs.empty()) return true;
    stage_.judgement = judge_raw(step_, reply_);
    return false;
  }

  Operands got_in(const Slab& slab) const {
    Operands got(outputs_.size());
    for (size_t i = 0; i < got.size(); ++i)
      got[i] = outputs_[i] ? outputs_[i]->part(slab) : nullptr;
    return got;
  }

  CallJudge judge_for(const Slab& slab, CallJudge::Expect expect = {}) const {
    return {large_.call_for(slab), nullptr, profile_, trial_.spec().strict, std::move(expect)};
  }

  // `runs` is empty unless the files hold the first of them.
  Judgement judge_all(const std::vector<wire::Run>& runs) {
    std::vector<Judgement> blocks(large_.block_count());
    std::atomic<int64_t> first_wrong = large_.block_count();
    in_parallel(large_.block_count(), [&](int64_t b) {
      if (b > first_wrong) return;
      const Slab slab = large_.block(b);
      const auto expect = [&](const Call& call) { return large_.answer(b, call); };
      blocks[b] = judge_for(slab, expect).judge(got_in(slab), step_.output_labels);
      int64_t known = first_wrong;
      while (!blocks[b].faults.empty() && b < known &&
             !first_wrong.compare_exchange_weak(known, b)) {
      }
    });
    Judgement whole;
    for (int64_t b = 0; b < first_wrong; ++b) add_block(whole, std::move(blocks[b]));
    if (first_wrong == large_.block_count()) return whole;
    if (trial_.element_count() <= most_diagnosed_elements) return diagnose(large_.whole(), runs);
    add_block(whole, diagnose(large_.block(first_wrong), runs));
    place_in_whole(large_.block(first_wrong), whole);
    return whole;
  }

  Judgement diagnose(const Slab& slab, const std::vector<wire::Run>& runs) {
    const Operands first = got_in(slab);
    Judgement judgement = judge_for(slab).judge_and_explain(first, step_.output_labels);
    const bool follows_poison =
        runs.size() > 1 && runs[1].attempt.kind == wire::Attempt::Kind::repeated;
    if (!follows_poison || !fetch(runs[1].attempt)) return judgement;
    const Operands second = got_in(slab);
    for (size_t i = 0; i < first.size(); ++i) {
      if (!first[i]) continue;
      const Poisons poisons = poisons_of(first[i]->dtype());
      if (auto fault = check_written(first[i]->type(), {pack(*first[i]), poisons[0]},
                                     {pack(*second[i]), poisons[1]}, step_.output_labels[i]))
        judgement.faults = {std::move(*fault)};
    }
    return judgement;
  }

  // For the faults of the first wrong block, after which nothing was judged.
  void place_in_whole(const Slab& slab, Judgement& judgement) const {
    for (Fault& fault : judgement.faults) {
      fault.message = fmt::format(
          "{} of the {} elements at {}:{} of axis {} {}, and none before; the rest was not judged",
          fault.wrong, fault.total, slab.first, slab.first + slab.count, slab.axis,
          fault.kind == "unwritten" ? "never written" : "wrong");
      for (WrongElement& element : fault.worst) element.at[slab.axis] += slab.first;
      if (!fault.excerpt.empty()) fault.excerpt.from[slab.axis] += slab.first;
      fault.map = {};
      fault.diagnosis.clear();
    }
    judgement.explain(limit_passed_in(slab).value_or(""));
    const std::vector<const PackedTensor*> outputs = wanted();
    for (size_t i = 0; i < outputs.size(); ++i) {
      Coverage& coverage = judgement.tensors.at(i).coverage;
      const int64_t rest = element_count(outputs[i]->type().shape) - coverage.total();
      if (rest > 0) coverage.waived[std::string(name_of(Waiver::unreached))] += rest;
    }
  }

  std::optional<std::string> limit_passed_in(const Slab& slab) const {
    std::optional<std::string> note = limit_passed(wanted().front()->type(), slab);
    for (size_t i = 0; !note && i < large_.call().inputs.size(); ++i) {
      if (const std::optional<int64_t> axis = large_.cut().input_axes[i];
          axis && large_.packed_input(i) != nullptr)
        note = limit_passed(large_.packed_input(i)->type(), {*axis, slab.first, slab.count});
    }
    return note;
  }

  Trial& trial_;
  LargeCall& large_;
  Channel& channel_;
  const Profile& profile_;
  Step step_;
  std::deque<std::optional<PackedTensor>> outputs_;
  wire::Reply reply_;
  Stage stage_{.name = "forward"};
};

}  // namespace

Stage run_large(Trial& trial, Channel& channel, const Profile& profile) {
  return LargeRun(trial, channel, profile).run();
}

}  // namespace opconform
