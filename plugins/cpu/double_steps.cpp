#include "plugins/cpu/double_steps.hpp"

#include "plugins/cpu/double_program.hpp"

namespace opconform::cpu {
namespace {

/// Calls visit(point, its number) in row-major order. No extent is 0.
template <typename Visit>
void for_each_point(const lowering::Dims& shape, const Visit& visit) {
  lowering::Dims point(shape.size());
  for (int64_t number = 0;; ++number) {
    visit(point, number);
    size_t axis = shape.size();
    while (axis > 0 && ++point[axis - 1] == shape[axis - 1]) point[--axis] = 0;
    if (axis == 0) return;
  }
}

// Each point stores the fold so far, which serves a Map, a Reduce and a Scan alike.
void fold_and_store(const lowering::Loop& loop, std::span<const lowering::Write> writes,
                    const ScalarMemory& memory) {
  const int64_t inner_count = loop.inner_count();
  std::vector<Number> values;
  std::vector<Number> totals(writes.size());
  for_each_point(loop.shape, [&](const lowering::Dims& point, int64_t number) {
    evaluate_at(loop, point, memory, values);
    for (size_t k = 0; k < writes.size(); ++k) {
      const lowering::Write& write = writes[k];
      const lowering::Fold fold = number % inner_count == 0 ? lowering::Fold::replace : write.fold;
      totals[k] =
          fold_numbers(fold, loop.program[write.value].lane, totals[k], values[write.value]);
      memory.write(write.to.buffer, element_at(write.to, point), totals[k]);
    }
  });
}

void scatter_in_double(const lowering::Scatter& step, const ScalarMemory& memory) {
  const lowering::Lane lane = step.loop.program[step.value].lane;
  std::vector<Number> values;
  for_each_point(step.loop.shape, [&](const lowering::Dims& point, int64_t /*number*/) {
    evaluate_at(step.loop, point, memory, values);
    const int64_t index = values[step.index].integer;
    if (!memory.holds(step.target, index)) return;
    memory.write(
        step.target, index,
        fold_numbers(step.fold, lane, memory.read(step.target, index), values[step.value]));
  });
}

void convolve_in_double(const lowering::Conv& step, const ScalarMemory& memory) {
  lowering::Dims outputs{step.batch, step.groups, step.out_channels};
  lowering::Dims taps{step.in_channels};
  int64_t filter_size = step.in_channels;
  for (const lowering::WindowAxis& axis : step.axes) {
    outputs.push_back(axis.output);
    taps.push_back(axis.kernel);
    filter_size *= axis.kernel;
  }
  for_each_point(outputs, [&](const lowering::Dims& at, int64_t output) {
    const int64_t channel = at[1] * step.out_channels + at[2];
    double total = step.bias == lowering::no_buffer ? 0 : memory.read(step.bias, channel).real;
    for_each_point(taps, [&](const lowering::Dims& tap, int64_t number) {
      int64_t source = (at[0] * step.groups + at[1]) * step.in_channels + tap[0];
      for (size_t k = 0; k < step.axes.size(); ++k) {
        const lowering::WindowAxis& axis = step.axes[k];
        const int64_t along = at[3 + k] * axis.stride + tap[1 + k] * axis.dilation - axis.pad;
        if (along < 0 || along >= axis.input) return;
        source = source * axis.input + along;
      }
      total += memory.read(step.x, source).real *
               memory.read(step.weights, channel * filter_size + number).real;
    });
    memory.write(step.y, output, {total});
  });
}

void run_in_double(const lowering::Step& step, const ScalarMemory& memory) {
  if (const auto* map = std::get_if<lowering::Map>(&step))
    return fold_and_store(map->loop, map->writes, memory);
  if (const auto* reduce = std::get_if<lowering::Reduce>(&step))
    return fold_and_store(reduce->loop, reduce->writes, memory);
  if (const auto* scan = std::get_if<lowering::Scan>(&step))
    return fold_and_store(scan->loop, {&scan->write, 1}, memory);
  if (const auto* scatter = std::get_if<lowering::Scatter>(&step))
    return scatter_in_double(*scatter, memory);
  convolve_in_double(std::get<lowering::Conv>(step), memory);
}

}  // namespace

std::unique_ptr<Task> make_double_task(const lowering::Step& step, const lowering::Plan& plan,
                                       Device& device) {
  if (const auto* sort = std::get_if<lowering::Sort>(&step)) return make_task(*sort, plan, device);
  return task_of([&](const Memory& memory) {
    run_in_double(step, ScalarMemory(plan, device.kernels.element, memory));
  });
}

}  // namespace opconform::cpu
