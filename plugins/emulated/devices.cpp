#include "plugins/emulated/devices.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "plugins/emulated/tables.hpp"

namespace opconform::emulated {
namespace {

using sdk::CallView;

bool is_one_of(const CallView& call, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, call.op()) != ops.end();
}

/// Nothing if the results are integers, which every device computes exactly.
std::optional<Format> result_format(const CallView& call) {
  // These scale integers once, with a rounding that their specification fixes.
  if (is_one_of(call, {"com.microsoft.QGemm", "DequantizePacked"})) return std::nullopt;
  for (const oc_tensor* output : std::span(call.raw().outputs, call.raw().output_count)) {
    if (output == nullptr || !sdk::is_floating(output->dtype)) continue;
    if (output->dtype == OC_FLOAT16) return Format::fp16;
    return output->dtype == OC_BFLOAT16 ? Format::bf16 : Format::fp32;
  }
  return std::nullopt;
}

/// Whether the op's sums are means, which even a framework without fusion has one kernel for.
bool averages(const CallView& call) {
  return call.op().ends_with("Normalization") || call.op().ends_with("AveragePool") ||
         call.op() == "ReduceMean" ||
         (call.op().ends_with("Loss") && call.text("reduction") == "mean");
}

/// Whether a compiler folds this input into the device's instructions.
bool is_compiled_in(const CallView& call, size_t input) {
  if (call.op().starts_with("QLinear")) return true;
  return input > 0 && is_one_of(call, {"Resize", "QuantizeLinear", "DequantizeLinear"});
}

void require_npu_call(const CallView& call) {
  if (call.is_backward()) throw sdk::Unsupported("the NPU computes no gradients");
  const auto require_fp16 = [](const sdk::TensorView& tensor) {
    if (tensor && sdk::is_floating(tensor.dtype()) && tensor.dtype() != OC_FLOAT16) {
      throw sdk::Unsupported("float16 is the NPU's only floating type");
    }
  };
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (!is_compiled_in(call, i)) require_fp16(call.input(i));
  }
  for (size_t i = 0; i < call.output_count(); ++i) require_fp16(call.output(i));
}

void as_plain(Arithmetic& /*a*/, const CallView& /*call*/, Format /*results*/) {}

void as_serial(Arithmetic& a, const CallView& /*call*/, Format /*results*/) { a.partial_sum = 0; }

void as_tf32(Arithmetic& a, const CallView& /*call*/, Format results) {
  a.unit = ampere_unit(results == Format::fp32 ? Format::tf32 : results);
}

void as_fp16_mma(Arithmetic& a, const CallView& /*call*/, Format results) {
  a.unit = promoting_unit(results == Format::fp32 ? Format::fp16 : results);
}

void as_npu(Arithmetic& a, const CallView& call, Format results) {
  if (call.op() == "Range") return;  // A counter, and no arithmetic on data.
  a.steps = a.unit.operands = results;
  a.uses_tables = true;
  a.activation = table_activation(call);
  // Attention is several layers, with its scores in memory and the lowest number as its mask.
  a.rounds_sums = a.saturates_constants = call.op() == "Attention";
}

void as_stored(Arithmetic& a, const CallView& call, Format results) {
  if (call.op() == "Range") return;
  a.steps = results;
  a.is_unfused = true;
  a.rounds_sums = !averages(call);
  a.rounds_coordinates = call.op() == "GridSample";
}

template <int tile>
void as_winograd(Arithmetic& a, const CallView& call, Format /*results*/) {
  if (call.op() == "Conv") a.convolution = ConvAlgorithm::winograd;
  a.winograd_tile = tile;
}

void as_fft(Arithmetic& a, const CallView& call, Format /*results*/) {
  if (call.op() == "Conv") a.convolution = ConvAlgorithm::fft;
}

void as_int8(Arithmetic& a, const CallView& call, Format /*results*/) {
  a.quantises_activations = !call.is_backward() && is_one_of(call, {"MatMul", "Gemm", "Conv"});
}

void as_fp16_sum(Arithmetic& a, const CallView& /*call*/, Format results) {
  if (results != Format::fp16) return;
  a.accumulator = Format::fp16;
  a.partial_sum = 0;
  a.unit = {.operands = Format::fp16, .accumulation = Accumulation::fp16};
}

constexpr std::array all_devices{
    Device{"plain", as_plain},
    Device{"serial", as_serial},
    Device{"tf32", as_tf32},
    Device{"fp16-mma", as_fp16_mma},
    Device{"npu", as_npu, true},
    Device{"stored", as_stored},
    Device{"winograd", as_winograd<4>},
    Device{"winograd-2", as_winograd<2>},
    Device{"winograd-6", as_winograd<6>},
    Device{"fft", as_fft},
    Device{"int8", as_int8},
    Device{"fp16-sum", as_fp16_sum},
};

}  // namespace

Arithmetic Device::arithmetic(const CallView& call) const {
  if (is_npu) require_npu_call(call);
  Arithmetic result{.is_finite = is_npu};
  if (const std::optional<Format> format = result_format(call)) {
    configure(result, call, *format);
    result.unit.bug = bug;
  }
  return result;
}

Device find_device(std::string_view name) {
  std::string names;
  for (const Device& device : all_devices) {
    if (device.name == name) return device;
    names += (names.empty() ? "" : ", ") + std::string(device.name);
  }
  throw std::invalid_argument("option device must be one of " + names + ", not \"" +
                              std::string(name) + "\"");
}

MatrixUnit ampere_unit(Format operands) {
  return {.operands = operands,
          .accumulation = Accumulation::aligned,
          .block = operands == Format::tf32 ? 4 : 8,
          .aligned_bits = 24,
          .result_bits = 23};
}

MatrixUnit promoting_unit(Format operands) {
  return {.operands = operands,
          .accumulation = Accumulation::aligned,
          .block = 32,
          .aligned_bits = 13,
          .result_bits = 13,
          .promotion = 128};
}

}  // namespace opconform::emulated
