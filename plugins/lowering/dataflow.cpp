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

Dataflow flow_of(const Gemm& step) {
  return {{step.a.buffer, step.b.buffer, step.bias ? step.bias->buffer : no_buffer},
          {step.out.buffer}};
}

Dataflow flow_of(const LayerNorm& step) {
  return {{step.x, step.scale, step.bias}, {step.y, step.mean, step.inverse_deviation}};
}

}  // namespace

Dataflow dataflow(const Step& step) {
  Dataflow flow = std::visit([](const auto& kind) { return flow_of(kind); }, step);
  std::erase(flow.reads, no_buffer);
  std::erase(flow.writes, no_buffer);
  return flow;
}

void remove_dead_steps(Plan& plan) {
  std::vector<bool> needed(plan.buffers.size());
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
