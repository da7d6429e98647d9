// Elementwise functions, PRelu and the softmaxes.
#include <bit>
#include <limits>

#include "plugins/onednn/ops.hpp"

namespace opconform::onednn {
namespace {

struct Function {
  algorithm kind;
  float alpha = 0;
  float beta = 0;
};

/// Applied in order.
using Chain = std::vector<Function>;

void differentiate(Pipeline& p, const Function& f, const memory& x, const memory& dy,
                   const memory& dx) {
  const Desc desc = x.get_desc();
  const auto forward = describe<dnnl::eltwise_forward>(
      p.engine(), prop_kind::forward_training, f.kind, desc, Repeated{desc}, f.alpha, f.beta);
  p.add(describe_with<dnnl::eltwise_backward>(p.engine(), forward, f.kind, desc, Repeated{desc},
                                              desc, f.alpha, f.beta),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}});
}

void apply_chain(Pipeline& p, const CallView& call, const Chain& chain) {
  const TensorView x = call.input(0);
  // Values between two functions stay in fp32, so that the result is rounded once.
  Desc desc = chain.size() == 1 ? plain(x) : plain(dims_of(x));
  if (chain.size() == 1 && x.layout() == OC_NHWC) desc = stored(x);
  std::vector<memory> arguments{p.read(x, desc)};
  for (const Function& f : std::span(chain).first(chain.size() - 1)) {
    arguments.push_back(p.eltwise(f.kind, f.alpha, f.beta, arguments.back(), p.temporary(desc)));
  }
  if (!call.is_backward()) {
    const Function& last = chain.back();
    p.eltwise(last.kind, last.alpha, last.beta, arguments.back(), p.write(call.output(0), desc));
    return p.allow_in_place();
  }
  memory gradient = p.read(call.output_gradient(0), desc);
  for (size_t i = chain.size(); i-- > 0;) {
    const memory next = i == 0 ? p.write(call.input_gradient(0), desc) : p.temporary(desc);
    differentiate(p, chain[i], arguments[i], gradient, next);
    gradient = next;
  }
}

Function clamp(float low, float high) {
  return {algorithm::eltwise_clip_v2, std::min(low, high), high};  // Crossed bounds give `high`.
}

float clip_bound(const CallView& call, size_t position, float absent) {
  const TensorView bound = call.input(position);
  if (!bound) return absent;
  if (!bound.has_values() || call.input_gradient(position)) {
    throw sdk::Unsupported("oneDNN's bounds are constants of the primitive");
  }
  const void* value = bound.raw().values;
  if (bound.dtype() == OC_FLOAT32) return *static_cast<const float*>(value);
  return std::bit_cast<float>(uint32_t{*static_cast<const uint16_t*>(value)} << 16U);
}

void prelu(Pipeline& p, const CallView& call) {
  const TensorView x = call.input(0);
  const Desc data = plain(x);
  const Desc slopes = plain(dims_of(call.input(1), std::ssize(dims_of(data))), type_of(x));
  if (x.rank() > 5) throw sdk::Unsupported("oneDNN's PReLU takes 1 to 5 axes");
  const auto forward = describe<dnnl::prelu_forward>(p.engine(), prop_kind::forward_training, data,
                                                     slopes, Repeated{data});
  Arguments arguments{{DNNL_ARG_SRC, p.read(x, data)},
                      {DNNL_ARG_WEIGHTS, p.read(call.input(1), slopes)}};
  if (!call.is_backward()) {
    arguments[DNNL_ARG_DST] = p.write(call.output(0), data);
    return p.add(forward, arguments);
  }
  arguments[DNNL_ARG_DIFF_DST] = p.read(call.output_gradient(0), data);
  arguments[DNNL_ARG_DIFF_SRC] = p.write(call.input_gradient(0), data);
  arguments[DNNL_ARG_DIFF_WEIGHTS] = p.write(call.input_gradient(1), slopes);
  p.add(describe_with<dnnl::prelu_backward>(p.engine(), forward, data, slopes, data, slopes,
                                            Repeated{data}),
        arguments);
}

void softmax(Pipeline& p, const CallView& call, algorithm kind) {
  const TensorView x = call.input(0);
  const int64_t axis = axis_of(call);
  Dims dims{extent(x, 0, axis), x.dim(axis), extent(x, axis + 1, x.rank())};
  if (dims.back() == 1) dims.pop_back();
  const Desc desc = plain(dims, type_of(x));
  const auto forward =
      describe<SoftmaxForward>(p.engine(), prop_kind::forward_training, kind, desc, desc, 1);
  if (!call.is_backward()) {
    p.add(forward,
          {{DNNL_ARG_SRC, p.read(x, desc)}, {DNNL_ARG_DST, p.write(call.output(0), desc)}});
    return p.allow_in_place();
  }
  p.add(describe_with<SoftmaxBackward>(p.engine(), forward, kind, desc, desc, desc, 1),
        {{DNNL_ARG_DST, p.read(call.output(0), desc)},
         {DNNL_ARG_DIFF_DST, p.read(call.output_gradient(0), desc)},
         {DNNL_ARG_DIFF_SRC, p.write(call.input_gradient(0), desc)}});
}

void add_chains(Ops& ops) {
  using enum dnnl::algorithm;
  const auto add = [&](const char* name, Chain (*chain_of)(const CallView&)) {
    ops[name] = [=](Pipeline& p, const CallView& call) { apply_chain(p, call, chain_of(call)); };
  };
  add("Relu6", [](const CallView& c) { return Chain{clamp(c.real("min"), c.real("max"))}; });
  add("LeakyRelu", [](const CallView& c) { return Chain{{eltwise_relu, c.real("alpha")}}; });
  add("Elu", [](const CallView& c) { return Chain{{eltwise_elu, c.real("alpha")}}; });
  add("Swish", [](const CallView& c) { return Chain{{eltwise_swish, c.real("alpha")}}; });
  add("Gelu", [](const CallView& c) {
    return Chain{{c.text("approximate") == "tanh" ? eltwise_gelu_tanh : eltwise_gelu_erf}};
  });
  add("Selu", [](const CallView& c) {
    return Chain{{eltwise_elu, c.real("alpha")}, {eltwise_linear, c.real("gamma")}};
  });
  add("HardSigmoid", [](const CallView& c) {
    return Chain{{eltwise_linear, c.real("alpha"), c.real("beta")}, clamp(0, 1)};
  });
  add("Clip", [](const CallView& c) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return Chain{clamp(clip_bound(c, 1, -infinity), clip_bound(c, 2, infinity))};
  });
}

}  // namespace

void add_activations(Ops& ops) {
  using enum dnnl::algorithm;
  const std::map<std::string, Function> without_attributes{
      {"Abs", {eltwise_abs}},
      {"Exp", {eltwise_exp}},
      {"HardSwish", {eltwise_hardswish, 1.F / 6, 0.5F}},
      {"Log", {eltwise_log}},
      {"Mish", {eltwise_mish}},
      {"Relu", {eltwise_relu}},
      {"Sigmoid", {eltwise_logistic}},
      {"Sqrt", {eltwise_sqrt}},
      {"Softplus", {eltwise_soft_relu, 1}},
      {"Tanh", {eltwise_tanh}}};
  for (const auto& [name, function] : without_attributes) {
    const Chain chain{function};
    ops[name] = [chain](Pipeline& p, const CallView& call) { apply_chain(p, call, chain); };
  }
  add_chains(ops);
  ops["PRelu"] = prelu;
  ops["Softmax"] = [](Pipeline& p, const CallView& call) { softmax(p, call, softmax_accurate); };
  ops["LogSoftmax"] = [](Pipeline& p, const CallView& call) { softmax(p, call, softmax_log); };
}

}  // namespace opconform::onednn
