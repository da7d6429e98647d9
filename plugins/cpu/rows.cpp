// The steps that work on whole rows or arrays: Softmax, LayerNorm, Gelu and Sort.
#include <algorithm>
#include <utility>
#include <vector>

#include "plugins/cpu/axis.hpp"
#include "plugins/cpu/task.hpp"

namespace opconform::cpu {
namespace {

using lowering::Plan;

void softmax_rows(const lowering::Softmax& step, Device& device, const Memory& memory) {
  const auto cycles = static_cast<double>(step.length + 30);
  device.pool.run(step.outer, cycles, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * step.length;
    device.kernels.fused.softmax_rows(memory.at(step.x, first), memory.at(step.y, first),
                                      end - begin, step.length);
  });
}

void softmax_columns(const lowering::Softmax& step, Device& device, const Memory& memory) {
  // Three passes go over a band of lines, so it is kept narrow enough to stay in the cache.
  const int64_t band = std::clamp<int64_t>(16384 / step.length / 16 * 16, 64, max_softmax_columns);
  const int64_t bands = ceil_div(step.inner, band);
  const auto cycles = static_cast<double>(step.length * (std::min(band, step.inner) + 10));
  device.pool.run(step.outer * bands, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % bands * band;
      const int64_t first = task / bands * step.length * step.inner + column;
      device.kernels.fused.softmax_columns(memory.at(step.x, first), memory.at(step.y, first),
                                           step.length, std::min(band, step.inner - column),
                                           step.inner);
    }
  });
}

void sort_rows(const lowering::Sort& step, const Memory& memory, int64_t begin, int64_t end) {
  std::vector<std::pair<int64_t, int64_t>> entries(step.length);
  const auto kept = entries.begin() + step.keep;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t* keys = memory.at<int64_t>(step.keys, row * step.length);
    for (int64_t column = 0; column < step.length; ++column)
      entries[column] = {keys[column], column};
    std::nth_element(entries.begin(), kept, entries.end());
    std::sort(entries.begin(), kept);
    std::transform(entries.begin(), kept, memory.at<int64_t>(step.order, row * step.keep),
                   [](const auto& entry) { return entry.second; });
  }
}

}  // namespace

std::unique_ptr<Task> make_task(const lowering::Softmax& step, const Plan& /*plan*/,
                                Device& device) {
  return task_of([&](const Memory& memory) {
    (step.inner == 1 ? softmax_rows : softmax_columns)(step, device, memory);
  });
}

std::unique_ptr<Task> make_task(const lowering::LayerNorm& step, const Plan& /*plan*/,
                                Device& device) {
  return task_of([&](const Memory& memory) {
    const double cycles = static_cast<double>(step.length) / 2 + 30;
    device.pool.run(step.rows, cycles, [&](int64_t begin, int64_t end) {
      device.kernels.fused.layer_norm(
          {.rows = end - begin,
           .length = step.length,
           .epsilon = step.epsilon,
           .x = memory.at(step.x, begin * step.length),
           .scale = memory.at(step.scale),
           .bias = memory.at(step.bias),
           .y = memory.at(step.y, begin * step.length),
           .mean = memory.at(step.mean, begin),
           .inverse_deviation = memory.at(step.inverse_deviation, begin)});
    });
  });
}

std::unique_ptr<Task> make_task(const lowering::Gelu& step, const Plan& /*plan*/, Device& device) {
  return task_of([&](const Memory& memory) {
    constexpr int64_t piece = 256;
    const FusedKernels& kernels = device.kernels.fused;
    const auto gelu = step.tanh_approximation ? kernels.gelu_tanh : kernels.gelu_erf;
    device.pool.run(ceil_div(step.count, piece), piece * 1.5, [&](int64_t begin, int64_t end) {
      const int64_t first = begin * piece;
      gelu(memory.at(step.x, first), memory.at(step.y, first),
           std::min(end * piece, step.count) - first);
    });
  });
}

std::unique_ptr<Task> make_task(const lowering::NibbleProduct& step, const Plan& /*plan*/,
                                Device& device) {
  return task_of([&](const Memory& memory) {
    constexpr int64_t width = lowering::NibbleProduct::panel;
    const auto cycles = static_cast<double>((step.m + 2) * step.k);
    device.pool.run(ceil_div(step.n, width), cycles, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * width; first < end * width; first += width) {
        device.kernels.nibble_panel(
            {.rows = step.m,
             .columns = std::min(width, step.n - first),
             .depth = step.k,
             .a = memory.at(step.a),
             .codes = memory.at<uint8_t>(step.codes, first * step.k / 2),
             .factors =
                 memory.at(step.factors, first * step.k / lowering::NibbleProduct::block * 2),
             .y = memory.at(step.y, first),
             .y_stride = step.n});
      }
    });
  });
}

std::unique_ptr<Task> make_task(const lowering::Sort& step, const Plan& /*plan*/, Device& device) {
  return task_of([&](const Memory& memory) {
    device.pool.run(step.rows, static_cast<double>(step.length) * 30,
                    [&](int64_t begin, int64_t end) { sort_rows(step, memory, begin, end); });
  });
}

}  // namespace opconform::cpu
