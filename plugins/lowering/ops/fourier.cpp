// DFT and STFT, by a mixed-radix FFT with one step for each factor of the length.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// sin(2π · numerator / denominator), folded into the first quadrant so that 0 and 1 are exact.
double sine_of_turns(int64_t numerator, int64_t denominator) {
  const int64_t halves = 2 * (numerator % denominator);
  const int64_t rest = halves % denominator;
  const auto folded = static_cast<double>(std::min(rest, denominator - rest));
  const double size = std::sin(std::numbers::pi * folded / static_cast<double>(denominator));
  return halves < denominator ? size : -size;
}

int64_t next_radix(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t factor = 2; factor * factor <= length; ++factor) {
    if (length % factor == 0) return factor;
  }
  return length;
}

/// Transforms each line of a dense [2, lines, length], with the real parts first. After a pass, a
/// line holds the transforms, `done` long, of its interleaved subsequences. So no bits are
/// reversed.
Tensor fft(Context& c, Tensor data, bool is_inverse) {
  const int64_t lines = data.dim(1);
  const int64_t length = data.dim(2);
  std::vector<double> cosines(length);
  std::vector<double> sines(length);
  for (int64_t k = 0; k < length; ++k) {
    cosines[k] = sine_of_turns(4 * k + length, 4 * length);
    sines[k] = sine_of_turns(is_inverse ? k : length - k, length);
  }
  const Tensor cosine_table = c.table(cosines);
  const Tensor sine_table = c.table(sines);
  for (int64_t done = 1; done < length;) {
    const int64_t radix = next_radix(length / done);
    const int64_t rest = length / done / radix;
    // The loop is [line, subsequence, part of the result, bin, part of the input].
    const Tensor from =
        data.reshaped({2, lines, radix, rest, 1, done}).permuted({0, 1, 3, 4, 5, 2});
    data = c.temporary(data.shape);
    const Tensor to = data.reshaped({2, lines, rest, radix, done, 1});
    const Expr turn = affine(0, {done * rest, rest, 0}) * coordinate(4, 5) % length;
    const Expr cosine = gather(cosine_table, turn);
    const Expr sine = gather(sine_table, turn);
    c.reduce({lines, rest, radix, done, radix},
             {{to.at(0, 0), from.at(0, 0) * cosine - from.at(0, 1) * sine},
              {to.at(0, 1), from.at(0, 0) * sine + from.at(0, 1) * cosine}});
    done *= radix;
  }
  return data;
}

/// A tensor [parts, a, b, samples] times `factor`, cut or padded with zeros, and transformed to
/// [2, a, b, length].
Tensor transformed(Context& c, const Tensor& samples, const Expr& factor, int64_t length,
                   bool is_inverse) {
  const Tensor padded = c.temporary({2, samples.dim(1), samples.dim(2), length});
  const int64_t kept = std::min(samples.dim(3), length);
  if (kept < length || samples.dim(0) == 1) c.map(padded, 0);
  c.map(padded.sliced(0, 0, samples.dim(0)).sliced(3, 0, kept),
        samples.sliced(3, 0, kept) * factor);
  const Dims lines{2, samples.dim(1) * samples.dim(2), length};
  return fft(c, padded.reshaped(lines), is_inverse).reshaped(padded.shape);
}

// ---- DFT

struct DftCall {
  explicit DftCall(const CallView& call)
      : axis(wrap_axis(call.input(2) ? host_integers(call.input(2))[0] : -2, call.input(0).rank())),
        is_inverse(flag(call, "inverse")),
        is_onesided(flag(call, "onesided")),
        length(call.input(0).dim(axis)) {
    if (is_inverse && is_onesided) length = 2 * length - 2;
    if (call.input(1)) length = host_integers(call.input(1))[0];
  }

  /// As [parts, before, after, samples].
  Tensor lines_of(const Tensor& tensor) const {
    const Dims lines = around(part(tensor.shape, 0, tensor.rank() - 1), axis);
    return tensor.reshaped(join({lines, {tensor.dim(-1)}})).permuted({3, 0, 2, 1});
  }

  int64_t axis;
  bool is_inverse;
  bool is_onesided;
  int64_t length;
};

OutputTypes dft_type(const CallView& call) {
  const DftCall dft(call);
  Dims shape = call.input(0).shape();
  shape[dft.axis] = dft.is_onesided && !dft.is_inverse ? dft.length / 2 + 1 : dft.length;
  shape.back() = dft.is_onesided && dft.is_inverse ? 1 : 2;
  return shaped(call, shape);
}

void dft(Context& c) {
  const DftCall call(c.call());
  const bool is_gradient = c.call().is_backward();
  Tensor from = call.lines_of(is_gradient ? c.output_gradient(0) : c.input(0));
  const Tensor to = call.lines_of(is_gradient ? c.input_gradient(0) : c.output(0));
  int64_t written = std::min(to.dim(3), call.length);
  Expr before = 1;
  Expr after = call.is_inverse ? 1.0 / static_cast<double>(call.length) : 1.0;
  if (call.is_inverse && call.is_onesided) {
    // The bins between the two ends count for their mirror images too.
    const Expr bin = coordinate(3, 4);
    const Expr doubling = where((bin == 0) | (2 * bin == call.length), 1, 2);
    const int64_t half = call.length / 2 + 1;
    if (is_gradient) {
      after = after * doubling;
      written = std::min(written, half);
    } else {
      before = doubling;
      from = from.sliced(3, 0, std::min(from.dim(3), half));
    }
  }
  const Tensor result = transformed(c, from, before, call.length, call.is_inverse != is_gradient);
  c.map(to.sliced(3, 0, written), result.sliced(0, 0, to.dim(0)).sliced(3, 0, written) * after);
  c.map(to.sliced(3, written, to.dim(3) - written), 0);
}

// ---- STFT

struct Framing {
  explicit Framing(const CallView& call)
      : step(host_integers(call.input(1))[0]),
        length(call.input(2) ? call.input(2).dim(0) : call.input(0).dim(1)) {
    if (call.input(3)) length = host_integers(call.input(3))[0];
    count = 1 + (call.input(0).dim(1) - length) / step;
  }

  /// As [parts, batch, frame, sample].
  Tensor frames_of(const Tensor& signal) const {
    return {signal.buffer,
            signal.dtype,
            {signal.dim(2), signal.dim(0), count, length},
            {signal.stride(2), signal.stride(0), signal.stride(1) * step, signal.stride(1)},
            signal.offset};
  }

  int64_t step;
  int64_t length;
  int64_t count = 0;
};

OutputTypes stft_type(const CallView& call) {
  const Framing framing(call);
  const int64_t bins = flag(call, "onesided") ? framing.length / 2 + 1 : framing.length;
  return shaped(call, {call.input(0).dim(0), framing.count, bins, 2});
}

Expr frame_window(const Context& c) { return c.input(2) ? Expr(c.input(2)) : Expr(1); }

void stft(Context& c) {
  const Framing framing(c.call());
  const Tensor spectra =
      transformed(c, framing.frames_of(c.input(0)), frame_window(c), framing.length, false);
  c.map(c.output(0).permuted({3, 0, 1, 2}), spectra.sliced(3, 0, c.output(0).dim(2)));
}

void stft_backward(Context& c) {
  const Framing framing(c.call());
  const Tensor frames = framing.frames_of(c.input(0));
  const Tensor pulls =
      transformed(c, c.output_gradient(0).permuted({3, 0, 1, 2}), 1, framing.length, true)
          .sliced(0, 0, frames.dim(0));
  const Tensor places = framing.frames_of(Tensor::whole(0, OC_FLOAT32, c.input(0).shape));
  c.scatter(c.input_gradient(0), 0, {frames.shape, position(places), {0, 1}},
            pulls * frame_window(c));
  c.sum(c.input_gradient(2), frames.shape, pulls * frames);
}

}  // namespace

void add_fourier_ops(Catalogue& ops) {
  ops["DFT"] = {dft_type, dft, dft};
  ops["STFT"] = {stft_type, stft, stft_backward};
}

}  // namespace opconform::lowering
