#include "core/profile/net_effect.hpp"

#include "core/ops/registry.hpp"

namespace opconform {
namespace {

bool holds_all_of(const FloatFormat& format, const FloatFormat& other) {
  return format.digits >= other.digits && format.max_exponent >= other.max_exponent;
}

// Any difference counts, except the few that are known to be tighter. So a new property of
// Arithmetic is lenient until it is listed here.
bool is_looser(Arithmetic own, const Arithmetic& usual) {
  own.leniencies = usual.leniencies;
  if (holds_all_of(own.compute, usual.compute)) own.compute = usual.compute;
  if (own.accumulator && !own.accumulator->truncates() &&
      holds_all_of(own.accumulator->format, usual.compute))
    own.accumulator.reset();
  return own != usual;
}

void add_effect(const Profile& profile, const Call& call, Direction direction, NetEffect& effect) {
  const Arithmetic own = arithmetic_for(profile, call, direction);
  const Arithmetic usual = arithmetic_for({}, call, direction);
  for (const Leniency leniency : call.op->leniencies) {
    if (!own.leniencies.has(leniency)) continue;
    effect.leniencies.add(leniency);
    effect.is_lenient |= !usual.leniencies.has(leniency);
  }
  effect.open_conventions.merge(open_conventions(profile, call, direction));
  effect.is_lenient |= is_looser(own, usual) || !effect.open_conventions.empty();
}

}  // namespace

NetEffect net_effect_of(const Profile& profile) {
  NetEffect effect;
  for (const DType dtype : all_dtypes) {
    if (!is_wide_float(dtype)) continue;
    for (const Op& op : all_ops()) {
      const Call call{.op = &op, .output_types = {TensorType{.dtype = dtype}}};
      add_effect(profile, call, Direction::forward, effect);
      if (op.backward) add_effect(profile, call, Direction::backward, effect);
    }
  }
  return effect;
}

}  // namespace opconform
