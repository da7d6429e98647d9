#include "core/ops/draw.hpp"

#include <algorithm>
#include <numeric>

#include "core/tensor/packing.hpp"

namespace opconform {

Shape Draw::integers(int64_t count, int64_t low, int64_t high) {
  Shape values(count);
  for (int64_t& value : values) value = integer(low, high);
  return values;
}

int64_t Draw::extent(int64_t least) {
  if (chance(0.03)) return least;
  return std::max(least, chance(0.15) ? integer(6, 19) : integer(1, 5));
}

Shape Draw::shape(int64_t min_rank, int64_t top_rank, int64_t least_extent) {
  constexpr int64_t element_budget = 400;
  const int64_t usual_top = std::clamp<int64_t>(4, min_rank, top_rank);
  Shape dims(integer(min_rank, chance(0.2) ? top_rank : usual_top));
  for (int64_t& dim : dims) dim = extent(least_extent);
  // An empty axis counts as 1, since an op may reduce it away or its draw may replace it.
  const auto times = [](int64_t count, int64_t dim) { return count * std::max<int64_t>(dim, 1); };
  while (std::accumulate(dims.begin(), dims.end(), int64_t{1}, times) > element_budget) {
    int64_t& largest = *std::max_element(dims.begin(), dims.end());
    if (largest / 2 < least_extent) break;
    largest /= 2;
  }
  return dims;
}

Shape Draw::broadcast_from(const Shape& full) {
  if (chance(0.4)) return full;
  const int64_t rank = std::ssize(full);
  Shape dims = slice(full, chance(0.5) ? 0 : integer(0, rank), rank);
  for (int64_t& dim : dims) dim = chance(0.4) ? 1 : dim;
  return dims;
}

int64_t Draw::either_sign(int64_t position, int64_t count) {
  return chance(0.4) ? position - count : position;
}

Shape Draw::permutation(int64_t count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[integer(0, i)]);
  return order;
}

void Draw::attribute(const std::string& name, AttributeValue value) {
  sample_.attributes.insert_or_assign(name, std::move(value));
}

void Draw::flags_and_choices() {
  for (const AttributeSpec& spec : op_.attributes) {
    if (sample_.attributes.contains(spec.name)) continue;
    if (spec.is_flag) attribute(spec.name, integer(0, 1));
    if (!spec.choices.empty()) {
      attribute(spec.name, spec.choices[integer(0, std::ssize(spec.choices) - 1)]);
    }
  }
}

DType Draw::next_dtype() {
  if (next_dtype_) return *next_dtype_;
  const size_t position = sample_.inputs.size();
  const Input& spec = *op_.input_at(position);
  const size_t leader = spec.same_dtype_as.value_or(&spec - op_.inputs.data());
  std::vector<DType> others = spec.types.members();
  std::vector<DType> small = others;
  std::erase_if(others, [](DType each) { return is_floating(each) || is_small(each); });
  std::erase_if(small, [](DType each) { return !is_small(each); });
  if (leader < position && sample_.inputs[leader]) {
    next_dtype_ = sample_.inputs[leader]->dtype();
  } else if (!small.empty() && chance(0.15)) {
    next_dtype_ = small[integer(0, std::ssize(small) - 1)];
  } else if (others.empty() || chance(0.7)) {
    next_dtype_ = spec.default_dtype().value_or(DType::float64);
  } else {
    next_dtype_ = others[integer(0, std::ssize(others) - 1)];
  }
  return *next_dtype_;
}

DType Draw::dtype(TypeSet set) {
  const std::vector<DType> members = set.members();
  return members[integer(0, std::ssize(members) - 1)];
}

void Draw::input_codes(DType dtype, const Shape& shape, const Lod& lod) {
  const Tensor values = finite_values(dtype);
  Tensor tensor({dtype, shape, lod, layout_for(shape)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.copy(i, values, integer(0, values.size() - 1));
  input_tensor(share(std::move(tensor)));
}

void Draw::input(const Shape& shape, Range range, const Lod& lod) {
  const DType dtype = next_dtype();
  if (is_small(dtype)) return input_codes(dtype, shape, lod);
  Tensor tensor({dtype, shape, lod, layout_for(shape)});
  if (tensor.is_floating()) {
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, real(range.low, range.high));
  } else {
    const auto top = static_cast<int64_t>(std::min<uint64_t>(highest_integer(dtype), INT64_MAX));
    const int64_t low = std::clamp<int64_t>(std::ceil(range.low), lowest_integer(dtype), top);
    const int64_t high = std::clamp<int64_t>(std::floor(range.high), low, top);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, integer(low, high));
  }
  input_tensor(share(std::move(tensor)));
}

void Draw::input_of(const Shape& shape, const std::vector<int64_t>& values) {
  const TensorType type{next_dtype(), shape};
  if (is_small(type.dtype)) return input_codes(type.dtype, shape);
  input_tensor(share(is_floating(type.dtype)
                         ? Tensor(type, std::vector<double>(values.begin(), values.end()))
                         : Tensor(type, values)));
}

void Draw::input_tensor(TensorPtr tensor) {
  sample_.inputs.push_back(std::move(tensor));
  next_dtype_.reset();
}

Layout Draw::layout_for(const Shape& shape) {
  if (shape.size() < 2 || !chance(sample_.inputs.empty() ? 0.3 : 0.1)) return Layout::nchw;
  return pick({Layout::nhwc, Layout::nc4hw4, Layout::c4nhw4});
}

Sample draw_sample(const Op& op, RandomStream& random) {
  Draw draw(op, random);
  op.draw(draw);
  return draw.sample();
}

}  // namespace opconform
