// The activations of LSTM, GRU and RNN, from the call's attributes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plugins/lowering/expr.hpp"

namespace opconform::lowering {

struct GateFunction {
  std::function<Expr(const Expr&)> value;
  std::function<Expr(const Expr&)> slope;
};

/// Those that the call names, for all directions, or else those in `usual`, which has commas too.
std::vector<GateFunction> gate_functions(const sdk::CallView& call, const std::string& usual);

}  // namespace opconform::lowering
