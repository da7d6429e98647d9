// fp16 and bf16 conversions on the bits, rounding to nearest even. Included once per target.
// Highway's own truncate or lose infinities on targets without such an instruction.
#if defined(OPCONFORM_CPU_HALF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPCONFORM_CPU_HALF_INL
#undef OPCONFORM_CPU_HALF_INL
#else
#define OPCONFORM_CPU_HALF_INL
#endif

#include "plugins/cpu/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opconform::cpu::HWY_NAMESPACE {

inline constexpr int32_t float_infinity_bits = 0x7F800000;

/// Drops the low `dropped` bits, rounding to nearest even. A carry moves on into the exponent.
template <int dropped, class DI>
HWY_INLINE hn::Vec<DI> round_off(DI di, hn::Vec<DI> bits) {
  const auto odd = hn::And(hn::ShiftRight<dropped>(bits), hn::Set(di, 1));
  const auto just_under_half = hn::Set(di, (1 << (dropped - 1)) - 1);
  return hn::ShiftRight<dropped>(hn::Add(hn::Add(bits, just_under_half), odd));
}

// Each format converts the bits of a magnitude, held in 32-bit lanes, to and from those of a float.

struct Float16 {
  static constexpr int32_t infinity = 0x7C00;
  static constexpr int32_t quiet_nan = 0x7E00;
  static constexpr int32_t bias_difference = (127 - 15) << 23;

  template <class DI>
  static HWY_INLINE hn::Vec<DI> widen(DI di, hn::Vec<DI> half) {
    const hn::Rebind<float, DI> d;
    const auto shifted = hn::ShiftLeft<13>(half);
    const auto subnormal = hn::BitCast(di, hn::Mul(hn::ConvertTo(d, half), hn::Set(d, 0x1p-24F)));
    const auto finite = hn::IfThenElse(hn::Lt(half, hn::Set(di, 0x400)), subnormal,
                                       hn::Add(shifted, hn::Set(di, bias_difference)));
    return hn::IfThenElse(hn::Lt(half, hn::Set(di, infinity)), finite,
                          hn::Or(shifted, hn::Set(di, float_infinity_bits)));
  }

  template <class DI>
  static HWY_INLINE hn::Vec<DI> narrow(DI di, hn::Vec<DI> bits) {
    const hn::Rebind<float, DI> d;
    // Floats just above 1/2 are as far apart as fp16's subnormals, so this sum does the rounding.
    const auto one_half = hn::Set(d, 0.5F);
    const auto sum = hn::Add(hn::BitCast(d, bits), one_half);
    const auto subnormal = hn::Sub(hn::BitCast(di, sum), hn::BitCast(di, one_half));
    const auto normal = round_off<13>(di, hn::Sub(bits, hn::Set(di, bias_difference)));
    return hn::IfThenElse(hn::Lt(bits, hn::BitCast(di, hn::Set(d, 0x1p-14F))), subnormal,
                          hn::Min(normal, hn::Set(di, infinity)));
  }
};

struct BFloat16 {
  static constexpr int32_t quiet_nan = 0x7FC0;

  template <class DI>
  static HWY_INLINE hn::Vec<DI> widen(DI /*di*/, hn::Vec<DI> half) {
    return hn::ShiftLeft<16>(half);
  }

  template <class DI>
  static HWY_INLINE hn::Vec<DI> narrow(DI di, hn::Vec<DI> bits) {
    return round_off<16>(di, bits);
  }
};

template <class Format>
void widen(const uint16_t* from, float* to, int64_t count) {
  for_each_vector(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    const auto half = hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint16_t, decltype(d)>(), from + i));
    const auto magnitude = Format::widen(di, hn::And(half, hn::Set(di, 0x7FFF)));
    const auto sign = hn::ShiftLeft<31>(hn::ShiftRight<15>(half));
    hn::StoreU(hn::BitCast(d, hn::Or(magnitude, sign)), d, to + i);
  });
}

template <class Format>
void narrow(const float* from, uint16_t* to, int64_t count) {
  for_each_vector(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    const hn::Rebind<uint16_t, decltype(d)> d16;
    const auto bits = hn::BitCast(di, hn::LoadU(d, from + i));
    const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFFFFFF));
    const auto half = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, float_infinity_bits)),
                                     hn::Set(di, Format::quiet_nan), Format::narrow(di, magnitude));
    const auto sign = hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 0x8000));
    hn::StoreU(hn::DemoteTo(d16, hn::Or(half, sign)), d16, to + i);
  });
}

}  // namespace opconform::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
