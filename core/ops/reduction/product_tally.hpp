// The value of a product, and how far any order of its factors may be from it.
#pragma once

#include "core/numerics/bounded.hpp"

namespace opconform::reduction {

class ProductTally {
 public:
  void add(double factor);

  /// How far up and down the partial products of some order can reach. Factors that are 0 or not
  /// finite do not count.
  double highest(SumBound order) const { return std::exp2(reach(up_, down_, order)); }
  double lowest(SumBound order) const { return std::exp2(-reach(down_, up_, order)); }

  /// The relative error of multiplying them all.
  double relative_error(const Arithmetic& arithmetic) const;
  /// With `stores_parts`, partial products are held in the compute type between steps.
  Bounded result(const Arithmetic& arithmetic, bool stores_parts = false) const;

 private:
  double reach(double along, double against, SumBound order) const;

  double value_ = 1;
  double count_ = 0;
  bool holds_nan_ = false;
  // In powers of two.
  double up_ = 0;
  double down_ = 0;
  double squares_ = 0;
};

}  // namespace opconform::reduction
