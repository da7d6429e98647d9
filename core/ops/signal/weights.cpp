// The tables of a spectrogram: windows, and the weights of the mel bands. None has a gradient.
#include <algorithm>
#include <numbers>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::signal {
namespace {

// ONNX computes these tables in float32 whatever their dtype.
const Arithmetic& table_arithmetic(const Call& call) {
  static constexpr Arithmetic single;
  return call.arithmetic.compute == fp64_format ? single : call.arithmetic;
}

// An integer is truncated, and rounding may take it to either side of a whole number.
void set_weight(Expected& y, int64_t i, const Bounded& weight) {
  if (y.values().is_floating()) return y.set(i, weight);
  const double low = std::trunc(weight.value - weight.error);
  const double high = std::trunc(weight.value + weight.error);
  const DType dtype = y.values().dtype();
  if (!(low >= static_cast<double>(lowest_integer(dtype)) &&
        high < std::min(static_cast<double>(highest_integer(dtype)), 0x1p62)))
    return y.waive(i, Waiver::undefined);
  y.set_integer(i, static_cast<int64_t>(weight.value));
  if (low != high) y.also_accept(i, low, high);
}

Violation check_table_dtype(const Call& call) {
  return unless(call.dtype("output_datatype") != DType::boolean, "it is bool");
}

Op table_op(Op op) {
  op.family = "Signal";
  op.conventions += " Integers are truncated.";
  op.outputs = {{"output"}};
  op.attributes.push_back(attribute("output_datatype", DType::float32));
  op.constraints.push_back({"output_datatype", "output_datatype is numeric", check_table_dtype});
  op.draw = [operands = op.draw](Draw& draw) {
    if (draw.chance(0.4))
      draw.attribute("output_datatype", draw.pick({DType::float16, DType::bfloat16}));
    draw.flags_and_choices();
    operands(draw);
  };
  return op;
}

// ---- Windows

using Coefficients = std::vector<double>;

// Σ coefficients[j] · cos(2π · j · n / period)
void set_cosine_window(const Call& call, const Coefficients& coefficients, Expected& y) {
  const Arithmetic& arithmetic = table_arithmetic(call);
  const auto period = static_cast<double>(y.size() - (call.flag("periodic") ? 0 : 1));
  if (period == 0 && y.size() == 1) return y.waive(0, Waiver::undefined);
  for (int64_t n = 0; n < y.size(); ++n) {
    Bounded weight = constant(arithmetic, coefficients[0]);
    for (size_t j = 1; j < coefficients.size(); ++j) {
      const Bounded turn = constant(arithmetic, 2 * std::numbers::pi * static_cast<double>(j));
      const Bounded angle = turn * static_cast<double>(n) / period;
      weight = weight + constant(arithmetic, coefficients[j]) *
                            elementary(std::cos, angle, {4, 1, Function::cos});
    }
    set_weight(y, n, weight);
  }
}

Op cosine_window(const std::string& name, const std::string& formula,
                 Coefficients (*coefficients)(const Call&)) {
  return table_op({
      .name = name,
      .summary = formula + " for each n below size, where t = 2πn / size, or 2πn / (size - 1) if "
                           "periodic is 0.",
      .conventions = "A window of one element that is not periodic is not judged.",
      .allowance =
          "The roundings of t, of its cosines and of the sum, in float32 at the most. They "
          "are absolute, also at the ends, where the sum cancels.",
      .inputs = {input("size", types::index).geometry()},
      .attributes = {flag_attribute("periodic", true)},
      .constraints = {one_element(0, "size"), entries_at_least(0, "size", 0)},
      .infer =
          [](const Call& call) {
            return std::vector{
                TensorType{call.dtype("output_datatype"), {call.input(0).integer(0)}}};
          },
      .forward = [=](const Call& call,
                     Expectation& y) { set_cosine_window(call, coefficients(call), y[0]); },
      .draw =
          [](Draw& draw) {
            draw.input_of({}, {draw.integer(3, draw.pick({20, 600}))});
          },
  });
}

Op hamming_window() {
  Op op = cosine_window("HammingWindow", "alpha - beta · cos(t)", [](const Call& call) {
    return Coefficients{call.real("alpha"), -call.real("beta")};
  });
  op.attributes.insert(op.attributes.end(), {attribute("alpha", 0.54F), attribute("beta", 0.46F)});
  op.draw = [window = op.draw](Draw& draw) {
    if (draw.chance(0.4)) draw.attribute("alpha", draw.real(0.5, 1));
    if (draw.chance(0.4)) draw.attribute("beta", draw.real(0.1, 0.5));
    window(draw);
  };
  return op;
}

// ---- MelWeightMatrix

// For each edge of a band, its bin, and then the other that rounding can lead to.
std::vector<Index> mel_edges(const Call& call) {
  constexpr double corner = 700;
  const int64_t count = call.input(0).integer(0) + 2;
  const double bins_per_hertz = (call.input(1)[0] + 1) / call.input(2)[0];
  // The mel scale is a multiple of these logarithms.
  const double low = std::log1p(call.input(3)[0] / corner);
  const double high = std::log1p(call.input(4)[0] / corner);
  std::vector<Index> edges;
  for (int64_t i = 0; i < count; ++i) {
    const double mel = low + (high - low) * static_cast<double>(i) / static_cast<double>(count);
    const double place = corner * std::expm1(mel) * bins_per_hertz;
    const double error =
        8 * fp32_format.unit_roundoff() * (1 + mel) * corner * std::exp(mel) * bins_per_hertz;
    Index& bins = edges.emplace_back(1, static_cast<int64_t>(place));
    for (const double end : {std::max(place - error, 0.0), place + error}) {
      if (static_cast<int64_t>(end) != bins[0]) bins.push_back(static_cast<int64_t>(end));
    }
  }
  return edges;
}

Bounded triangle_at(const Arithmetic& arithmetic, int64_t bin, int64_t left, int64_t centre,
                    int64_t right) {
  const int64_t foot = bin < centre ? left : right;
  if (bin == centre || bin <= left || bin >= right)
    return {bin == centre ? 1.0 : 0, 0, &arithmetic};
  return constant(arithmetic, static_cast<double>(bin - foot)) / static_cast<double>(centre - foot);
}

void mel_forward(const Call& call, Expectation& y) {
  const Arithmetic& arithmetic = table_arithmetic(call);
  const std::vector<Index> edges = mel_edges(call);
  const int64_t bands = y[0].shape()[1];
  std::vector<Bounded> weights;
  for (int64_t i = 0; i < y[0].size(); ++i) {
    weights.clear();
    for (const int64_t left : edges[i % bands]) {
      for (const int64_t centre : edges[i % bands + 1]) {
        for (const int64_t right : edges[i % bands + 2])
          weights.push_back(triangle_at(arithmetic, i / bands, left, centre, right));
      }
    }
    set_weight(y[0], i, weights[0]);
    for (const Bounded& other : weights) {
      if (other.value == weights[0].value) continue;
      const double centre = y[0].values().is_floating() ? other.value : std::trunc(other.value);
      y[0].also_accept(i, centre - other.error, centre + other.error);
    }
  }
}

Violation check_mel_scalars(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.input(i);
    if (x.size() != 1)
      return fmt::format("{} is {}", call.op->inputs[i].name, to_string(x.shape()));
  }
  return std::nullopt;
}

Violation check_mel_range(const Call& call) {
  const double low = call.input(3)[0];
  const double high = call.input(4)[0];
  return unless(low >= 0 && low < high && high <= call.input(2)[0] / 2,
                "they are {} and {}, at a sample_rate of {}", number_text(low), number_text(high),
                call.input(2).integer(0));
}

void draw_mel(Draw& draw) {
  const int64_t rate = draw.pick({8000, 16000, 44100});
  const int64_t bands = draw.extent(1);
  for (const int64_t value : {bands, draw.integer(8, 130), rate}) draw.input_of({}, {value});
  draw.input_of({}, {draw.pick({0, 20, 300})});
  draw.input_of({}, {rate * draw.integer(5, 9) / 20});
}

Op mel_weight_matrix() {
  const Input hertz = input("lower_edge_hertz", types::floating).assume(DType::float32).geometry();
  Input upper = hertz.like(3);
  upper.name = "upper_edge_hertz";
  return table_op({
      .name = "MelWeightMatrix",
      .summary =
          "A matrix [dft_length / 2 + 1, num_mel_bins] with a triangle of height 1 in each column. "
          "Its feet and its peak are neighbouring edges. Edge i lies i / (num_mel_bins + 2) of the "
          "way from the lower frequency to the upper on the scale log(1 + f / 700), in the bin "
          "⌊(dft_length + 1) · f / sample_rate⌋.",
      .conventions = "The edges are those of ONNX's evaluator, since its text gives none.",
      .allowance =
          "A quotient. An edge within float32's rounding of the next bin may lie in either.",
      .inputs = {input("num_mel_bins", types::index).geometry(),
                 input("dft_length", types::index).like(0).geometry(),
                 input("sample_rate", types::index).like(0).geometry(), hertz, upper},
      .constraints = {{"", "each input has one element", check_mel_scalars},
                      entries_at_least(0, "num_mel_bins", 1),
                      entries_at_least(1, "dft_length", 1),
                      {"upper_edge_hertz", "the edges ascend, from 0 to half of sample_rate",
                       check_mel_range}},
      .infer =
          [](const Call& call) {
            const Shape shape{call.input(1).integer(0) / 2 + 1, call.input(0).integer(0)};
            return std::vector{TensorType{call.dtype("output_datatype"), shape}};
          },
      .forward = mel_forward,
      .draw = draw_mel,
  });
}

}  // namespace

void add_weight_table_ops(std::vector<Op>& ops) {
  const auto hann = [](const Call&) { return Coefficients{0.5, -0.5}; };
  const auto blackman = [](const Call&) { return Coefficients{0.42, -0.5, 0.08}; };
  ops.insert(ops.end(),
             {cosine_window("HannWindow", "0.5 - 0.5 · cos(t)", hann), hamming_window(),
              cosine_window("BlackmanWindow", "0.42 - 0.5 · cos(t) + 0.08 · cos(2t)", blackman),
              mel_weight_matrix()});
}

}  // namespace opconform::signal
