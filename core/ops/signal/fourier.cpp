// DFT and STFT. Both are linear, and the gradient of a transform is the one of the other sign.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/signal/transform.hpp"

namespace opconform::signal {
namespace {

constexpr const char* transform_conventions =
    "A NaN must reach each part of its line that depends on it. The rest of a line that is not "
    "finite is not judged.";

constexpr const char* transform_allowance =
    "That of the direct sum, and that of an FFT of N points, which is relative to the whole line: "
    "6u·√(2 + log₂ N) times the sum of the signal's norm and its largest bin. Twiddle factors must "
    "be right to a few u.";

// Sample i of a tensor whose last axis holds the real part, and the imaginary one if any.
std::complex<double> sample_at(const Tensor& x, int64_t i) {
  return x.dim(-1) == 1 ? std::complex(x[i]) : std::complex(x[2 * i], x[2 * i + 1]);
}

Constraint has_complex_axis(const std::string& name) {
  return {name, "the last axis of " + name + " has 1 or 2 parts", [](const Call& call) {
            const int64_t parts = call.input(0).dim(-1);
            return unless(parts == 1 || parts == 2, "it has {}", parts);
          }};
}

// Powers of two, products of small primes, and primes: libraries have a path for each.
int64_t draw_transform_length(Draw& draw) {
  return draw.chance(0.4) ? draw.pick({2, 4, 8, 16, 32, 64}) : draw.integer(1, 30);
}

// ---- DFT

int64_t dft_axis(const Call& call) {
  return from_end(call.has_input(2) ? call.input(2).integer(0) : -2, call.input(0).rank());
}

bool gives_real_signal(const Call& call) { return call.flag("onesided") && call.flag("inverse"); }

int64_t dft_length(const Call& call) {
  if (call.has_input(1)) return call.input(1).integer(0);
  const int64_t given = call.input(0).dim(dft_axis(call));
  return gives_real_signal(call) ? 2 * (given - 1) : given;
}

std::vector<TensorType> infer_dft(const Call& call) {
  Shape shape = call.input(0).shape();
  const bool halves = call.flag("onesided") && !call.flag("inverse");
  shape[dft_axis(call)] = halves ? dft_length(call) / 2 + 1 : dft_length(call);
  shape.back() = gives_real_signal(call) ? 1 : 2;
  return moved_to(call, shape);
}

// Transforms each line of `from` into `to`: the input into the output, or dy into dx.
void transform_lines(const Call& call, bool is_gradient, const Tensor& from, Expected& to) {
  if (to.size() == 0) return;
  const int64_t length = dft_length(call);
  const bool inverse = call.flag("inverse");
  const FourierTransform transform(call.arithmetic, length, inverse != is_gradient ? 1 : -1);
  // Half of a spectrum stands for its mirror image too.
  const bool reads_half = gives_real_signal(call) && !is_gradient;
  const bool writes_half = gives_real_signal(call) && is_gradient;
  const auto copies = [&](int64_t k) { return k == 0 || 2 * k == length ? 1.0 : 2.0; };
  const AxisSplit in(slice(from.shape(), 0, from.rank() - 1), dft_axis(call));
  const AxisSplit out(slice(to.shape(), 0, from.rank() - 1), dft_axis(call));
  const int64_t parts = to.shape().back();
  Samples x(std::min(in.length, reads_half ? length / 2 + 1 : length));
  const int64_t bins = std::min(out.length, writes_half ? length / 2 + 1 : length);
  for (int64_t line = 0; line < in.outer * in.inner; ++line) {
    for (int64_t n = 0; n < std::ssize(x); ++n)
      x[n] = sample_at(from, in.flat(line / in.inner, n, line % in.inner)) *
             (reads_half ? copies(n) : 1.0);
    const Spectrum y = transform(x, bins);
    for (int64_t k = 0; k < bins; ++k) {
      const double divisor = static_cast<double>(length) / (writes_half ? copies(k) : 1);
      for (int64_t part = 0; part < parts; ++part) {
        to.set(out.flat(line / in.inner, k, line % in.inner) * parts + part,
               inverse ? y[k].at(part) / divisor : y[k].at(part));
      }
    }
  }
}

Violation check_signal_axis(const Call& call) {
  const int64_t axis = call.has_input(2) ? call.input(2).integer(0) : -2;
  const int64_t rank = call.input(0).rank();
  return unless(is_axis(axis, rank) && from_end(axis, rank) != rank - 1,
                "it is {}, and the rank is {}", axis, rank);
}

Violation check_dft_length(const Call& call) {
  const int64_t length = dft_length(call);
  return unless(length >= 1 && length <= max_elements, "it is {}", length);
}

Violation check_one_side(const Call& call) {
  const int64_t parts = call.input(0).dim(-1);
  return unless(!call.flag("onesided") || parts == (call.flag("inverse") ? 2 : 1),
                "the last axis has {} parts", parts);
}

void draw_dft(Draw& draw) {
  const bool inverse = draw.chance(0.4);
  const bool onesided = draw.chance(0.4);
  draw.attribute("inverse", int64_t{inverse ? 1 : 0});
  draw.attribute("onesided", int64_t{onesided ? 1 : 0});
  Shape shape = draw.integers(draw.integer(2, 4), 1, 3);
  const int64_t rank = std::ssize(shape) + 1;
  const int64_t axis = draw.chance(0.4) ? rank - 2 : draw.integer(1, rank - 2);
  shape[axis] = draw_transform_length(draw) + (inverse && onesided ? 1 : 0);
  shape.push_back(onesided ? (inverse ? 2 : 1) : draw.integer(1, 2));
  draw.input(shape);
  draw.chance(0.4) ? draw.input_of({}, {draw_transform_length(draw)}) : draw.input_tensor(nullptr);
  if (axis != rank - 2 || draw.chance(0.3)) draw.input_of({}, {draw.either_sign(axis, rank)});
}

Op dft() {
  return {
      .name = "DFT",
      .family = "Signal",
      .summary =
          "The discrete Fourier transform along axis, which is -2 if left out. The last axis holds "
          "the real part, and the imaginary one if any. The signal is cut or padded with zeros to "
          "dft_length. The inverse is divided by that length. onesided keeps the bins up to half "
          "of it, or with inverse makes a real signal from such bins, by default of even length.",
      .conventions = transform_conventions,
      .allowance = transform_allowance,
      .inputs = {input("input", types::floating).differentiable(),
                 input("dft_length", types::index).optional().geometry(),
                 input("axis", types::sizes).optional().geometry()},
      .outputs = {{"output"}},
      .attributes = {flag_attribute("inverse", false), flag_attribute("onesided", false)},
      .constraints = {rank_at_least(0, "input", 2),
                      has_complex_axis("input"),
                      one_element(1, "dft_length"),
                      one_element(2, "axis"),
                      {"axis", "axis is an axis other than the last", check_signal_axis},
                      {"dft_length", fmt::format("the length is from 1 to {}", max_elements),
                       check_dft_length},
                      {"onesided", "onesided takes a real signal, or a complex spectrum",
                       check_one_side}},
      .infer = infer_dft,
      .forward = [](const Call& call,
                    Expectation& y) { transform_lines(call, false, call.input(0), y[0]); },
      .backward = [](const Call& call, const Operands& dy,
                     Expectation& dx) { transform_lines(call, true, *dy[0], dx[0]); },
      .draw = draw_dft,
  };
}

// ---- STFT

int64_t frame_length(const Call& call) {
  if (call.has_input(3)) return call.input(3).integer(0);
  return call.has_input(2) ? call.input(2).size() : call.input(0).dim(1);
}

// Frames are numbered over all the signals.
struct Frames {
  explicit Frames(const Call& call)
      : samples(call.input(0).dim(1)),
        step(call.input(1).integer(0)),
        length(frame_length(call)),
        per_signal((samples - length) / step + 1),
        count(call.input(0).dim(0) * per_signal),
        bins(call.flag("onesided") ? length / 2 + 1 : length) {}

  int64_t start(int64_t frame) const {
    return frame / per_signal * samples + frame % per_signal * step;
  }

  int64_t samples;
  int64_t step;
  int64_t length;
  int64_t per_signal;
  int64_t count;
  int64_t bins;
};

double window_at(const Call& call, int64_t n) { return call.has_input(2) ? call.input(2)[n] : 1; }

void stft_forward(const Call& call, Expectation& y) {
  const Frames frames(call);
  const FourierTransform transform(call.arithmetic, frames.length, -1);
  const bool is_real = call.input(0).dim(2) == 1;
  Samples x(frames.length);
  for (int64_t frame = 0; frame < frames.count; ++frame) {
    for (int64_t n = 0; n < frames.length; ++n) {
      x[n] = sample_at(call.input(0), frames.start(frame) + n) * window_at(call, n);
      if (is_real) x[n].imag(0);  // Also under a window that is not finite.
    }
    const Spectrum spectrum = transform(x, frames.bins);
    for (int64_t i = 0; i < 2 * frames.bins; ++i)
      y[0].set(frame * 2 * frames.bins + i, spectrum[i / 2].at(i % 2));
  }
}

void stft_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Frames frames(call);
  const FourierTransform transform(call.arithmetic, frames.length, 1);
  const Tensor& signal = call.input(0);
  const int64_t parts = signal.dim(2);
  std::vector<Spectrum> pulls;
  Samples incoming(frames.bins);
  for (int64_t frame = 0; frame < frames.count; ++frame) {
    for (int64_t k = 0; k < frames.bins; ++k)
      incoming[k] = sample_at(*dy[0], frame * frames.bins + k);
    pulls.push_back(transform(incoming, frames.length));
  }
  // Calls visit(the element of the signal, its place in the frame, the gradient of their product).
  const auto for_each_sample = [&](const auto& visit) {
    for (int64_t frame = 0; frame < frames.count; ++frame) {
      for (int64_t j = 0; j < frames.length * parts; ++j)
        visit(frames.start(frame) * parts + j, j / parts, pulls[frame][j / parts].at(j % parts));
    }
  };
  const auto set_sums = [&](Expected& gradient, const auto& terms) {
    std::vector<Bounded> totals = sums(call.arithmetic, gradient.size(), terms);
    for (Bounded& total : totals) total.noise = 0;
    gradient.set_all(totals);
  };
  set_sums(dx[0], [&](const auto& add) {
    for_each_sample([&](int64_t i, int64_t n, const Bounded& pull) {
      add(i, pull * call.read(window_at(call, n)));
    });
  });
  if (!dx.has(2)) return;
  set_sums(dx[2], [&](const auto& add) {
    for_each_sample(
        [&](int64_t i, int64_t n, const Bounded& pull) { add(n, pull * call.read(signal[i])); });
  });
}

Violation check_frame(const Call& call) {
  const int64_t length = frame_length(call);
  return unless(length >= 1 && length <= call.input(0).dim(1), "they have {} and {} samples",
                length, call.input(0).dim(1));
}

Violation check_window_length(const Call& call) {
  if (!call.has_input(2)) return std::nullopt;
  return unless(call.input(2).shape() == Shape{frame_length(call)}, "it is {}, for frames of {}",
                to_string(call.input(2).shape()), frame_length(call));
}

Violation check_real_signal(const Call& call) {
  return unless(!call.flag("onesided") || call.input(0).dim(2) == 1, "the signal is complex");
}

void draw_stft(Draw& draw) {
  const bool is_complex = draw.chance(0.25);
  if (is_complex || draw.chance(0.3)) draw.attribute("onesided", 0);
  const int64_t length = draw_transform_length(draw);
  const int64_t step = draw.integer(1, length + 1);
  const int64_t samples = length + draw.integer(0, 4 * step);
  draw.input({draw.integer(1, 2), samples, is_complex ? 2 : 1});
  draw.input_of({}, {step});
  const bool has_window = draw.chance(0.7);
  has_window ? draw.input({length}, {0, 1}) : draw.input_tensor(nullptr);
  if (!has_window || draw.chance(0.5)) draw.input_of({}, {length});
}

Op stft() {
  return {
      .name = "STFT",
      .family = "Signal",
      .summary =
          "The DFT of each frame of signal [batch, samples, 1 or 2] times window, as [batch, "
          "frames, bins, 2]. Frames start every frame_step samples, and are as long as "
          "frame_length, the window or the signal. onesided keeps the bins up to half of that.",
      .conventions =
          std::string("Nothing is padded: samples after the last whole frame are dropped. ") +
          transform_conventions,
      .allowance = "As for DFT, on each windowed frame. The gradients are sums over the frames.",
      .inputs = {input("signal", types::floating).differentiable(),
                 input("frame_step", types::index).geometry(),
                 input("window", types::floating).like(0).optional().differentiable(),
                 input("frame_length", types::index).like(1).optional().geometry()},
      .outputs = {{"output"}},
      .attributes = {flag_attribute("onesided", true)},
      .constraints = {rank_is(0, "signal", 3),
                      has_complex_axis("signal"),
                      one_element(1, "frame_step"),
                      entries_at_least(1, "frame_step", 1),
                      one_element(3, "frame_length"),
                      {"frame_length", "a frame is not empty, and fits in the signal", check_frame},
                      {"window", "window is a vector of a frame's length", check_window_length},
                      {"onesided", "onesided takes a real signal", check_real_signal}},
      .infer =
          [](const Call& call) {
            const Frames frames(call);
            return moved_to(call, {call.input(0).dim(0), frames.per_signal, frames.bins, 2});
          },
      .forward = stft_forward,
      .backward = stft_backward,
      .draw = draw_stft,
  };
}

}  // namespace

void add_fourier_ops(std::vector<Op>& ops) { ops.insert(ops.end(), {dft(), stft()}); }

}  // namespace opconform::signal
