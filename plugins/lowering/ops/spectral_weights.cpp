// Windows, and the weights of the mel bands.
#include <cmath>
#include <numbers>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// `formula` gets the sine of half the phase, whose square does not cancel at the ends.
Op tapering(Expr (*formula)(const Expr& sine, const CallView&)) {
  return {[](const CallView& call) {
            const Dims shape = host_integers(call.input(0));
            return OutputTypes{{call.dtype("output_datatype"), shape, {}}};
          },
          [formula](Context& c) {
            const int64_t period = c.output(0).count() - (flag(c.call(), "periodic") ? 0 : 1);
            const Expr n = coordinate(0, 1);
            const Expr angle =
                min(n, period - n) * (std::numbers::pi / static_cast<double>(period));
            c.map(c.output(0), formula(apply(Opcode::sin, angle), c.call()));
          }};
}

OutputTypes mel_type(const CallView& call) {
  const Dims shape{host_integers(call.input(1))[0] / 2 + 1, host_integers(call.input(0))[0]};
  return {{call.dtype("output_datatype"), shape, {}}};
}

void mel_weights(Context& c) {
  const auto scalar = [&](size_t i) { return host_reals(c.call().input(i))[0]; };
  const int64_t bands = c.output(0).dim(1);
  // Even steps in mel are even ratios of 700 + f.
  const double low = 700 + scalar(3);
  const double ratio = (700 + scalar(4)) / low;
  Dims bins;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double hertz = low * std::pow(ratio, static_cast<double>(i) / (scalar(0) + 2)) - 700;
    bins.push_back(static_cast<int64_t>((scalar(1) + 1) * hertz / scalar(2)));
  }
  const Tensor edges = c.table(bins);
  const Expr peak = edges.sliced(0, 1, bands);
  const Expr bin = coordinate(0, 2);
  const Expr foot = where(bin < peak, edges.sliced(0, 0, bands), edges.sliced(0, 2, bands));
  const Expr width = abs(foot - peak);
  const Expr height = width - abs(bin - peak);
  c.map(c.output(0), where(bin == peak, 1, where(height > 0, to_real(height) / width, 0)));
}

}  // namespace

void add_spectral_weight_ops(Catalogue& ops) {
  using Sine = const Expr&;
  ops["HannWindow"] = tapering([](Sine s, const CallView&) { return square(s); });
  ops["HammingWindow"] = tapering([](Sine s, const CallView& call) {
    const double beta = call.real("beta");
    return (call.real("alpha") - beta) + 2 * beta * square(s);
  });
  ops["BlackmanWindow"] =
      tapering([](Sine s, const CallView&) { return square(s) * (0.36 + 0.64 * square(s)); });
  ops["MelWeightMatrix"] = {mel_type, mel_weights};
}

}  // namespace opconform::lowering
