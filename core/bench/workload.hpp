// How much work a call is, by the usual conventions and whatever a backend really does.
#pragma once

#include "core/wire/messages.hpp"

namespace opconform {

struct Workload {
  /// Two for each term of a matrix product or a convolution, padding included. Else zero.
  double flops = 0;
  /// Of every input and output, once.
  double bytes = 0;
};

Workload workload_of(const wire::Request& request);

}  // namespace opconform
