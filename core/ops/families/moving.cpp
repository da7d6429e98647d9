#include "core/ops/families/moving.hpp"

#include <numeric>

#include "core/ops/sum.hpp"

namespace opconform {
namespace {

bool has_repeats(const Sources& sources, int64_t source_count) {
  std::vector<bool> seen(source_count);
  for (const int64_t source : sources) {
    if (source == no_source) continue;
    if (seen[source]) return true;
    seen[source] = true;
  }
  return false;
}

}  // namespace

Sources sources_by_index(const Call& call, const std::function<int64_t(const Index&)>& source) {
  const Shape& shape = call.output_types[0].shape;
  Sources sources(element_count(shape));
  for_each_index(shape, [&](const Index& at, int64_t i) { sources[i] = source(at); });
  return sources;
}

Sources same_order(const Call& call) {
  Sources sources(call.input(0).size());
  std::iota(sources.begin(), sources.end(), 0);
  return sources;
}

void scatter_gradient(const Call& call, const Sources& sources, const Tensor& dy, Expected& dx) {
  const auto each_move = [&](const auto& visit) {
    for (int64_t i = 0; i < std::ssize(sources); ++i) {
      if (sources[i] != no_source) visit(sources[i], dy[i]);
    }
  };
  if (has_repeats(sources, dx.size())) {
    dx.set_all(sums(call.arithmetic, dx.size(), each_move));
  } else {
    // Not a copy: a backend that adds into zeros loses the sign of a zero, and is right.
    each_move([&](int64_t j, double gradient) { dx.set_exact(j, gradient); });
  }
}

Op moving_op(Op op, Sources (*sources)(const Call&)) {
  op.family = "Movement";
  op.allowance =
      "None: values are copied. Where an element is used more than once, its gradient is a sum.";
  op.forward = [sources](const Call& call, Expectation& y) {
    const Sources from = sources(call);
    for (int64_t i = 0; i < y[0].size(); ++i) {
      if (from[i] != no_source) y[0].copy(i, call.input(0), from[i]);
    }
  };
  op.backward = [sources](const Call& call, const Operands& dy, Expectation& dx) {
    scatter_gradient(call, sources(call), *dy[0], dx[0]);
  };
  return op;
}

}  // namespace opconform
