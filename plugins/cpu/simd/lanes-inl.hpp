// Vector widths, and loops that never touch an element past the end. Included once per target.
#if defined(OPCONFORM_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPCONFORM_CPU_LANES_INL
#undef OPCONFORM_CPU_LANES_INL
#else
#define OPCONFORM_CPU_LANES_INL
#endif

#include <cstdint>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opconform::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::ScalableTag<float>;
using Quad = hn::CappedTag<float, 4>;
using Single = hn::CappedTag<float, 1>;

template <class D>
inline constexpr int64_t lanes_of = hn::MaxLanes(D());
inline constexpr int64_t lanes = lanes_of<Full>;

/// Calls body(tag, i) on whole vectors, and then on each element that is left.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(Full(), i);
#pragma GCC unroll 1
  for (; i < count; ++i) body(Single(), i);
}

/// Calls body(tag) with the widest vector that `count` elements fill.
template <class Body>
HWY_INLINE void with_widest_tag(int64_t count, const Body& body) {
  if (count >= lanes) return body(Full());
  if (count >= lanes_of<Quad>) return body(Quad());
  body(Single());
}

template <class D>
HWY_INLINE float sum_of_lanes(D d, hn::Vec<D> v) {
  return hn::GetLane(hn::SumOfLanes(d, v));
}

}  // namespace opconform::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
