#include "core/importer/stand_in.hpp"

#include <algorithm>
#include <cmath>

namespace opconform::importer {
namespace {

constexpr int64_t max_spelt_out = 16;
// A mask or a constant fill keeps its few values, infinities among them.
constexpr size_t max_choices = 4;

// ---- Known values

Source like(const Tensor& tensor) {
  if (!tensor.is_floating()) {
    const auto [low, high] = std::ranges::minmax(tensor.integers());
    // A uint64 above the range of int64 reads as negative.
    if (low < 0 && is_unsigned(tensor.dtype())) return source::Integers{0, INT64_MAX};
    return source::Integers{low, high};
  }
  std::vector<double> distinct;
  double low = infinity;
  double high = -infinity;
  for (const double value : tensor.reals()) {
    if (distinct.size() <= max_choices && std::ranges::count(distinct, value) == 0) {
      distinct.push_back(value);
    }
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (distinct.size() > max_choices && low <= high) return source::Uniform{low, high};
  return source::Choice{share({{tensor.dtype(), {std::ssize(distinct)}}, distinct})};
}

// ---- Unknown values. The step is not yet checked, so nothing here may assume that it is valid.

Shape shape_of(const Step& step, size_t i) {
  return i < step.inputs.size() && step.inputs[i] ? step.inputs[i]->type.shape : Shape{};
}

int64_t size_along(const Shape& shape, int64_t axis) {
  return is_axis(axis, std::ssize(shape)) ? shape[from_end(axis, std::ssize(shape))] : 1;
}

template <typename T>
T attribute_or(const Step& step, std::string_view name, T otherwise) {
  const auto found = step.attributes.find(name);
  const T* value = found == step.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value == nullptr ? otherwise : *value;
}

TensorPtr known_input(const Step& step, size_t i) {
  const bool is_known = i < step.inputs.size() && step.inputs[i] && step.inputs[i]->is_known();
  return is_known ? step.inputs[i]->load() : nullptr;
}

Source below(int64_t count) { return source::Integers{0, std::max<int64_t>(count - 1, 0)}; }

Source positive(const Step& /*step*/) { return source::Uniform{0.25, 4}; }
Source above_one(const Step& /*step*/) { return source::Uniform{1.125, 4}; }
Source near_one(const Step& /*step*/) { return source::Uniform{0.9375, 1.0625}; }
Source inside_unit(const Step& /*step*/) { return source::Uniform{-0.9375, 0.9375}; }
Source probability(const Step& /*step*/) { return source::Uniform{0.0625, 0.9375}; }
Source several_integers(const Step& /*step*/) { return source::Uniform{-8, 8}; }
Source small_scale(const Step& step) {
  const bool is_whole = step.inputs.at(1) && !is_floating(step.inputs[1]->type.dtype);
  return is_whole ? Source{source::Integers{1, 4}} : source::Uniform{0.0078125, 0.03125};
}
Source batch_index(const Step& step) { return below(size_along(shape_of(step, 0), 0)); }
Source class_index(const Step& step) { return below(size_along(shape_of(step, 0), 1)); }
Source cache_row(const Step& step) { return below(size_along(shape_of(step, 1), 0)); }

Source index_along_axis(const Step& step) {
  return below(size_along(shape_of(step, 0), attribute_or<int64_t>(step, "axis", 0)));
}

// One range serves all the coordinates of a tuple.
Source index_tuple(const Step& step) {
  const Shape data = shape_of(step, 0);
  const int64_t rank = std::ssize(data);
  const int64_t first = std::clamp<int64_t>(attribute_or<int64_t>(step, "batch_dims", 0), 0, rank);
  const Shape indexed =
      slice(data, first, std::min(rank, first + size_along(shape_of(step, 1), -1)));
  return below(indexed.empty() ? 1 : std::ranges::min(indexed));
}

Source one_hot_index(const Step& step) {
  const TensorPtr depth = known_input(step, 1);
  const bool is_usable = depth && depth->size() == 1 && (*depth)[0] >= 1 && (*depth)[0] < 0x1p31;
  return below(is_usable ? static_cast<int64_t>((*depth)[0]) : 1);
}

Source up_to(int64_t length) { return source::Integers{std::min<int64_t>(length, 1), length}; }

Source sequence_length(const Step& step) {
  return up_to(size_along(shape_of(step, 0), attribute_or<int64_t>(step, "time_axis", 0)));
}

Source step_count(const Step& step) {
  return up_to(size_along(shape_of(step, 0), attribute_or<int64_t>(step, "layout", 0)));
}

Source group_index(const Step& step) { return below(size_along(shape_of(step, 1), 0)); }
Source start_of_cache(const Step& /*step*/) { return below(1); }

Source key_length(const Step& step) { return up_to(size_along(shape_of(step, 1), -2)); }

Source region_corner(const Step& step) {
  const Shape image = shape_of(step, 0);
  const double side = static_cast<double>(std::min(size_along(image, -1), size_along(image, -2)));
  const double scale = attribute_or(step, "spatial_scale", 1.0F);
  return source::Uniform{0, scale > 0 ? side / scale : side};
}

// A base may be negative only under whole exponents, and near zero only under positive ones.
Source base_of_power(const Step& step) {
  const TensorPtr exponent = known_input(step, 1);
  for (int64_t i = 0; exponent && i < exponent->size(); ++i) {
    const double value = (*exponent)[i];
    if (value < 0 || value != std::trunc(value)) return positive(step);
  }
  return exponent ? Source{} : positive(step);
}

// On [-1, 1], every float would become the integer 0.
Source castable(const Step& step) {
  const DType to = attribute_or(step, "to", DType::float32);
  if (to == DType::boolean) return source::Integers{0, 1};
  return is_floating(to) ? Source{} : source::Uniform{0, 100};
}

struct Domain {
  std::vector<std::string_view> ops;
  std::vector<size_t> positions;
  Source (*source)(const Step&);
};

const std::vector<Domain> domains{
    {{"Sqrt", "Log", "Reciprocal", "ReduceLogSum", "Log1p"}, {0}, positive},
    {{"Div", "Mod"}, {1}, positive},
    {{"Pow"}, {0}, base_of_power},
    {{"Acosh"}, {0}, above_one},
    {{"Asin", "Acos", "Atanh"}, {0}, inside_unit},
    {{"Floor", "Ceil", "Round"}, {0}, several_integers},
    {{"Cast"}, {0}, castable},
    {{"Bernoulli"}, {0}, probability},
    {{"Dropout"}, {1}, probability},
    {{"NonMaxSuppression"}, {3}, probability},
    {{"ReduceProd", "CumProd"}, {0}, near_one},
    {{"BatchNormalization"}, {4}, positive},
    {{"Gather", "GatherElements", "ScatterElements"}, {1}, index_along_axis},
    {{"GatherND", "ScatterND"}, {1}, index_tuple},
    {{"OneHot"}, {0}, one_hot_index},
    {{"ReverseSequence"}, {1}, sequence_length},
    {{"LSTM", "GRU", "RNN"}, {4}, step_count},
    {{"GroupedMatMul"}, {2}, group_index},
    {{"TensorScatter"}, {2}, start_of_cache},
    {{"RoiAlign"}, {1}, region_corner},
    {{"RoiAlign"}, {2}, batch_index},
    {{"QuantizeLinear", "DequantizeLinear"}, {1}, small_scale},
    {{"QLinearMatMul", "QLinearConv"}, {1, 4}, small_scale},
    {{"QLinearMatMul", "QLinearConv"}, {6}, positive},
    {{"Attention"}, {6}, key_length},
    {{"RotaryEmbedding"}, {3}, cache_row},
    {{"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}, {1}, class_index},
    {{"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}, {2}, positive},
};

Source ordinary(DType dtype) {
  if (is_floating(dtype)) return {};
  if (bits_of(dtype) > 8) return source::Integers{0, 7};
  return source::Integers{lowest_integer(dtype), static_cast<int64_t>(highest_integer(dtype))};
}

// Of the model's data, only what decides a shape is kept.
Step as_known(const model::Trace& trace, const model::TracedStep& traced) {
  Step step{traced.op, traced.attributes, GraphValues(traced.inputs.size())};
  for (size_t i = 0; i < traced.inputs.size(); ++i) {
    if (!traced.inputs[i]) continue;
    const model::TracedTensor& tensor = trace.tensors[*traced.inputs[i]];
    const bool is_kept = tensor.origin != Origin::data || traced.op->input_at(i)->is_geometry;
    step.inputs[i] = std::make_shared<GraphValue>(
        GraphValue{tensor.type, is_kept ? tensor.load : nullptr, tensor.origin});
  }
  return step;
}

}  // namespace

Source domain_of(const Step& step, size_t position) {
  if (step.inputs[position]->type.dtype == DType::boolean) return {};
  for (const Domain& domain : domains) {
    if (std::ranges::count(domain.ops, step.op->name) > 0 &&
        std::ranges::count(domain.positions, position) > 0)
      return domain.source(step);
  }
  return {};
}

TensorSpec stand_in(const model::Trace& trace, const model::TracedStep& traced, size_t position) {
  const Step step = as_known(trace, traced);
  const GraphValue& value = *step.inputs[position];
  const Input& declared = *step.op->input_at(position);
  TensorSpec spec{.shape = value.type.shape, .dtype = value.type.dtype};
  spec.constant = value.origin == Origin::weights;
  if (value.is_known()) {
    TensorPtr tensor = value.load();
    const bool is_index = declared.default_dtype() == DType::int64;
    const bool is_spelt_out = declared.is_geometry || is_index || tensor->size() <= max_spelt_out;
    spec.values.source = is_spelt_out ? source::Listed{std::move(tensor)} : like(*tensor);
    return spec;
  }
  spec.values.source = domain_of(step, position);
  if (spec.values.is_automatic()) spec.values.source = ordinary(value.type.dtype);
  return spec;
}

}  // namespace opconform::importer
