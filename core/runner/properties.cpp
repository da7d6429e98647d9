#include "core/runner/properties.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/ops/cut.hpp"
#include "core/profile/words.hpp"
#include "core/verify/evidence.hpp"

namespace opconform {
namespace {

std::string name_of(Property property) {
  return std::string(profile_words::word_for(property, profile_words::properties));
}

// The payload of a NaN is nobody's promise.
bool has_same_bits(const Tensor& a, const Tensor& b, int64_t i) {
  if (!a.is_floating()) return a.integer(i) == b.integer(i);
  return std::isnan(a[i]) ? std::isnan(b[i])
                          : a[i] == b[i] && std::signbit(a[i]) == std::signbit(b[i]);
}

std::optional<Fault> first_difference(const Operands& usual, const Operands& other,
                                      const Step& step, const std::string& predicate) {
  for (size_t k = 0; k < usual.size(); ++k) {
    if (!usual[k]) continue;
    if (usual[k]->shape() != other[k]->shape())
      return Fault{"", step.output_labels[k], "its counts " + predicate};
    Evidence evidence(usual[k]->shape());
    for (int64_t i = 0; i < usual[k]->size(); ++i) {
      if (!has_same_bits(*usual[k], *other[k], i))
        evidence.add(i, 0, scalar_at(*usual[k], i), scalar_at(*other[k], i), 0);
    }
    if (evidence.count() > 0) return evidence.to_fault("", step.output_labels[k], predicate);
  }
  return std::nullopt;
}

// Empty if the call gave none.
Operands outputs_in(const std::variant<wire::Reply, Halt>& answer) {
  const auto* reply = std::get_if<wire::Reply>(&answer);
  return reply != nullptr && !reply->runs.empty() ? unpack_outputs(reply->runs.front())
                                                  : Operands{};
}

}  // namespace

void merge_properties(const Properties& more, Properties& into) {
  for (const auto& [name, holds] : more) into.emplace(name, true).first->second &= holds;
}

PropertyCheck::PropertyCheck(const Profile& profile, const Call& call, const Step& step,
                             const std::vector<wire::Run>& runs)
    : call_(call), step_(step), runs_(runs) {
  if (!step.is_random)
    asked_ = properties_for(profile, call,
                            step.request.is_backward ? Direction::backward : Direction::forward);
}

// The worker has run the call at least twice, and has sent only the runs that differ.
void PropertyCheck::check_repeatable() {
  if (!asked_.contains(Property::repeatable)) return;
  const auto again =
      std::ranges::find(runs_, wire::Attempt{wire::Attempt::Kind::repeated}, &wire::Run::attempt);
  if (again == runs_.end()) return note(Property::repeatable, std::nullopt);
  if (!step_.request.output_files.empty())
    return note(Property::repeatable,
                Fault{"", step_.output_labels[0], "its bits differ on a second run"});
  compare(Property::repeatable, unpack_outputs(runs_.front()), unpack_outputs(*again),
          "on a second run");
}

void PropertyCheck::check_batch(const Oracle& oracle, size_t node, Channel& channel) {
  if (!asked_.contains(Property::batch_invariant) || step_.request.is_backward ||
      oracle.instance().spec().has_views())
    return;
  const std::optional<Cut> cut = cut_along(call_, 0);
  const int64_t rows = cut ? call_.output_types[0].shape[0] : 0;
  if (rows < 2) return;
  for (const int64_t row : {int64_t{0}, rows - 1}) {
    const Call alone = oracle.call(node, inputs_of_slab(call_, *cut, row, 1));
    const Operands got =
        outputs_in(channel.send(forward_step(oracle.instance(), node, &alone, {})));
    if (got.empty()) return;
    Operands in_batch = unpack_outputs(runs_.front());
    for (TensorPtr& output : in_batch)
      output = output ? share(part_of(*output, {0, row, 1})) : nullptr;
    compare(Property::batch_invariant, in_batch, got,
            fmt::format("when row {} of {} is run alone", row, rows));
  }
}

void PropertyCheck::check_threads(Channel& channel) {
  if (!asked_.contains(Property::thread_invariant)) return;
  const Operands got = outputs_in(channel.send_with_other_threads(step_));
  if (!got.empty())
    compare(Property::thread_invariant, unpack_outputs(runs_.front()), got,
            "with another number of threads");
}

void PropertyCheck::report(Judgement& judgement, Properties& properties) && {
  std::ranges::move(faults_, std::back_inserter(judgement.faults));
  merge_properties(found_, properties);
}

void PropertyCheck::compare(Property property, const Operands& usual, const Operands& other,
                            const std::string& when) {
  note(property, first_difference(usual, other, step_, "differ " + when));
}

void PropertyCheck::note(Property property, std::optional<Fault> fault) {
  const std::string name = name_of(property);
  const bool held_so_far = !found_.contains(name) || found_[name];
  found_[name] = held_so_far && !fault;
  if (!fault || !held_so_far || !asked_.at(property)) return;
  fault->kind = name;
  fault->diagnosis = {"the values are within the tolerance, but the profile promises " + name +
                      " results"};
  faults_.push_back(std::move(*fault));
}

}  // namespace opconform
