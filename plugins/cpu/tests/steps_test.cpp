// The vector steps on drawn shapes, against plain loops. It covers what a run of the suite cannot
// see: a read outside an operand, which faults here, and bits that depend on the thread count.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <random>
#include <stdexcept>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "plugins/cpu/axis.hpp"
#include "plugins/cpu/task.hpp"
#include "plugins/cpu/tests/each_isa.hpp"

namespace opconform::cpu {
namespace {

using lowering::BufferId;
using lowering::View;

/// Floats that start or end at a page which cannot be touched.
class FencedFloats {
 public:
  FencedFloats(int64_t count, bool at_end) : count_(count) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t room = round_up(count * int64_t{sizeof(float)}, page);
    size_ = room + 2 * page;
    pages_ =
        static_cast<char*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (pages_ == MAP_FAILED || mprotect(pages_ + page, room, PROT_READ | PROT_WRITE) != 0) {
      throw std::runtime_error("no pages for an operand");
    }
    data_ = reinterpret_cast<float*>(pages_ + page + (at_end ? room : 0)) - (at_end ? count : 0);
  }
  FencedFloats(const FencedFloats&) = delete;
  FencedFloats& operator=(const FencedFloats&) = delete;
  ~FencedFloats() { munmap(pages_, size_); }

  std::span<float> floats() const { return {data_, static_cast<size_t>(count_)}; }

 private:
  int64_t count_;
  int64_t size_ = 0;
  char* pages_ = nullptr;
  float* data_ = nullptr;
};

class StepsTest : public EachIsa {
 protected:
  int64_t draw(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool flip() { return draw(0, 1) == 1; }
  /// Small sizes are as likely as large ones.
  int64_t draw_size(int64_t most) { return draw(1, std::max<int64_t>(most >> draw(0, 6), 2)); }

  void start_case() {
    plan_ = {};
    addresses_.clear();
    operands_.clear();
  }

  BufferId add_buffer(int64_t count, bool constant = false) {
    const std::span<float> floats = operands_.emplace_back(count, draw(0, 3) > 0).floats();
    for (float& value : floats) value = static_cast<float>(random_()) * 0x1p-31F - 1;
    plan_.buffers.push_back({.count = count, .values = constant ? floats.data() : nullptr});
    addresses_.push_back(floats.data());
    return static_cast<BufferId>(addresses_.size() - 1);
  }

  float* data(BufferId buffer) const { return Memory(addresses_).at(buffer); }

  /// Runs on three threads and on one, twice each, and compares `out` with `expected`.
  template <typename Step>
  void expect_result(const Step& step, BufferId out, const std::vector<double>& expected,
                     double tolerance) {
    std::vector<float> first;
    for (Device* device : {&three_threads_, &one_thread_}) {
      const std::unique_ptr<Task> task = make_task(step, plan_, *device);
      for (int run = 0; run < 2; ++run) {
        std::ranges::fill(operands_[out].floats(), NAN);
        task->run(Memory(addresses_));
        if (first.empty()) first.assign(data(out), data(out) + expected.size());
        ASSERT_EQ(std::memcmp(first.data(), data(out), first.size() * sizeof(float)), 0);
      }
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!(std::abs(first[i] - expected[i]) <= tolerance)) {
        FAIL() << "element " << i << " is " << first[i] << ", not " << expected[i];
      }
    }
  }

  /// Row-major or transposed, and the same for the whole batch or not.
  View draw_factor(int64_t batch, int64_t rows, int64_t columns) {
    const bool shared = flip();
    const bool transposed = flip();
    return {add_buffer((shared ? 1 : batch) * rows * columns, flip()),
            0,
            {shared ? 0 : rows * columns, transposed ? 1 : columns, transposed ? rows : 1}};
  }

  lowering::Gemm draw_gemm() {
    lowering::Gemm gemm{
        .batch = {flip() ? 1 : draw(2, 3)}, .m = draw_size(450), .n = draw_size(1200)};
    const int64_t batch = gemm.batch[0];
    gemm.k = draw_size(std::min<int64_t>(700, 1000000 / (batch * gemm.m * gemm.n)));
    gemm.a = draw_factor(batch, gemm.m, gemm.k);
    gemm.b = draw_factor(batch, gemm.k, gemm.n);
    gemm.out = {add_buffer(batch * gemm.m * gemm.n), 0, {gemm.m * gemm.n, gemm.n, 1}};
    if (flip()) {
      const int64_t rows = flip() ? gemm.m : 1;
      const int64_t columns = flip() ? gemm.n : 1;
      gemm.bias = {add_buffer(rows * columns), 0, {0, rows > 1 ? columns : 0, columns > 1 ? 1 : 0}};
    }
    if (draw(0, 3) == 0) gemm.alpha = -0.5F;
    if (draw(0, 3) == 0) gemm.beta = 2;
    return gemm;
  }

  std::vector<double> multiply(const lowering::Gemm& gemm) const {
    const auto at = [&](const View& view, int64_t batch, int64_t row, int64_t column) {
      return data(view.buffer) + batch * view.strides[0] + row * view.strides[1] +
             column * view.strides[2];
    };
    const int64_t a_step = gemm.a.strides[2];
    const int64_t b_step = gemm.b.strides[1];
    std::vector<double> out;
    for (int64_t line = 0; line < gemm.batch[0] * gemm.m; ++line) {
      const int64_t batch = line / gemm.m;
      const float* a = at(gemm.a, batch, line % gemm.m, 0);
      for (int64_t j = 0; j < gemm.n; ++j) {
        const float* b = at(gemm.b, batch, 0, j);
        double sum = 0;
        for (int64_t k = 0; k < gemm.k; ++k) sum += double{a[k * a_step]} * b[k * b_step];
        out.push_back(gemm.alpha * sum +
                      (gemm.bias ? gemm.beta * *at(*gemm.bias, batch, line % gemm.m, j) : 0));
      }
    }
    return out;
  }

  lowering::WindowAxis draw_axis(int64_t most) {
    lowering::WindowAxis axis{.output = draw(1, most),
                              .kernel = draw(1, 3),
                              .stride = flip() ? 1 : draw(2, 3),
                              .dilation = flip() ? 1 : draw(2, 5)};
    const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
    if (flip()) axis.pad = draw(-1, 3);
    axis.input = std::max<int64_t>(reach - axis.pad + (flip() ? 0 : draw(-3, 1)), 1);
    return axis;
  }

  lowering::Conv draw_conv() {
    lowering::Conv conv{.batch = draw(1, 3), .groups = flip() ? 1 : draw_size(40)};
    conv.in_channels = draw_size(64 / conv.groups);
    conv.out_channels = draw_size(160 / conv.groups);
    const int64_t rank = draw(1, 3);
    int64_t inputs = 1;
    int64_t outputs = 1;
    int64_t taps = 1;
    for (int64_t i = 2; i >= 3 - rank; --i) {
      conv.axes[i] = draw_axis(i == 2 ? 40 / rank : 9 / rank);
      inputs *= conv.axes[i].input;
      outputs *= conv.axes[i].output;
      taps *= conv.axes[i].kernel;
    }
    const int64_t channels = conv.groups * conv.out_channels;
    conv.x = add_buffer(conv.batch * conv.groups * conv.in_channels * inputs);
    conv.weights = add_buffer(channels * conv.in_channels * taps, flip());
    if (flip()) conv.bias = add_buffer(channels);
    conv.y = add_buffer(conv.batch * channels * outputs);
    return conv;
  }

  /// Each meeting of an output and a tap inside a plane, as {output, tap, input}.
  static std::vector<std::array<int64_t, 3>> meetings(const lowering::Conv& conv) {
    std::vector<std::array<int64_t, 3>> all{{0, 0, 0}};
    for (const lowering::WindowAxis& axis : conv.axes) {
      std::vector<std::array<int64_t, 3>> longer;
      for (const auto& [output, tap, input] : all) {
        for (int64_t i = 0; i < axis.output * axis.kernel; ++i) {
          const int64_t o = i / axis.kernel;
          const int64_t t = i % axis.kernel;
          const int64_t at = o * axis.stride + t * axis.dilation - axis.pad;
          if (at < 0 || at >= axis.input) continue;
          longer.push_back(
              {output * axis.output + o, tap * axis.kernel + t, input * axis.input + at});
        }
      }
      all = longer;
    }
    return all;
  }

  std::vector<double> convolve(const lowering::Conv& conv) const {
    const int64_t channels = conv.groups * conv.out_channels;
    const int64_t inputs =
        plan_.buffers[conv.x].count / (conv.batch * conv.groups * conv.in_channels);
    const int64_t taps = plan_.buffers[conv.weights].count / (channels * conv.in_channels);
    const int64_t outputs = plan_.buffers[conv.y].count / (conv.batch * channels);
    const auto all = meetings(conv);
    std::vector<double> y(plan_.buffers[conv.y].count);
    for (int64_t plane = 0; plane < conv.batch * channels; ++plane) {
      double* sums = &y[plane * outputs];
      if (conv.bias != lowering::no_buffer)
        std::fill_n(sums, outputs, data(conv.bias)[plane % channels]);
      const float* x = data(conv.x) + plane / conv.out_channels * conv.in_channels * inputs;
      const float* w = data(conv.weights) + plane % channels * conv.in_channels * taps;
      for (const auto [output, tap, input] : all) {
        for (int64_t c = 0; c < conv.in_channels; ++c) {
          sums[output] += double{w[c * taps + tap]} * x[c * inputs + input];
        }
      }
    }
    return y;
  }

 private:
  std::mt19937 random_;
  lowering::Plan plan_;
  std::deque<FencedFloats> operands_;
  std::vector<void*> addresses_;
  Device one_thread_{select_kernels(GetParam()), ThreadPool(1)};
  Device three_threads_{select_kernels(GetParam()), ThreadPool(3)};
};

TEST_P(StepsTest, Gemm) {
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    start_case();
    const lowering::Gemm gemm = draw_gemm();
    SCOPED_TRACE(testing::Message()
                 << "case " << i << ": " << gemm.m << 'x' << gemm.n << 'x' << gemm.k);
    expect_result(gemm, gemm.out.buffer, multiply(gemm), 2e-4);
  }
}

TEST_P(StepsTest, Conv) {
  for (int i = 0; i < 800 && !HasFailure(); ++i) {
    SCOPED_TRACE(testing::Message() << "case " << i);
    start_case();
    const lowering::Conv conv = draw_conv();
    expect_result(conv, conv.y, convolve(conv), 2e-4);
  }
}

TEST_P(StepsTest, Softmax) {
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    SCOPED_TRACE(testing::Message() << "case " << i);
    start_case();
    lowering::Softmax step{.length = draw_size(200), .inner = flip() ? 1 : draw_size(600)};
    step.outer = draw_size(50000 / (step.length * step.inner + 100));
    std::vector<double> y(step.outer * step.length * step.inner);
    step.x = add_buffer(std::ssize(y));
    step.y = add_buffer(std::ssize(y));
    std::vector<double> sums(step.outer * step.inner);
    const auto sum_of = [&](int64_t at) -> double& {
      return sums[at / (step.length * step.inner) * step.inner + at % step.inner];
    };
    std::transform(data(step.x), data(step.x) + y.size(), y.begin(),
                   [](double x) { return std::exp(x); });
    for (int64_t at = 0; at < std::ssize(y); ++at) sum_of(at) += y[at];
    for (int64_t at = 0; at < std::ssize(y); ++at) y[at] /= sum_of(at);
    expect_result(step, step.y, y, 1e-6);
  }
}

TEST_P(StepsTest, LayerNorm) {
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    SCOPED_TRACE(testing::Message() << "case " << i);
    start_case();
    lowering::LayerNorm step{.rows = draw_size(400), .length = draw_size(300), .epsilon = 0.01F};
    step.x = add_buffer(step.rows * step.length);
    step.scale = add_buffer(step.length);
    if (flip()) step.bias = add_buffer(step.length);
    step.y = add_buffer(step.rows * step.length);
    std::vector<double> y;
    for (int64_t row = 0; row < step.rows; ++row) {
      const std::span<const float> x(data(step.x) + row * step.length, step.length);
      double mean = 0;
      double variance = step.epsilon;
      for (const double value : x) mean += value / static_cast<double>(step.length);
      for (const double value : x)
        variance += std::pow(value - mean, 2) / static_cast<double>(step.length);
      for (int64_t j = 0; j < step.length; ++j) {
        const double bias = step.bias == lowering::no_buffer ? 0 : data(step.bias)[j];
        y.push_back((x[j] - mean) / std::sqrt(variance) * data(step.scale)[j] + bias);
      }
    }
    expect_result(step, step.y, y, 1e-5);
  }
}

INSTANTIATE_FOR_EACH_ISA(StepsTest);

}  // namespace
}  // namespace opconform::cpu
