// Every fault by its id. A generic one is KIND/OP[/SUBJECT][/grad].
#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/faults/generic.hpp"
#include "core/faults/injected_fault.hpp"
#include "core/faults/reported.hpp"
#include "core/ops/registry.hpp"

namespace opconform::faults {
namespace {

enum class Needs { nothing, inference, history };

InjectedFault reported(const char* id, std::vector<std::string> ops, Direction direction,
                       Corruption (*corrupt)(const KernelRun&), const char* source,
                       const char* summary, Needs needs = Needs::nothing) {
  return {.id = id,
          .kind = reported_kind,
          .summary = summary,
          .source = source,
          .ops = std::move(ops),
          .direction = direction,
          .corrupt = corrupt,
          .infers_types = needs == Needs::inference,
          .needs_history = needs == Needs::history};
}

std::vector<InjectedFault> reported_faults() {
  using enum Direction;
  return {
      reported("F01", {"Sigmoid"}, forward, sigmoid_tail_starts_early, "alibaba/MNN@35b1ef182",
               "the loop over the last n mod 4 elements starts a vector early"),
      reported("F02", {"Attention"}, forward, attention_tail_misses_row_stride,
               "ggml-org/ggml@b821278c",
               "in blocks of 6 queries, value columns past the last whole 8 use the wrong weights"),
      reported(
          "F03", {"MatMul"}, forward, matmul_reads_next_row, "uxlfoundation/oneDNN#5717",
          "a bf16 row is read on to a multiple of 32, and takes in the next row's NaN or infinity"),
      reported("F04", {"ReduceMax"}, forward, reduce_max_sees_filler, "tenstorrent/tt-metal#12662",
               "the zeros that fill a tile of 32 win over a negative row"),
      reported("F05", {"AveragePool"}, forward, pool_mirrors_begin_pad,
               "microsoft/onnxruntime#29631", "the divisor counts the begin pad at the end too"),
      reported("F06", {"AveragePool"}, forward, pool_counts_overhang, "microsoft/onnxruntime#29629",
               "the divisor counts what ceil_mode lets hang past the padding"),
      reported("F07", {"Conv"}, forward, depthwise_drops_dilation,
               "PaddlePaddle/Paddle-Lite@bd4fd8d37c",
               "the taps of a depthwise 3 × 3 kernel are not dilated"),
      reported("F08", {"Conv"}, backward, conv_gradient_drops_groups, "ml-explore/mlx#3800",
               "with groups and a stride, the input's gradient sums over every group"),
      reported("F09", {"Gather"}, backward, gather_gradient_skips_negative,
               "microsoft/onnxruntime#7752", "rows picked by a negative index get no gradient"),
      reported("F10", {"Slice"}, forward, slice_start_not_clamped, "alibaba/MNN@02741a55f",
               "a start before the axis is not clamped", Needs::inference),
      reported("F11", {"ReduceSum"}, forward, reduce_sum_keeps_empty_axis,
               "microsoft/onnxruntime#8146", "with keepdims, an empty reduced axis stays empty",
               Needs::inference),
      reported("F12", {"Gather"}, forward, gather_keeps_scalar_axis, "microsoft/onnxruntime#24603",
               "a scalar index leaves an axis of length 1", Needs::inference),
      reported("F13", {"LayerNormalization"}, backward, layer_norm_gradient_flattens,
               "flagos-ai/FlagGems#5392",
               "the gradient takes all axes after the first for one row"),
      reported("F14", {"ReduceMax", "ReduceMin"}, forward, reduce_skips_nan,
               "tensorflow/tensorflow#118389", "NaN among numbers is passed over"),
      reported("F15", {"Attention"}, forward, attention_masked_first_block,
               "ggml-org/ggml@b272d986", "a query that sees none of the first 32 keys gives NaN"),
      reported("F16", {"Softmax"}, forward, softmax_seeds_maximum, "alibaba/MNN@a3c0e405e",
               "the maximum starts at -1000, so a row far below that gives NaN"),
      reported("F17", {"GlobalAveragePool"}, forward, global_pool_sums_in_fp16,
               "PaddlePaddle/Paddle-Lite@4f2f73113f", "an fp16 sum overflows before it is divided"),
      reported("F18", {"LayerNormalization"}, forward, layer_norm_one_pass,
               "microsoft/onnxruntime#28463",
               "a one-pass float32 variance cancels under a large mean"),
      reported("F19", {"TopK"}, forward, top_k_keeps_surplus_ties, "ggml-org/ggml@e95bb22d",
               "ties with the k-th value push out larger values that come later"),
      reported("F20", {"QuantizeLinear"}, forward, quantize_truncates_fp16,
               "microsoft/onnxruntime#32452", "fp16 quotients are cut instead of rounded"),
      reported("F21", {"Cast"}, forward, cast_flushes_subnormals, "ggml-org/ggml@e59cf541",
               "float32 subnormals become zero in bfloat16"),
      reported("F22", {"Clip"}, forward, clip_keeps_32_bits, "openvinotoolkit/openvino#37957",
               "int64 is cut to 32 bits before it is clamped"),
      reported("F23", {"TopK"}, forward, sort_misses_last_row, "ggml-org/ggml@9e9adf69",
               "a whole sort of a multiple of 256 rows longer than 1024 leaves out the last"),
      reported("F24", {"RMSNormalization"}, backward, rms_norm_gradient_destroys_incoming,
               "ggml-org/ggml@29e2eef8",
               "in place, the incoming gradient is overwritten before it is read", Needs::history),
      reported("F25", {"MatMul"}, forward, matmul_reshape_steps_broadcast, "alibaba/MNN@7ab9db4e9",
               "after a reshape, later batches step past an operand that is broadcast",
               Needs::history),
      reported("F26", {"MatMul"}, forward, matmul_threads_share_tail, "alibaba/MNN@d766c6d7c",
               "with one row, two threads take the same leftover columns and leave the others"),
      reported("F27", {"ScatterElements"}, forward, scatter_drops_reduction, "apache/tvm#19435",
               "updates overwrite whatever the reduction"),
      reported("F28", {"Relu"}, backward, relu_gradient_at_zero, "ggml-org/ggml@a55769ce",
               "the gradient passes at 0"),
      reported("F29", {"LeakyRelu"}, backward, leaky_relu_branches_on_output,
               "pytorch/pytorch#31938",
               "the gradient picks its branch by the output's sign, which a negative slope flips"),
      reported("F30", {"Add", "Sub"}, backward, broadcast_gradient_not_summed, "apache/tvm#2465",
               "a broadcast operand gets one slice of the gradient instead of the sum"),
  };
}

InjectedFault generic(const GenericKind& kind, const Op* op, const std::string& subject,
                      Direction direction) {
  InjectedFault fault{
      .id = kind.name,
      .kind = kind.name,
      .summary = kind.summary,
      .direction = direction,
      .subject = subject,
      .is_certain = kind.is_certain,
      .corrupt = [&kind, subject](const KernelRun& run) { return kind.corrupt(run, subject); },
      .infers_types = kind.infers_types,
      .needs_history = kind.needs_history,
      .in_addresses = kind.in_addresses};
  if (op == nullptr) return fault;
  fault.ops = {op->name};
  fault.id += "/" + op->name + (subject.empty() ? "" : "/" + subject);
  if (direction == Direction::backward) fault.id += "/grad";
  return fault;
}

// `with_all_subjects` adds the fault that strikes them all at once.
void add_generic(const GenericKind& kind, const Op& op, bool with_all_subjects,
                 std::vector<InjectedFault>& faults) {
  for (const Direction direction : {Direction::forward, Direction::backward}) {
    if (direction == Direction::backward && !op.backward) continue;
    GenericKind::Subjects subjects = kind.subjects(op, direction == Direction::backward);
    if (with_all_subjects && !subjects.empty() && !subjects[0].empty()) subjects.emplace_back();
    for (const std::string& subject : subjects) {
      faults.push_back(generic(kind, &op, subject, direction));
    }
  }
}

// The faults that an id which starts like this one can mean.
std::vector<InjectedFault> candidates_for(const std::string& id) {
  for (const GenericKind& kind : generic_kinds()) {
    if (id == kind.name) return {generic(kind, nullptr, "", Direction::both)};
    if (!id.starts_with(kind.name + "/")) continue;
    const std::string rest = id.substr(kind.name.size() + 1);
    const std::string name = rest.substr(0, rest.find('/'));
    const Op* op = find_op(name);
    if (op == nullptr) {
      throw std::invalid_argument(fmt::format("unknown op \"{}\" in the fault \"{}\"", name, id));
    }
    std::vector<InjectedFault> faults;
    add_generic(kind, *op, true, faults);
    return faults;
  }
  return reported_faults();
}

}  // namespace

bool InjectedFault::concerns(const Op& op, bool backward) const {
  return direction != (backward ? Direction::forward : Direction::backward) &&
         (ops.empty() || std::ranges::count(ops, op.name) > 0);
}

std::vector<InjectedFault> all_faults() {
  std::vector<InjectedFault> faults = reported_faults();
  for (const GenericKind& kind : generic_kinds()) {
    for (const Op& op : all_ops()) add_generic(kind, op, false, faults);
  }
  return faults;
}

InjectedFault find_fault(const std::string& id) {
  std::vector<std::string> near;
  for (InjectedFault& fault : candidates_for(id)) {
    if (fault.id == id) return std::move(fault);
    if (fault.kind != reported_kind) near.push_back(fault.id);
  }
  if (!near.empty()) {
    throw std::invalid_argument(fmt::format("unknown fault \"{}\"; of that kind, the op has {}", id,
                                            fmt::join(near, ", ")));
  }
  std::vector<std::string> kinds;
  for (const GenericKind& kind : generic_kinds()) kinds.push_back(kind.name);
  throw std::invalid_argument(fmt::format(
      "unknown fault \"{}\"; give F01 to F30, or KIND[/OP[/SUBJECT][/grad]] where the op can have "
      "a fault of that kind: {}",
      id, fmt::join(kinds, ", ")));
}

}  // namespace opconform::faults
