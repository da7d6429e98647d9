#include "plugins/cpu/double_program.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>

#include "plugins/cpu/elements.hpp"

namespace opconform::cpu {
namespace {

using lowering::Opcode;

// Rounding to an odd float keeps a second rounding, to 16 bits, correct.
float to_odd_float(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const float truncated =
      std::abs(nearest) > std::abs(value) ? std::nextafter(nearest, 0.0F) : nearest;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(truncated) | 1U);
}

// clang-format off
double real_result(Opcode opcode, double a, double b, double c) {
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::subtract: return a - b;
    case Opcode::multiply: return a * b;
    case Opcode::divide: return a / b;
    case Opcode::remainder: return std::fmod(a, b);
    case Opcode::minimum: return std::isnan(a) || a < b ? a : b;
    case Opcode::maximum: return std::isnan(a) || a > b ? a : b;
    case Opcode::less: return a < b ? 1 : 0;
    case Opcode::less_equal: return a <= b ? 1 : 0;
    case Opcode::equal: return a == b ? 1 : 0;
    case Opcode::select: return a != 0 ? b : c;
    case Opcode::abs: return std::abs(a);
    case Opcode::floor: return std::floor(a);
    case Opcode::round: return std::nearbyint(a);
    case Opcode::sqrt: return std::sqrt(a);
    case Opcode::exp: return std::exp(a);
    case Opcode::expm1: return std::expm1(a);
    case Opcode::log: return std::log(a);
    case Opcode::log1p: return std::log1p(a);
    case Opcode::pow: return std::pow(a, b);
    case Opcode::erf: return std::erf(a);
    case Opcode::normal_cdf: return std::erfc(-a / std::numbers::sqrt2) / 2;
    case Opcode::sin: return std::sin(a);
    case Opcode::cos: return std::cos(a);
    case Opcode::tan: return std::tan(a);
    case Opcode::asin: return std::asin(a);
    case Opcode::acos: return std::acos(a);
    case Opcode::atan: return std::atan(a);
    case Opcode::sinh: return std::sinh(a);
    case Opcode::cosh: return std::cosh(a);
    case Opcode::tanh: return std::tanh(a);
    case Opcode::asinh: return std::asinh(a);
    case Opcode::acosh: return std::acosh(a);
    case Opcode::atanh: return std::atanh(a);
    default: throw std::logic_error("cpu: not an opcode on reals");
  }
}

// Unsigned arithmetic wraps.
uint64_t integer_result(Opcode opcode, int64_t a, int64_t b, int64_t c) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (opcode) {
    case Opcode::add: return x + y;
    case Opcode::subtract: return x - y;
    case Opcode::multiply: return x * y;
    case Opcode::divide: return b == 0 || b == -1 ? x * y : a / b;
    case Opcode::remainder: return b == 0 || b == -1 ? 0 : a % b;
    case Opcode::minimum: return std::min(a, b);
    case Opcode::maximum: return std::max(a, b);
    case Opcode::less: return a < b ? 1 : 0;
    case Opcode::less_equal: return a <= b ? 1 : 0;
    case Opcode::equal: return a == b ? 1 : 0;
    case Opcode::select: return a != 0 ? b : c;
    case Opcode::bit_and: return x & y;
    case Opcode::bit_xor: return x ^ y;
    case Opcode::divide_unsigned: return y == 0 ? 0 : x / y;
    default: throw std::logic_error("cpu: not an opcode on integers");
  }
}
// clang-format on

Number computed(Opcode opcode, lowering::Lane lane, const Number& a, const Number& b,
                const Number& c) {
  switch (opcode) {
    case Opcode::to_real:
      return {static_cast<double>(a.integer)};
    case Opcode::to_integer:
      return {0, a.real >= -0x1p63 && a.real < 0x1p63 ? static_cast<int64_t>(a.real) : 0};
    case Opcode::to_bits:
      return {0, std::bit_cast<int64_t>(a.real)};
    case Opcode::from_bits:
      return {std::bit_cast<double>(a.integer)};
    default:
      if (lane == lowering::Lane::real) return {real_result(opcode, a.real, b.real, c.real)};
      return {0, static_cast<int64_t>(integer_result(opcode, a.integer, b.integer, c.integer))};
  }
}

}  // namespace

Number fold_numbers(lowering::Fold fold, lowering::Lane lane, const Number& a, const Number& b) {
  constexpr std::array opcodes{Opcode::add, Opcode::multiply, Opcode::minimum, Opcode::maximum};
  if (fold == lowering::Fold::replace) return b;
  return computed(opcodes.at(static_cast<size_t>(fold)), lane, a, b, {});
}

Number ScalarMemory::read(lowering::BufferId buffer, int64_t index) const {
  const lowering::Buffer& stored = plan_.buffers[buffer];
  if (stored.dtype == OC_FLOAT64) return {*memory_.at<double>(buffer, index)};
  float real = 0;
  int64_t integer = 0;
  void* value = sdk::is_floating(stored.dtype) ? static_cast<void*>(&real) : &integer;
  Elements(stored, kernels_).load(memory_.at<std::byte>(buffer), index, Axis(1, 1), value, 1);
  return {real, integer};
}

void ScalarMemory::write(lowering::BufferId buffer, int64_t index, const Number& value) const {
  const lowering::Buffer& stored = plan_.buffers[buffer];
  if (stored.dtype == OC_FLOAT64) {
    *memory_.at<double>(buffer, index) = value.real;
    return;
  }
  const float real =
      stored.dtype == OC_FLOAT32 ? static_cast<float>(value.real) : to_odd_float(value.real);
  const void* array =
      sdk::is_floating(stored.dtype) ? static_cast<const void*>(&real) : &value.integer;
  Elements(stored, kernels_).store(memory_.at<std::byte>(buffer), index, Axis(1, 1), array, 1);
}

int64_t element_at(const lowering::View& view, const lowering::Dims& point) {
  return std::inner_product(point.begin(), point.end(), view.strides.begin(), view.offset);
}

void evaluate_at(const lowering::Loop& loop, const lowering::Dims& point,
                 const ScalarMemory& memory, std::vector<Number>& values) {
  values.resize(loop.program.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const lowering::Instruction& instruction = loop.program[i];
    const auto operand = [&](size_t k) {
      return instruction.operands[k] < 0 ? Number{} : values[instruction.operands[k]];
    };
    if (instruction.opcode == Opcode::constant) {
      values[i] = {instruction.double_real, instruction.integer};
    } else if (instruction.opcode == Opcode::load) {
      const lowering::View& view = loop.views[instruction.source];
      values[i] = memory.read(view.buffer, element_at(view, point));
    } else if (instruction.opcode == Opcode::position) {
      values[i] = {0, element_at(loop.views[instruction.source], point)};
    } else if (instruction.opcode == Opcode::gather) {
      const int64_t index = operand(0).integer;
      values[i] = memory.holds(instruction.source, index) ? memory.read(instruction.source, index)
                                                          : Number{};
    } else {
      values[i] =
          computed(instruction.opcode, instruction.lane, operand(0), operand(1), operand(2));
    }
  }
}

}  // namespace opconform::cpu
