// All that differs between the APIs of oneDNN 2 and 3. The rest of the plugin is the same for both.
#pragma once

#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

namespace opconform::onednn {

using dnnl::algorithm;
using dnnl::memory;
using dnnl::prop_kind;
using Desc = memory::desc;
using Arguments = std::unordered_map<int, memory>;

/// A destination that is described like its source. Only version 3 takes it as a parameter.
struct Repeated {
  Desc desc;
};

/// Scale factors. Version 2 keeps them in the primitive, and version 3 reads them on each run.
struct Scales {
  dnnl::primitive_attr attributes;
  Arguments arguments;
};

template <typename Parameter>
auto spread(const Parameter& parameter) {
  return std::tie(parameter);
}

#if DNNL_VERSION_MAJOR >= 3

using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;
using SoftmaxForward = dnnl::softmax_forward;
using SoftmaxBackward = dnnl::softmax_backward;

inline memory::dims dims_of(const Desc& desc) { return desc.get_dims(); }
inline memory::data_type type_of(const Desc& desc) { return desc.get_data_type(); }
inline auto spread(const Repeated& repeated) { return std::tie(repeated.desc); }

template <typename Primitive, typename Extra, typename... Parameters>
auto construct(const dnnl::engine& engine, const Extra& extra, const Parameters&... parameters) {
  return typename Primitive::primitive_desc(engine, parameters..., extra);
}

inline dnnl::sum::primitive_desc describe_sum(const dnnl::engine& engine, const Desc& desc,
                                              const std::vector<float>& factors) {
  return {engine, desc, factors, std::vector(factors.size(), desc)};
}

inline Scales scale_operand(const dnnl::engine& engine, int operand, float factor) {
  const memory value({{1}, memory::data_type::f32, memory::format_tag::a}, engine);
  *static_cast<float*>(value.get_data_handle()) = factor;
  Scales scales{.arguments = {{DNNL_ARG_ATTR_SCALES | operand, value}}};
  scales.attributes.set_scales_mask(operand, 0);
  return scales;
}

inline Scales scale_product(const dnnl::engine& engine, float factor) {
  return scale_operand(engine, DNNL_ARG_WEIGHTS, factor);
}

#else

using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;
using SoftmaxForward = dnnl::softmax_v2_forward;
using SoftmaxBackward = dnnl::softmax_v2_backward;

inline memory::dims dims_of(const Desc& desc) { return desc.dims(); }
inline memory::data_type type_of(const Desc& desc) { return desc.data_type(); }
inline std::tuple<> spread(const Repeated& /*repeated*/) { return {}; }

template <typename Primitive, typename Extra, typename... Parameters>
auto construct(const dnnl::engine& engine, const Extra& extra, const Parameters&... parameters) {
  const typename Primitive::desc operation(parameters...);
  if constexpr (std::is_same_v<Extra, dnnl::primitive_attr>) {
    return typename Primitive::primitive_desc(operation, extra, engine);
  } else {
    return typename Primitive::primitive_desc(operation, engine, extra);
  }
}

inline dnnl::sum::primitive_desc describe_sum(const dnnl::engine& engine, const Desc& desc,
                                              const std::vector<float>& factors) {
  return {desc, factors, std::vector(factors.size(), desc), engine};
}

inline Scales scale_operand(const dnnl::engine& /*engine*/, int operand, float factor) {
  Scales scales;
  scales.attributes.set_scales(operand, 0, {factor});
  return scales;
}

inline Scales scale_product(const dnnl::engine& /*engine*/, float factor) {
  Scales scales;
  scales.attributes.set_output_scales(0, {factor});
  return scales;
}

#endif

/// `extra` is a forward primitive's attributes, or a backward primitive's forward one. The
/// `parameters` are those of version 3's constructor of `Primitive::primitive_desc`.
template <typename Primitive, typename Extra, typename... Parameters>
typename Primitive::primitive_desc describe_with(const dnnl::engine& engine, const Extra& extra,
                                                 const Parameters&... parameters) {
  return std::apply([&](const auto&... all) { return construct<Primitive>(engine, extra, all...); },
                    std::tuple_cat(spread(parameters)...));
}

/// A forward primitive without attributes.
template <typename Primitive, typename... Parameters>
typename Primitive::primitive_desc describe(const dnnl::engine& engine,
                                            const Parameters&... parameters) {
  return describe_with<Primitive>(engine, dnnl::primitive_attr(), parameters...);
}

}  // namespace opconform::onednn
