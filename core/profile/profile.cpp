#include "core/profile/profile.hpp"

#include <algorithm>

#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform {
namespace {

template <typename T>
bool admits(const std::vector<T>& listed, const T& one) {
  return listed.empty() || std::ranges::find(listed, one) != listed.end();
}

bool concerns(const ProfileRule& rule, const Call& call, Direction direction) {
  return rule.direction.value_or(direction) == direction && admits(rule.ops, call.op->name);
}

// A call may have tensors of several dtypes, and each has the limits of its own.
void apply_limits(const ProfileRule& rule, LimitsByDType& all) {
  for (const DType dtype : all_dtypes) {
    if (!is_wide_float(dtype) || !admits(rule.dtypes, dtype)) continue;
    RangeLimits& limits = all[dtype];
    limits.flushes_subnormals = rule.flushes_subnormals.value_or(limits.flushes_subnormals);
    limits.is_finite_only = rule.is_finite_only.value_or(limits.is_finite_only);
    limits.saturates = rule.saturates.value_or(limits.saturates) || limits.is_finite_only;
  }
}

void apply_formats(const ProfileRule& rule, Arithmetic& arithmetic) {
  if (rule.compute) {
    arithmetic.compute = *rule.compute;
    arithmetic.accumulator.reset();
  }
  if (rule.operands) arithmetic.operands = rule.operands;
  if (rule.accumulator) arithmetic.accumulator = rule.accumulator;
  arithmetic.int8_activations = rule.int8_activations.value_or(arithmetic.int8_activations);
  arithmetic.int8_weights = rule.int8_weights.value_or(arithmetic.int8_weights);
  arithmetic.convolution = rule.convolution.value_or(arithmetic.convolution);
}

void apply_functions(const ProfileRule& rule, Arithmetic& arithmetic) {
  for (const auto& [function, budget] : rule.functions) arithmetic.budgets[function] = budget;
  for (const auto& [leniency, is_granted] : rule.leniencies) {
    if (is_granted) {
      arithmetic.leniencies.add(leniency);
    } else {
      arithmetic.leniencies.remove(leniency);
    }
  }
}

// Storing costs nothing in a type that is as wide as the compute type.
void apply_stored(std::map<Stored, bool> stored, Arithmetic& arithmetic) {
  arithmetic.bias_after_store = stored[Stored::product_before_bias];
  if (arithmetic.storage.digits >= arithmetic.compute.digits) return;
  arithmetic.stores_statistics = stored[Stored::statistics];
  arithmetic.stores_positions = stored[Stored::positions];
  if (stored[Stored::partial_sums]) arithmetic.accumulator = Accumulator{arithmetic.storage};
  if (!stored[Stored::intermediates]) return;
  arithmetic.evaluation = arithmetic.compute;
  arithmetic.compute = arithmetic.storage;
}

// So that equal arithmetics compare equal, and share the reference's answers.
void drop_what_changes_nothing(Arithmetic& arithmetic) {
  if (arithmetic.accumulator == Accumulator{arithmetic.wide()}) arithmetic.accumulator.reset();
  if (!arithmetic.operands) return;
  const FloatFormat& format = arithmetic.operands->format;
  if (format.digits >= arithmetic.storage.digits &&
      format.max_exponent >= arithmetic.storage.max_exponent)
    arithmetic.operands.reset();
}

Arithmetic arithmetic_in(DType dtype, const Profile& profile, const Call& call,
                         Direction direction) {
  Arithmetic arithmetic{.storage = format_of(dtype),
                        .compute = dtype == DType::float64 ? fp64_format : fp32_format,
                        .sums = call.arithmetic.sums,
                        .leniencies = LeniencySet::usual()};
  std::map<Stored, bool> stored;
  for (const ProfileRule& rule : profile.rules) {
    if (!concerns(rule, call, direction)) continue;
    apply_limits(rule, arithmetic.limits);
    if (!admits(rule.dtypes, dtype)) continue;
    apply_formats(rule, arithmetic);
    apply_functions(rule, arithmetic);
    for (const auto& [what, is_stored] : rule.stored) stored[what] = is_stored;
  }
  arithmetic.flushes_subnormals = arithmetic.limits[dtype].flushes_subnormals;
  apply_stored(std::move(stored), arithmetic);
  drop_what_changes_nothing(arithmetic);
  return arithmetic;
}

}  // namespace

Arithmetic arithmetic_for(const Profile& profile, const Call& call, Direction direction) {
  const Arithmetic usual = arithmetic_in(storage_dtype(call), profile, call, direction);
  // With operands of several types, intermediate results may be stored in the narrowest.
  for (const TensorPtr& input : call.inputs) {
    if (!input || !is_wide_float(input->dtype()) ||
        format_of(input->dtype()).digits >= usual.compute.digits ||
        input->dtype() == storage_dtype(call))
      continue;
    const Arithmetic narrow = arithmetic_in(input->dtype(), profile, call, direction);
    const bool accumulates = narrow.accumulator && narrow.accumulator->format == narrow.storage;
    if (narrow.compute == narrow.storage || accumulates) return narrow;
  }
  return usual;
}

bool is_coarse(const Arithmetic& arithmetic, const Op& op) {
  const bool has_own_products = arithmetic.convolution != ConvolutionMethod::direct ||
                                arithmetic.int8_activations || arithmetic.int8_weights ||
                                arithmetic.bias_after_store;
  const std::optional<Function> function = find_function(op.name);
  return arithmetic.compute.digits < fp32_format.digits || arithmetic.accumulator ||
         arithmetic.operands || (op.is_product() && has_own_products) ||
         (function && arithmetic.budgets[*function] != Budget{});
}

std::map<Property, bool> properties_for(const Profile& profile, const Call& call,
                                        Direction direction) {
  std::map<Property, bool> properties;
  for (const ProfileRule& rule : profile.rules) {
    if (rule.properties.empty() || !concerns(rule, call, direction) ||
        !admits(rule.dtypes, storage_dtype(call)))
      continue;
    for (const auto& [property, is_promised] : rule.properties) properties[property] = is_promised;
  }
  return properties;
}

std::set<Convention> open_conventions(const Profile& profile, const Call& call,
                                      Direction direction) {
  std::set<Convention> open;
  for (const ProfileRule& rule : profile.rules) {
    if (rule.conventions.empty() || !concerns(rule, call, direction) ||
        !admits(rule.dtypes, storage_dtype(call)))
      continue;
    for (const auto& [convention, binds] : rule.conventions) {
      if (binds) {
        open.erase(convention);
      } else {
        open.insert(convention);
      }
    }
  }
  return open;
}

std::vector<std::string> product_ops() {
  std::vector<std::string> names;
  for (const Op& op : all_ops()) {
    if (op.is_product()) names.push_back(op.name);
  }
  return names;
}

}  // namespace opconform
