// The tables of rules, and the checks that ops of several families share.
#pragma once

#include <span>
#include <string_view>

#include "plugins/lowering/checks/checker.hpp"

namespace opconform::lowering::checks {

struct Rule {
  std::string_view ops;     ///< Their names, with spaces between them.
  std::string_view inputs;  ///< For Checker::inputs_are, which runs first.
  void (*check)(Call) = nullptr;
};

using Rules = std::span<const Rule>;

Rules elementwise_rules();
Rules reduction_rules();
Rules product_rules();
Rules window_rules();
Rules sampling_rules();
Rules generator_rules();
Rules movement_rules();
Rules indexing_rules();
Rules quantised_rules();
Rules packed_rules();
Rules recurrent_rules();
Rules attention_rules();

/// The factors of a MatMul.
void matrix_product(Call c, size_t a, size_t b);
/// Input 0 under the filters `w`. Returns the spatial shape of the output.
Dims convolution(Call c, size_t w);
/// The attributes of a pool over an image of this spatial shape.
void pool_window(Call c, const Dims& image);
/// Every `step`-th input from `first` on, as the parts of a Concat.
void concatenation(Call c, size_t first, size_t step);

}  // namespace opconform::lowering::checks
