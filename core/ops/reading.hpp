// A call's operands as a backend takes them in: narrowed, flushed, or without NaN and infinities.
// The reference computes on those, so that a known rounding costs no allowance.
#pragma once

#include <optional>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// How many operands its products are made of.
int64_t factor_count(const Call& call);

/// The call with its operands as `call.arithmetic.reading` says, or nothing if that is the call
/// itself. `incoming` is null for the forward call, and is changed likewise.
std::optional<Call> as_read(const Call& call, Operands* incoming);

/// The other readings that the call's arithmetic allows, and that give other operands.
std::vector<Reading> other_readings(const Call& call, const Operands* incoming);

/// A matrix unit aligns a product by its factors' exponents, and a subnormal factor has that of the
/// smallest normal number. A factor that the op computes may also underflow as it is narrowed.
void allow_for_subnormal_factors(const Call& call, const Operands* incoming, Expectation& results);

/// A backend without NaN or infinity has no value for the root of -1 or the logarithm of 0.
void waive_invalid_operations(const Call& call, const Operands* incoming, Expectation& results);

}  // namespace opconform
