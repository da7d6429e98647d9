// The vector loops under product_sums.hpp. Each sum takes its terms in their order, so the width of
// a processor's vectors changes no result.
#pragma once

#include <cstdint>

namespace opconform {

/// A panel is this many columns of the right factor, row after row.
inline constexpr int64_t panel_width = 32;

struct PanelProduct {
  /// `rows` rows of `depth` neighbours, `stride` apart.
  const double* left;
  int64_t rows;
  int64_t stride;
  const double* panel;
  int64_t depth;
};

/// Adds the terms to `totals` and their sizes to `magnitudes`, both [rows, panel_width].
void add_panel_product(const PanelProduct& product, double* totals, double* magnitudes);

/// For the first row alone: adds to each of `sums` the sizes of the terms below its limit.
/// `least_sizes` has the smallest size other than 0 in each row of the panel.
void add_small_terms(const PanelProduct& product, const double* least_sizes, const double* limits,
                     double* sums);

}  // namespace opconform
