#include "plugins/lowering/context.hpp"

#include "plugins/lowering/small_types.hpp"

namespace opconform::lowering {
namespace {

constexpr int64_t lanes = 4;

const Tensor& entry(const std::vector<Tensor>& tensors, bool exists, size_t index) {
  static const Tensor absent;
  return exists ? tensors[index] : absent;
}

/// The same elements in an operand's memory and in its row-major stand-in.
struct Piece {
  Tensor stored;
  Tensor staged;  ///< Absent for filler lanes.
};

std::vector<Piece> pieces(const Tensor& memory, oc_layout layout, const Tensor& staged) {
  const int64_t n = staged.dim(0);
  const int64_t channels = staged.dim(1);
  const int64_t area = product(tail(staged.shape, 2));
  const Tensor logical = staged.reshaped({n, channels, area});
  if (layout == OC_NHWC) return {{memory.reshaped({n, area, channels}), logical.transposed()}};
  if (layout != OC_NC4HW4 && layout != OC_C4NHW4) sdk::decline_code("layout", layout);

  const int64_t blocks = ceil_div(channels, lanes);
  const Tensor packed = layout == OC_NC4HW4
                            ? memory.reshaped({n, blocks, area, lanes})
                            : memory.reshaped({blocks, n, area, lanes}).permuted({1, 0, 2, 3});
  const int64_t full = channels / lanes;
  const int64_t rest = channels % lanes;
  std::vector<Piece> all{{packed.sliced(1, 0, full),
                          logical.sliced(1, 0, full * lanes).split(1, {full, lanes}).transposed()}};
  if (rest > 0) {
    const Tensor last = packed.at(1, full);
    all.push_back({last.sliced(2, 0, rest), logical.sliced(1, full * lanes, rest).transposed()});
    all.push_back({last.sliced(2, rest, lanes - rest), {}});
  }
  return all;
}

SmallRounding rounding_of(const sdk::CallView& call, oc_dtype dtype) {
  if (dtype != OC_FLOAT8_E8M0FNU) return SmallRounding::nearest_even;
  const std::string_view mode = call.has("round_mode") ? call.text("round_mode") : "nearest";
  if (mode == "nearest") return SmallRounding::nearest_up;
  return mode == "up" ? SmallRounding::up : SmallRounding::down;
}

}  // namespace

Context::Context(const sdk::CallView& call, const Fusions& fusions, bool is_double)
    : Builder(is_double), call_(call), fusions_(fusions) {
  const oc_call& raw = call.raw();
  for (size_t i = 0; i < raw.input_count; ++i) {
    reads_.push_back(raw.inputs[i] ? bind(Storage::input, i, *raw.inputs[i]) : Tensor());
  }
  for (size_t i = 0; i < raw.output_count; ++i) {
    writes_.push_back(raw.outputs[i] ? bind(Storage::output, i, *raw.outputs[i]) : Tensor());
  }
}

Tensor Context::bind_memory(Storage storage, size_t index, const oc_tensor& operand,
                            const Dims& shape) {
  Buffer buffer{
      .storage = storage, .dtype = operand.dtype, .operand = index, .values = operand.values};
  const sdk::TensorView view(&operand);
  if (!sdk::is_small(operand.dtype))
    return view.is_strided() ? bind_view(storage, index, view, operand.dtype)
                             : add_buffer(buffer, shape);
  buffer.dtype = OC_UINT8;
  const Dims length{static_cast<int64_t>(operand.byte_size)};
  const Tensor bytes = view.is_strided()
                           ? bind_view(storage, index, view, OC_UINT8).reshaped(length)
                           : add_buffer(buffer, length);
  Tensor staged = temporary(shape, staged_dtype(operand.dtype));
  if (storage == Storage::output) {
    encoding_.push_back({operand.dtype, staged, bytes});
  } else {
    decode_small(*this, operand.dtype, bytes, staged);
  }
  return staged;
}

Tensor Context::bind_view(Storage storage, size_t index, const sdk::TensorView& operand,
                          oc_dtype dtype) {
  Tensor stored =
      add_buffer({.storage = storage, .dtype = dtype, .operand = index}, operand.shape());
  stored.strides = operand.strides();
  // Weights stay constant, and their values are dense.
  if (operand.has_values()) return table(operand.shape(), dtype, operand.raw().values);
  Tensor staged = temporary(operand.shape(), dtype);
  if (storage == Storage::output) {
    spreading_.push_back({stored, staged});
  } else {
    map(staged, stored);
  }
  return staged;
}

Tensor Context::bind(Storage storage, size_t index, const oc_tensor& operand) {
  const Dims shape = sdk::TensorView(&operand).shape();
  if (operand.layout == OC_NCHW) return bind_memory(storage, index, operand, shape);

  const int64_t channels = operand.layout == OC_NHWC ? shape[1] : ceil_div(shape[1], lanes) * lanes;
  const Tensor memory = bind_memory(storage, index, operand, {product(with(shape, 1, channels))});
  Tensor staged = temporary(shape, memory.dtype);
  for (const Piece& piece : pieces(memory, operand.layout, staged)) {
    if (storage == Storage::output) {
      packing_.push_back({piece.stored, piece.staged});
    } else {
      map(piece.staged.transposed(), piece.stored.transposed());
    }
  }
  return staged;
}

const Tensor& Context::input(size_t index) const {
  return entry(reads_, index < call_.input_count(), index);
}

const Tensor& Context::output(size_t index) const {
  const bool exists = index < call_.output_count();
  return call_.is_backward() ? entry(reads_, exists, call_.input_count() + index)
                             : entry(writes_, exists, index);
}

const Tensor& Context::output_gradient(size_t index) const {
  return entry(reads_, call_.is_backward() && index < call_.output_count(),
               call_.input_count() + call_.output_count() + index);
}

const Tensor& Context::input_gradient(size_t index) const {
  return entry(writes_, call_.is_backward() && index < call_.input_count(), index);
}

Plan Context::finish() {
  for (const Assignment& piece : packing_) map(piece.to, piece.value);
  for (const auto& [dtype, staged, bytes] : encoding_)
    encode_small(*this, dtype, staged, bytes, rounding_of(call_, dtype));
  for (const Assignment& output : spreading_) map(output.to, output.value);
  return take_plan();
}

}  // namespace opconform::lowering
