// The packed, cache-blocked GEMM.
//
// A task owns a block of the output. For each slice of the depth, it packs its columns of b into
// panels that fit in the L2 cache, and sweeps them with strips of a few rows of a, which stay in
// L1. Tasks share nothing, and the order of each sum does not depend on how they are cut.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include <unistd.h>

#include "plugins/cpu/packed_factor.hpp"
#include "plugins/cpu/product_parts.hpp"

namespace opconform::cpu {
namespace {

/// Where b is read in place, each step of the depth is a stream for the prefetcher to follow. Only
/// the first strip waits for those, so the more strips follow it, the longer a slice may be.
int64_t streamed_slice_depth(int64_t strips) { return 48 * std::min<int64_t>(strips, 4); }
/// A strip of an image takes more cache lines for each step of the depth.
constexpr int64_t image_slice_depth = 256;
/// The most strips in a block that is not written in place.
constexpr int64_t max_buffered_strips = 64;

/// The floats of b that a task packs at a time: three eighths of the L2 cache.
int64_t packed_floats() {
  static const int64_t count = [] {
    int64_t bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return std::clamp<int64_t>(bytes > 0 ? bytes : 512 << 10, 256 << 10, 1024 << 10) * 3 / 32;
  }();
  return count;
}

/// Part `index` of `parts` nearly equal ones.
Range part_of(int64_t total, int64_t parts, int64_t index) {
  const int64_t first = total * index / parts;
  return {first, total * (index + 1) / parts - first};
}

struct Scratch {
  AlignedBuffer<float> b;
  AlignedBuffer<float> sums;
  std::array<int64_t, max_slice_depth> a_offsets{};
};

class TiledProduct : public Product {
 public:
  TiledProduct(ProductShape shape, Device& device)
      : shape_(std::move(shape)),
        kernels_(device.kernels.matrix),
        pool_(device.pool),
        strips_(ceil_div(shape_.rows(), strip_rows)),
        panels_(ceil_div(shape_.columns(), kernels_.panel_width)),
        writes_in_place_(shape_.out.columns.is_contiguous() && shape_.out.rows.is_regular()) {
    choose_methods();
    choose_blocks();
    choose_packing(device);
  }

  void run(const Operands& operands) override {
    if (packed_a_ && shape_.a.constant == nullptr) packed_a_->pack(operands.a);
    const int64_t blocks = row_blocks_ * column_blocks_;
    const int64_t tasks = shape_.batch() * blocks;
    pool_.run(tasks, cycles() / static_cast<double>(tasks), [&](int64_t begin, int64_t end) {
      thread_local Scratch scratch;
      for (int64_t task = begin; task < end; ++task) {
        run_task(operands, task / blocks, part_of(strips_, row_blocks_, task % row_blocks_),
                 part_of(panels_, column_blocks_, task % blocks / row_blocks_), scratch);
      }
    });
  }

 private:
  enum class Bias : uint8_t { afterwards, per_row, as_addend };

  // ---- Planning ----

  double cycles() const {
    const auto vectors = static_cast<double>(ceil_div(shape_.columns(), kernels_.lanes));
    const auto steps = static_cast<double>((shape_.rows() + 4) * (shape_.depth() + 4));
    return static_cast<double>(shape_.batch()) * (vectors * steps / 2 + 200);
  }

  void choose_methods() {
    const Factor& b = shape_.b;
    // Packing b does not pay if few strips read it, or if it is nearly as compact already.
    const bool compact = b.depth.stride() <= 128;
    const int64_t max_strips = compact && b.depth.stride() % kernels_.lanes == 0 ? 32 : 9;
    reads_b_in_place_ = b.constant == nullptr && b.lines.is_contiguous() && b.depth.is_regular() &&
                        strips_ <= max_strips;
    int64_t limit = shape_.a.depth.is_regular() ? max_slice_depth : image_slice_depth;
    if (reads_b_in_place_ && !compact) limit = streamed_slice_depth(strips_);
    slice_depth_ = ceil_div(shape_.depth(), ceil_div(shape_.depth(), limit));
    if (shape_.bias && shape_.alpha == 1 && shape_.beta == 1) {
      if (shape_.bias->columns.is_contiguous()) {
        bias_ = Bias::as_addend;
      } else if (shape_.bias->columns.is_uniform() && shape_.bias->rows.is_contiguous()) {
        bias_ = Bias::per_row;
      }
    }
  }

  int64_t max_block_columns() const {
    // One row reads b once. Unless a task has to pack it, only the sums need stay in the cache.
    if (shape_.rows() == 1 && (reads_b_in_place_ || shape_.b.constant != nullptr)) return 4096;
    return std::min(packed_floats() / slice_depth_, max_pack_columns);
  }

  /// The fewest blocks that fit the cache, or a few more if the threads then finish sooner.
  void choose_blocks() {
    const int64_t min_columns = ceil_div(panels_, max_block_columns() / kernels_.panel_width);
    const int64_t min_rows = writes_in_place_ ? 1 : ceil_div(strips_, max_buffered_strips);
    const int64_t threads = pool_.shares(cycles()) ? pool_.threads() : 1;
    // A block packs or fetches its part of b for the price of about one strip, and of a for half
    // a panel.
    double best = std::numeric_limits<double>::infinity();
    for (int64_t down = min_rows; down < min_rows + threads && down <= strips_; ++down) {
      for (int64_t across = min_columns; across < min_columns + threads && across <= panels_;
           ++across) {
        const auto rounds = static_cast<double>(ceil_div(shape_.batch() * down * across, threads));
        const double time = rounds * static_cast<double>(ceil_div(strips_, down) + 1) *
                            (static_cast<double>(ceil_div(panels_, across)) + 0.5);
        if (time >= best) continue;
        best = time;
        row_blocks_ = down;
        column_blocks_ = across;
      }
    }
  }

  void choose_packing(Device& device) {
    const Factor& a = shape_.a;
    // A strip that has a cache line for each depth does not stay in L1. One with a table of depths
    // is an image, whose taps share their lines.
    const bool spread_out = a.depth.is_regular() && a.depth.stride() > 8 && panels_ >= 3;
    if (a.constant != nullptr || spread_out) {
      packed_a_.emplace(a, PackedFactor::Side::left, slice_depth_, device);
      if (a.constant != nullptr) packed_a_->pack(a.constant);
    }
    if (shape_.b.constant != nullptr) {
      packed_b_.emplace(shape_.b, PackedFactor::Side::right, slice_depth_, device);
      packed_b_->pack(shape_.b.constant);
    }
  }

  // ---- Running ----

  /// A short strip waits for b, so the last few strips share the rows that are lacking.
  int64_t first_row(int64_t strip) const {
    const int64_t lacking = strips_ * strip_rows - shape_.rows();
    const int64_t short_strips = std::min(lacking, strips_);
    const int64_t passed = strip - (strips_ - short_strips);
    return strip * strip_rows - (passed > 0 ? lacking * passed / short_strips : 0);
  }

  void run_task(const Operands& operands, int64_t batch, Range strips, Range panels,
                Scratch& scratch) const {
    Block block{.batch = batch,
                .first_row = first_row(strips.first),
                .first_column = panels.first * kernels_.panel_width};
    block.rows = first_row(strips.first + strips.count) - block.first_row;
    block.columns =
        std::min(panels.count * kernels_.panel_width, shape_.columns() - block.first_column);
    // The padding keeps the rows of a buffer out of each other's cache sets.
    block.stride = writes_in_place_ ? shape_.out.rows.stride() : round_up(block.columns, 32) + 16;
    block.sums = writes_in_place_ ? operands.out + corner(shape_.out, block)
                                  : scratch.sums.reserve(block.rows * block.stride);
    for (int64_t k = 0; k < shape_.depth(); k += slice_depth_) {
      multiply_slice(operands, block, strips, {k, std::min(slice_depth_, shape_.depth() - k)},
                     scratch);
    }
    if (bias_ == Bias::afterwards) scale_block(kernels_, shape_, operands.bias, block);
    if (!writes_in_place_) store_block(kernels_, shape_, operands.out, block);
  }

  void multiply_slice(const Operands& operands, const Block& block, Range strips, Range depths,
                      Scratch& scratch) const {
    const int64_t width = kernels_.panel_width;
    // In place, a last vector that is not whole would be read past the end, so its panel is packed.
    int64_t in_place = reads_b_in_place_ ? block.columns : 0;
    if (in_place % kernels_.lanes != 0) in_place -= in_place % width;
    const float* b = operands.b + shape_.b.batch[block.batch];
    Strip strip{.depth = depths.count, .c_stride = block.stride};
    if (in_place > 0) {
      strip.columns = in_place;
      strip.b = b + shape_.b.depth[depths.first] + block.first_column;
      strip.b_depth_stride = shape_.b.depth.stride();
      strip.b_panel_stride = width;
      sweep(operands, block, strips, depths, strip, scratch);
    }
    if (in_place == block.columns) return;
    Block rest = block;
    rest.first_column += in_place;
    rest.sums += in_place;
    strip.columns = block.columns - in_place;
    strip.b_depth_stride = width;
    strip.b_panel_stride = width * depths.count;
    if (packed_b_) {
      strip.b = packed_b_->at(block.batch, depths, rest.first_column);
    } else {
      strip.b = scratch.b.reserve(round_up(strip.columns, width) * depths.count);
      pack_panels(kernels_, shape_.b, b, {rest.first_column, strip.columns}, depths,
                  scratch.b.data());
    }
    sweep(operands, rest, strips, depths, strip, scratch);
  }

  /// Runs each of `strips` along the panels that `strip` already names.
  void sweep(const Operands& operands, const Block& block, Range strips, Range depths, Strip& strip,
             Scratch& scratch) const {
    const float* a = operands.a + shape_.a.batch[block.batch];
    int64_t* room = scratch.a_offsets.data();
    strip.a_offsets = packed_a_ ? Axis(max_slice_depth, strip_rows).offsets(0, depths.count, room)
                                : shape_.a.depth.offsets(depths.first, depths.count, room);
    for (int64_t s = strips.first; s < strips.first + strips.count; ++s) {
      const int64_t row = first_row(s);
      strip.rows = static_cast<int>(first_row(s + 1) - row);
      for (int i = 0; i < strip.rows; ++i) {
        strip.a[i] =
            packed_a_ ? packed_a_->at(block.batch, depths, row + i) : a + shape_.a.lines[row + i];
      }
      aim(strip, operands.bias, block, row - block.first_row, depths.first == 0);
      kernels_.multiply(strip);
    }
  }

  /// Sets where a strip that starts `row` rows into the block goes, and what is added to it.
  void aim(Strip& strip, const float* bias, const Block& block, int64_t row, bool first) const {
    strip.c = block.sums + row * block.stride;
    if (!first) {
      strip.addend = strip.c;
      strip.addend_stride = block.stride;
    } else if (bias_ != Bias::afterwards) {
      strip.addend_stride = shape_.bias->rows.stride();
      bias += corner(*shape_.bias, block) + row * strip.addend_stride;
      (bias_ == Bias::per_row ? strip.row_bias : strip.addend) = bias;
    }
  }

  ProductShape shape_;
  const MatrixKernels& kernels_;
  ThreadPool& pool_;
  int64_t strips_;
  int64_t panels_;
  bool writes_in_place_;
  bool reads_b_in_place_ = false;
  Bias bias_ = Bias::afterwards;
  int64_t slice_depth_ = 0;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
  std::optional<PackedFactor> packed_a_;
  std::optional<PackedFactor> packed_b_;
};

}  // namespace

std::unique_ptr<Product> make_tiled_product(ProductShape shape, Device& device) {
  return std::make_unique<TiledProduct>(std::move(shape), device);
}

}  // namespace opconform::cpu
