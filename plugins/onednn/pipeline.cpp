#include "plugins/onednn/pipeline.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <span>

namespace opconform::onednn {
namespace {

/// The tensor's own memory with the dimensions of the view, unless only a copy can have them.
std::optional<Desc> direct_view(const TensorView& tensor, const Desc& view) {
  if (tensor.layout() == OC_NCHW) return view;
  return view == plain(tensor) ? std::optional(stored(tensor)) : std::nullopt;
}

}  // namespace

memory Pipeline::read(const TensorView& tensor, const Desc& view, const Desc& wanted) {
  const std::optional<Desc> direct = direct_view(tensor, view);
  if (direct == wanted) return bind(tensor, wanted);

  const Desc source = direct.value_or(stored(tensor));
  memory from = tensor.has_values()
                    ? memory(source, engine(), const_cast<void*>(tensor.raw().values))
                    : bind(tensor, source);
  std::vector<Stage> stages;
  if (!direct) {
    const memory row_major = temporary(plain(tensor));
    stages.push_back(reorder(from, row_major));
    from = alias(row_major, view);
  }
  memory to = temporary(wanted);
  stages.push_back(reorder(from, to));
  if (tensor.has_values()) {
    execute(stages);
  } else {
    prologue_.insert(prologue_.end(), stages.begin(), stages.end());
  }
  return to;
}

memory Pipeline::write(const TensorView& tensor, const Desc& view, const Desc& wanted) {
  if (!tensor) return temporary(wanted);
  const std::optional<Desc> direct = direct_view(tensor, view);
  if (direct == wanted) return bind(tensor, wanted);

  memory from = temporary(wanted);
  if (direct) {
    epilogue_.push_back(reorder(from, bind(tensor, *direct)));
  } else {
    const memory row_major = temporary(plain(tensor));
    epilogue_.push_back(reorder(from, alias(row_major, view)));
    epilogue_.push_back(reorder(row_major, bind(tensor, stored(tensor))));
  }
  return from;
}

memory Pipeline::read(const TensorView& tensor, const Desc& wanted) {
  return read(tensor, plain(dims_of(wanted), type_of(tensor)), wanted);
}

memory Pipeline::write(const TensorView& tensor, const Desc& wanted) {
  return write(tensor, tensor ? plain(dims_of(wanted), type_of(tensor)) : wanted, wanted);
}

memory Pipeline::temporary(const Desc& desc) const {
  memory buffer(desc, engine());
  if (desc.get_size() > 0) std::memset(buffer.get_data_handle(), 0, desc.get_size());
  return buffer;
}

memory Pipeline::eltwise(algorithm kind, float alpha, float beta, const memory& from,
                         const memory& to) {
  add(describe<dnnl::eltwise_forward>(engine(), prop_kind::forward_inference, kind, from.get_desc(),
                                      Repeated{from.get_desc()}, alpha, beta),
      {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
  return to;
}

memory Pipeline::binary(algorithm kind, const memory& a, const memory& b, const memory& to,
                        float b_scale) {
  Scales scales = b_scale == 1 ? Scales() : scale_operand(engine(), DNNL_ARG_SRC_1, b_scale);
  scales.arguments.insert({{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, to}});
  add(describe_with<dnnl::binary>(engine(), scales.attributes, kind, a.get_desc(), b.get_desc(),
                                  to.get_desc()),
      scales.arguments);
  return to;
}

memory Pipeline::reduce(algorithm kind, const memory& from, const memory& to) {
  if (dims_of(from.get_desc()) == dims_of(to.get_desc())) {  // oneDNN refuses to reduce no axis.
    body_.push_back(reorder(from, to));
    return to;
  }
  add(describe<dnnl::reduction>(engine(), kind, from.get_desc(), to.get_desc(), 0.F, 0.F),
      {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
  return to;
}

void Pipeline::run(const CallView& call) {
  using Clock = std::chrono::steady_clock;
  for (const Binding& binding : bindings_) {
    const auto* operands = binding.is_output ? call.raw().outputs : call.raw().inputs;
    binding.handle.set_data_handle(operands[binding.position]->data);
  }
  execute(prologue_);
  const Clock::time_point start = Clock::now();
  execute(body_);
  body_ns_ = std::chrono::nanoseconds(Clock::now() - start).count();
  execute(epilogue_);
}

Pipeline::Stage Pipeline::reorder(const memory& from, const memory& to) {
  return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
}

memory Pipeline::bind(const TensorView& tensor, const Desc& desc) {
  const std::span inputs(call_.raw().inputs, call_.raw().input_count);
  const std::span outputs(call_.raw().outputs, call_.raw().output_count);
  const bool is_output = std::ranges::count(outputs, &tensor.raw()) > 0;
  const std::span operands = is_output ? outputs : inputs;
  const size_t position = std::ranges::find(operands, &tensor.raw()) - operands.begin();
  bindings_.push_back({memory(desc, engine(), DNNL_MEMORY_NONE), is_output, position});
  return bindings_.back().handle;
}

memory Pipeline::alias(const memory& owner, const Desc& desc) {
  aliased_.push_back(owner);
  return {desc, engine(), owner.get_data_handle()};
}

void Pipeline::execute(const std::vector<Stage>& stages) {
  for (const Stage& stage : stages) stage.primitive.execute(device_.stream, stage.arguments);
  device_.stream.wait();
}

}  // namespace opconform::onednn
