#include "plugins/lowering/dataflow.hpp"

#include <algorithm>

#include "plugins/lowering/loop_compiler.hpp"

namespace opconform::lowering {
namespace {

Dataflow loop_flow(const Loop& loop, const std::vector<Write>& writes) {
  Dataflow flow{buffers_read(loop), {}};
  for (const Write& write : writes) flow.writes.push_back(write.to.buffer);
  return flow;
}

Dataflow flow_of(const Map& step) { return loop_flow(step.loop, step.writes); }
Dataflow flow_of(const Reduce& step) { return loop_flow(step.loop, step.writes); }
Dataflow flow_of(const Scan& step) { return loop_flow(step.loop, {step.write}); }
Dataflow flow_of(const Scatter& step) { return {buffers_read(step.loop), {step.target}}; }
Dataflow flow_of(const Sort& step) { return {{step.keys}, {step.order}}; }
Dataflow flow_of(const Conv& step) { return {{step.x, step.weights, step.bias}, {step.y}}; }
Dataflow flow_of(const Softmax& step) { return {{step.x}, {step.y}}; }
Dataflow flow_of(const Gelu& step) { return {{step.x}, {step.y}}; }

Dataflow flow_of(const NibbleProduct& step) {
  return {{step.a, step.codes, step.factors}, {step.y}};
}

Dataflow flow_of(const Gemm& step) {
  return {{step.a.buffer, step.b.buffer, step.bias ? step.bias->buffer : no_buffer},
          {step.out.buffer}};
}

Dataflow flow_of(const LayerNorm& step) {
  return {{step.x, step.scale, step.bias}, {step.y, step.mean, step.inverse_deviation}};
}

bool names_operand(const Plan& plan, const std::vector<BufferId>& ids, Storage side,
                   size_t operand) {
  return std::ranges::any_of(ids, [&](BufferId id) {
    return plan.buffers[id].storage == side && plan.buffers[id].operand == operand;
  });
}

// Whether each point of the step reads only that element of the input which it then writes.
bool reads_in_step(const Plan& plan, const Step& step, size_t input) {
  // These read a whole row, or an element, before they write it.
  if (std::holds_alternative<Gelu>(step) || std::holds_alternative<Softmax>(step)) return true;
  if (const auto* norm = std::get_if<LayerNorm>(&step))
    return names_operand(plan, {norm->x}, Storage::input, input);
  const Map* map = std::get_if<Map>(&step);
  if (map == nullptr || map->writes.size() != 1) return false;
  const View& to = map->writes.front().to;
  return std::ranges::all_of(map->loop.program, [&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::gather) {
      return !names_operand(plan, {instruction.source}, Storage::input, input);
    }
    if (instruction.opcode != Opcode::load) return true;
    const View& from = map->loop.views[instruction.source];
    return !names_operand(plan, {from.buffer}, Storage::input, input) ||
           (from.offset == to.offset && from.strides == to.strides);
  });
}

}  // namespace

Dataflow dataflow(const Step& step) {
  Dataflow flow = std::visit([](const auto& kind) { return flow_of(kind); }, step);
  std::erase(flow.reads, no_buffer);
  std::erase(flow.writes, no_buffer);
  return flow;
}

bool may_overwrite(const Plan& plan, size_t output, size_t input) {
  bool is_overwritten = false;
  for (const Step& step : plan.steps) {
    const Dataflow flow = dataflow(step);
    const bool writes = names_operand(plan, flow.writes, Storage::output, output);
    if (names_operand(plan, flow.reads, Storage::input, input)) {
      if (is_overwritten || (writes && !reads_in_step(plan, step, input))) return false;
    }
    is_overwritten = is_overwritten || writes;
  }
  return true;
}

void remove_dead_steps(Plan& plan) {
  std::vector<bool> needed(plan.buffers.size());
  if (plan.found.buffer != no_buffer) needed[plan.found.buffer] = true;
  const auto is_needed = [&](BufferId id) {
    return needed[id] || plan.buffers[id].storage == Storage::output;
  };
  for (size_t i = plan.steps.size(); i-- > 0;) {
    const Dataflow flow = dataflow(plan.steps[i]);
    if (std::none_of(flow.writes.begin(), flow.writes.end(), is_needed)) {
      plan.steps.erase(plan.steps.begin() + static_cast<ptrdiff_t>(i));
      continue;
    }
    for (const BufferId id : flow.reads) needed[id] = true;
    for (const BufferId id : flow.writes) needed[id] = true;
  }
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    Buffer& buffer = plan.buffers[id];
    const bool is_own = buffer.storage == Storage::temporary || buffer.storage == Storage::table;
    if (is_own && !needed[id]) buffer = {};
  }
}

}  // namespace opconform::lowering
