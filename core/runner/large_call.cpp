#include "core/runner/large_call.hpp"

#include <algorithm>

#include "core/numerics/parallel.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

// With the reference's bounds beside them, so many elements stay in a core's own cache.
constexpr int64_t elements_per_block = int64_t{1} << 15;
// Fewer neighbours would waste most of each cache line, and of a product's panel.
constexpr int64_t least_neighbours = 32;

struct Blocking {
  Cut cut;
  int64_t width = 1;
  /// Of all the operands of one block.
  int64_t elements = 0;
};

Blocking blocking_for(const Call& call, Cut cut) {
  const AxisSplit output(call.output_types[0].shape, cut.axis);
  int64_t uncut = 0;
  int64_t each_position = output.outer * output.inner;
  int64_t neighbours = output.inner;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has_input(i)) continue;
    const Shape& shape = call.input(i).shape();
    if (!cut.input_axes[i]) uncut += element_count(shape);
    if (!cut.input_axes[i]) continue;
    each_position += element_count(shape) / output.length;
    neighbours = std::max(neighbours, AxisSplit(shape, *cut.input_axes[i]).inner);
  }
  // Each block reads the uncut inputs again, so it must be worth that.
  int64_t width = std::max(std::max(elements_per_block, uncut / 2) / each_position,
                           (least_neighbours + neighbours - 1) / neighbours);
  width =
      std::min(width > least_neighbours ? width - width % least_neighbours : width, output.length);
  return {std::move(cut), width, uncut + width * each_position};
}

// The outermost axis, whose slabs are in one piece, unless another gives much smaller blocks.
std::optional<Blocking> best_blocking(const Call& call) {
  const auto is_plain = [](const TensorType& type) {
    return can_have_view(type) && type.lod.empty() && element_count(type.shape) > 0;
  };
  if (!call.has_hollow_input() || !std::ranges::all_of(call.output_types, is_plain))
    return std::nullopt;
  std::optional<Blocking> best;
  for (int64_t axis = 0; axis < std::ssize(call.output_types[0].shape); ++axis) {
    std::optional<Cut> cut = cut_along(call, axis);
    if (!cut) continue;
    Blocking blocking = blocking_for(call, std::move(*cut));
    if (blocking.elements <= (best ? best->elements / 2 : max_elements)) best = std::move(blocking);
  }
  return best;
}

void draw_into(const PackedTensor& tensor, PiecewiseDraw draw) {
  const int64_t count = element_count(tensor.type().shape);
  const int64_t width = bits_of(tensor.type().dtype) / 8;
  const auto write = [&](int64_t piece, PiecewiseDraw& from) {
    const int64_t first = piece * elements_per_block;
    tensor.file().write(first * width,
                        pack(from.next(std::min(elements_per_block, count - first))));
  };
  const int64_t pieces = (count + elements_per_block - 1) / elements_per_block;
  if (!draw.can_skip()) {
    for (int64_t piece = 0; piece < pieces; ++piece) write(piece, draw);
    return;
  }
  in_parallel(pieces, [&](int64_t piece) {
    PiecewiseDraw own = draw;
    own.skip(piece * elements_per_block);
    write(piece, own);
  });
}

int64_t input_bytes(const Call& call) {
  int64_t bytes = 0;
  for (const TensorPtr& input : call.inputs) bytes += input ? byte_size(input->type()) : 0;
  return bytes;
}

}  // namespace

bool can_run_in_blocks(const Case& spec, Precision precision) try {
  const auto is_typed = [](const OutputSpec& output) {
    return !output.tensor.values.is_automatic();
  };
  if (spec.is_graph || spec.has_vendor_op() || spec.has_gradients() || spec.has_views() ||
      !spec.tolerance(precision).is_derived() || std::ranges::any_of(spec.outputs, is_typed) ||
      !can_be_cut(*spec.nodes[0].node.definition))
    return false;
  const Instance instance(spec, precision, 0, Inputs::hollow);
  return best_blocking(Oracle(instance).call(0, instance.inputs())).has_value();
} catch (const InvalidCall&) {
  return false;
}

LargeCall::LargeCall(const Oracle& oracle)
    : oracle_(oracle),
      call_(oracle.call(0, oracle.instance().inputs())),
      inputs_(call_.inputs.size()),
      uncut_(call_.inputs) {
  Blocking blocking = best_blocking(call_).value();
  cut_ = std::move(blocking.cut);
  width_ = blocking.width;
  const TensorType& output = call_.output_types[0];
  // Two of these at a time may not fit in memory. Each keeps every core busy.
  static std::recursive_mutex turns;
  if (input_bytes(call_) + byte_size(output) > int64_t{1} << 30) turn_ = std::unique_lock(turns);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!call_.has_input(i) || !call_.input(i).is_hollow()) continue;
    const PackedTensor& input = inputs_[i].emplace(call_.input(i).type());
    draw_into(input, oracle.instance().draw_of(i));
    if (!cut_.input_axes[i]) uncut_[i] = share(unpack(input.type(), input.bytes()));
  }
  constexpr int64_t bytes_per_answer = 2 * sizeof(double);
  if (!call_.op->follows_backend &&
      element_count(output.shape) * bytes_per_answer <= input_bytes(call_) / 2)
    answers_.resize(block_count());
}

Slab LargeCall::block(int64_t index) const {
  return {cut_.axis, index * width_, std::min(width_, whole().count - index * width_)};
}

Call LargeCall::call_for(const Slab& slab) const {
  Operands inputs = uncut_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!cut_.input_axes[i]) continue;
    const Slab own{*cut_.input_axes[i], slab.first, slab.count};
    inputs[i] = inputs_[i] ? inputs_[i]->part(own) : share(part_of(*inputs[i], own));
  }
  return oracle_.call(0, inputs);
}

ExpectationPtr LargeCall::answer(int64_t block, const Call& call) {
  const auto compute = [&] { return std::make_shared<const Expectation>(expect_outputs(call)); };
  if (answers_.empty()) return compute();
  for (const auto& [arithmetic, known] : answers_[block]) {
    if (arithmetic == call.arithmetic) return known;
  }
  return answers_[block].emplace_back(call.arithmetic, compute()).second;
}

}  // namespace opconform
