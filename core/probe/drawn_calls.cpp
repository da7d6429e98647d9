#include "core/probe/drawn_calls.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "core/fuzz/variation.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::probe {
namespace {

constexpr int64_t most_elements = 2048;
// After so many, the op is taken to be one of integers.
constexpr size_t draws_without_floats = 16;

// In a sketch, float64 stands for the precision.
bool shows_rounding(const fuzz::Sketch& sketch) {
  const std::optional<Call> call = fuzz::checked_call(sketch);
  if (!call || storage_dtype(*call) != DType::float64) return false;
  if (call->is_random() || sketch.op->has_data_shapes()) return false;
  const int64_t results = element_count(call->output_types.at(0).shape);
  return results > 0 && std::max(results, sketch.input_elements()) <= most_elements;
}

// Calls as models make them. The op's own draw is too small for a matrix unit or a Winograd tile,
// and a backend may decline most of its ranks and attributes.
std::vector<Sample> layers_of(const Op& op) {
  RandomStream random(0, "probe/layer");
  const auto data = [&](const Shape& shape) {
    std::vector<double> values(element_count(shape));
    std::ranges::generate(values, [&] { return random.uniform(-1, 1); });
    return tensor_of(DType::float64, shape, std::move(values));
  };
  if (op.name == "Gemm") return {{{}, {data({16, 64}), data({64, 16}), data({16})}}};
  if (is_one_of(op, {"Conv", "ConvTranspose"}))
    return {{{}, {data({1, 16, 6, 6}), data({16, 16, 3, 3}), data({16})}}};
  if (op.name == "AveragePool") return {{{{"kernel_shape", Shape{3, 3}}}, {data({1, 8, 9, 9})}}};
  if (op.name != "Resize") return {};
  std::vector<Sample> resizes;
  for (const std::string mode : {"linear", "cubic"}) {
    for (const std::string placing : {"half_pixel", "align_corners"}) {
      // Libraries have other kernels for small images.
      for (const int64_t side : {11, 67}) {
        const Tensor sizes({DType::int64, {4}}, Shape{1, 1, side, side + 2});
        resizes.push_back({{{"mode", mode}, {"coordinate_transformation_mode", placing}},
                           {data({1, 1, 5, 7}), nullptr, nullptr, share(sizes)}});
      }
    }
  }
  return resizes;
}

std::vector<fuzz::Sketch> draw_sketches(const Op& op) {
  const size_t wanted = std::min<size_t>(28 + 8 * op.attributes.size(), 92);
  std::vector<fuzz::Sketch> sketches;
  for (size_t i = 0; i < 4 * wanted && sketches.size() < wanted; ++i) {
    fuzz::Sketch sketch = fuzz::draw_sketch(op, fmt::format("profile/{}/{}", op.name, i), 0);
    if (shows_rounding(sketch)) sketches.push_back(std::move(sketch));
    if (sketches.empty() && i == draws_without_floats) break;
  }
  for (Sample& layer : layers_of(op)) {
    sketches.push_back({std::move(layer), &op});
    sketches.back().sums = SumBound::random;
  }
  return sketches;
}

// Drawing takes longer than running and judging.
const std::vector<fuzz::Sketch>& sketches_of(const Op& op) {
  static std::mutex mutex;
  static std::map<const Op*, std::vector<fuzz::Sketch>> drawn;
  const std::scoped_lock lock(mutex);
  const auto found = drawn.find(&op);
  return found != drawn.end() ? found->second : drawn.emplace(&op, draw_sketches(op)).first->second;
}

// A tensor with a dtype of its own is rounded too, since a sketch's values need not be.
void narrow_to(DType dtype, TensorPtr& tensor) {
  if (!tensor || !tensor->is_floating()) return;
  TensorType type = tensor->type();
  if (type.dtype == DType::float64) type.dtype = dtype;
  tensor = share(rounded(Tensor(std::move(type), tensor->reals())));
}

Call call_in(DType dtype, fuzz::Sketch sketch) {
  for (TensorPtr& input : sketch.inputs) narrow_to(dtype, input);
  for (auto& [name, value] : sketch.attributes) {
    if (auto* tensor = std::get_if<TensorPtr>(&value)) narrow_to(dtype, *tensor);
  }
  return check_call(*sketch.op, sketch.attributes, sketch.inputs, sketch.listed_outputs);
}

bool has_any_gradient(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (has_gradient(call, i)) return takes_gradient(call, 0);
  }
  return false;
}

Operands random_gradients(const Call& call, RandomStream& random) {
  Operands incoming(call.wanted_outputs.size());
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (!call.wants_output(i) || !takes_gradient(call, i)) continue;
    Tensor gradient(call.output_types[i]);
    for (int64_t k = 0; k < gradient.size(); ++k) gradient.set(k, random.uniform(-1, 1));
    incoming[i] = share(rounded(std::move(gradient)));
  }
  return incoming;
}

}  // namespace

std::vector<Experiment> drawn_calls(const Subject& subject) {
  RandomStream random(0, "probe/gradients");
  std::vector<Experiment> experiments;
  size_t number = 0;
  for (const fuzz::Sketch& sketch : sketches_of(*subject.op)) {
    Experiment experiment{.call = call_in(subject.dtype, sketch), .number = number++};
    experiment.call.arithmetic.sums = sketch.sums;
    if (storage_dtype(experiment.call) != subject.dtype) continue;
    if (subject.direction == Direction::backward) {
      if (!has_any_gradient(experiment.call)) continue;
      experiment.incoming = random_gradients(experiment.call, random);
    }
    experiments.push_back(std::move(experiment));
  }
  return experiments;
}

}  // namespace opconform::probe
