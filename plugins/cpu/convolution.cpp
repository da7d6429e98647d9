// The Conv step: a product whose right factor is the image itself, or a direct depthwise kernel.
#include <algorithm>
#include <optional>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/product.hpp"
#include "plugins/cpu/staging.hpp"

namespace opconform::cpu {
namespace {

using lowering::Conv;

int64_t volume(const Conv& conv, int64_t lowering::WindowAxis::*extent) {
  return conv.axes[0].*extent * conv.axes[1].*extent * conv.axes[2].*extent;
}

int64_t input_plane(const Conv& conv) { return volume(conv, &lowering::WindowAxis::input); }
int64_t output_plane(const Conv& conv) { return volume(conv, &lowering::WindowAxis::output); }

int64_t input_planes(const Conv& conv) { return conv.batch * conv.groups * conv.in_channels; }

/// weights [out channel, depth] x image [depth, output position], where the depth runs through
/// channels and taps. The image matrix is never built: its axes are offsets into the planes.
ProductShape product_shape(const Conv& conv, const PlaneLayout& plane, const float* constant) {
  const int64_t channels = conv.out_channels;
  const int64_t depth = conv.in_channels * plane.taps.size();
  const int64_t outputs = output_plane(conv);
  const int64_t x_group = conv.in_channels * plane.size;
  // Small images are put side by side, so that the weights are read once for all of them.
  const int64_t joined = outputs < 64 ? conv.batch : 1;
  const int64_t apart = conv.batch / joined;
  const auto batch = [&](int64_t group_stride, bool per_image) {
    return Axis(apart, per_image ? conv.groups * group_stride : 0) *
           Axis(conv.groups, group_stride);
  };
  ProductShape shape{.a = {batch(channels * depth, false), {channels, depth}, {depth, 1}, constant},
                     .b = {batch(x_group, true),
                           Axis(joined, conv.groups * x_group) * plane.output_rows *
                               Axis(conv.axes[2].output, plane.output_step),
                           Axis(conv.in_channels, plane.size) * plane.taps},
                     .out = {batch(channels * outputs, true),
                             {channels, outputs},
                             Axis(joined, conv.groups * channels * outputs) * Axis(outputs, 1)}};
  if (conv.bias != lowering::no_buffer) {
    shape.bias = {batch(channels, false), {channels, 1}, {joined * outputs, 0}};
  }
  return shape;
}

class ProductConvolution : public Task {
 public:
  ProductConvolution(const Conv& conv, const lowering::Plan& plan, Device& device)
      : conv_(conv), device_(device) {
    if (!can_read_in_place(conv.axes)) {
      staging_.emplace(conv.axes, input_planes(conv));
      const int64_t size = input_planes(conv) * staging_->layout().size;
      std::fill_n(staged_.reserve(size), size, 0.0F);
    }
    const auto* constant = static_cast<const float*>(plan.buffers[conv.weights].constant_data());
    product_ = make_product(
        product_shape(conv, staging_ ? staging_->layout() : layout_in_place(conv.axes), constant),
        device);
  }

  void run(const Memory& memory) override {
    const float* x = memory.at(conv_.x);
    if (staging_) stage(x);
    product_->run({memory.at(conv_.weights), staging_ ? staged_.data() : x, memory.at(conv_.bias),
                   memory.at(conv_.y)});
  }

 private:
  void stage(const float* x) {
    const int64_t size = staging_->layout().size;
    device_.pool.run(input_planes(conv_), static_cast<double>(size) / 2,
                     [&](int64_t begin, int64_t end) {
                       staging_->copy(device_.kernels.matrix, x + begin * input_plane(conv_),
                                      end - begin, staged_.data() + begin * size);
                     });
  }

  const Conv& conv_;
  Device& device_;
  std::optional<Staging> staging_;
  AlignedBuffer<float> staged_;
  std::unique_ptr<Product> product_;
};

/// For groups with so few output channels that packing would cost more than the products. Each
/// group is staged just before it is used, and so stays in the cache.
class DepthwiseConvolution : public Task {
 public:
  static bool suits(const Conv& conv) { return conv.groups > 1 && conv.out_channels <= 4; }

  DepthwiseConvolution(const Conv& conv, Device& device)
      : conv_(conv), device_(device), staging_(conv.axes, input_planes(conv)) {
    const PlaneLayout& plane = staging_.layout();
    const Axis taps = Axis(conv.in_channels, plane.size) * plane.taps;
    for (int64_t t = 0; t < taps.size(); ++t) taps_.push_back(taps[t]);
    // The last vector of a row moves back to end with it. In a row shorter than a vector it runs
    // on instead, and the next row overwrites the extra lanes.
    const int64_t lanes = device.kernels.matrix.lanes;
    const int64_t width = conv.axes[2].output;
    for (int64_t row = 0; row < plane.output_rows.size(); ++row) {
      for (int64_t next = 0; next < width; next += lanes) {
        const int64_t column = std::min(next, std::max<int64_t>(width - lanes, 0));
        vectors_.push_back({plane.output_rows[row] + column, row * width + column});
      }
    }
    vectors_.resize(round_up(std::ssize(vectors_), filter_group), Move(vectors_.back()));
  }

  void run(const Memory& memory) override {
    const auto cycles =
        static_cast<double>(conv_.out_channels * std::ssize(vectors_) * (std::ssize(taps_) + 4));
    device_.pool.run(conv_.batch * conv_.groups, cycles,
                     [&](int64_t begin, int64_t end) { run_groups(memory, begin, end); });
  }

 private:
  /// Groups are counted through all images.
  void run_groups(const Memory& memory, int64_t begin, int64_t end) const {
    const MatrixKernels& kernels = device_.kernels.matrix;
    const int64_t group_size = conv_.in_channels * staging_.layout().size;
    const int64_t at_once = std::max<int64_t>(staging_.channels_at_once() / conv_.in_channels, 1);
    const int64_t outputs = output_plane(conv_);
    thread_local AlignedBuffer<float> buffer;
    float* staged = buffer.reserve(at_once * group_size + kernels.lanes);
    std::fill_n(staged, at_once * group_size + kernels.lanes, 0.0F);
    const float* weights = memory.at(conv_.weights);
    const float* bias = memory.at(conv_.bias);
    Filter filter{.taps = taps_.data(),
                  .tap_count = std::ssize(taps_),
                  .vectors = vectors_.data(),
                  .vector_count = std::ssize(vectors_),
                  .y = memory.at(conv_.y, begin * conv_.out_channels * outputs),
                  .y_size = (end - begin) * conv_.out_channels * outputs};
    int64_t channel = begin % conv_.groups * conv_.out_channels;
    for (int64_t first = begin; first < end; first += at_once) {
      const int64_t groups = std::min(at_once, end - first);
      staging_.copy(kernels, memory.at(conv_.x, first * conv_.in_channels * input_plane(conv_)),
                    groups * conv_.in_channels, staged);
      for (filter.x = staged; filter.x != staged + groups * group_size; filter.x += group_size) {
        for (int64_t c = 0; c < conv_.out_channels; ++c, ++channel) {
          filter.weights = weights + channel * filter.tap_count;
          filter.bias = bias != nullptr ? bias[channel] : 0;
          kernels.filter(filter);
          filter.y += outputs;
          filter.y_size -= outputs;
        }
        if (channel == conv_.groups * conv_.out_channels) channel = 0;
      }
    }
  }

  const Conv& conv_;
  Device& device_;
  Staging staging_;
  std::vector<int64_t> taps_;
  std::vector<Move> vectors_;
};

}  // namespace

std::unique_ptr<Task> make_task(const Conv& conv, const lowering::Plan& plan, Device& device) {
  if (DepthwiseConvolution::suits(conv))
    return std::make_unique<DepthwiseConvolution>(conv, device);
  return std::make_unique<ProductConvolution>(conv, plan, device);
}

}  // namespace opconform::cpu
