#include "plugins/lowering/context.hpp"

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

Tensor Context::bind(Storage storage, size_t index, const oc_tensor& operand) {
  const Dims shape = sdk::TensorView(&operand).shape();
  const Buffer buffer{
      .storage = storage, .dtype = operand.dtype, .operand = index, .values = operand.values};
  if (operand.layout == OC_NCHW) return add_buffer(buffer, shape);

  const auto stored_count = static_cast<int64_t>(operand.byte_size) / sdk::size_of(operand.dtype);
  const Tensor memory = add_buffer(buffer, {stored_count});
  Tensor staged = temporary(shape, operand.dtype);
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
  return take_plan();
}

}  // namespace opconform::lowering
