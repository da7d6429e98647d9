// The functions that the attribute `activations` of LSTM, GRU and RNN can name.
#pragma once

#include <string_view>
#include <vector>

#include "core/ops/op.hpp"
#include "core/ops/recurrent/noisy.hpp"

namespace opconform::recurrent {

struct ActivationRow;

struct Activation {
  /// Of x, after it is clipped.
  Noisy value(const Noisy& x) const;
  Noisy slope(const Noisy& x) const;

  const ActivationRow* row = nullptr;
  Bounded alpha;
  Bounded beta;
  double clip = infinity;
};

/// Those of all directions, in order, or `usual` for each. `check_activations` must hold.
std::vector<Activation> activations_of(const Call& call, std::string_view usual,
                                       int64_t directions);
/// Unless each name is known, and has the alpha and the beta that it needs.
Violation check_activations(const Call& call);
/// How many the attribute names.
int64_t activation_count(const Call& call);
/// Sets the attribute, and at times the alphas and betas.
void draw_activations(Draw& draw, int64_t count);

}  // namespace opconform::recurrent
