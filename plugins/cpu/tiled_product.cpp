// The packed, cache-blocked GEMM.
//
// A task owns a block of the output. For each slice of the depth, it packs its columns of b into
// panels that fit in the L2 cache, and sweeps them with strips of a few rows of a, which stay in
// L1. Tasks share nothing, and the order of each sum does not depend on how they are cut.
#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include <unistd.h>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/product_parts.hpp"

namespace opconform::cpu {
namespace {

constexpr int64_t max_slice_depth = 384;
/// Where b is read in place, each step of the depth is a stream for the prefetcher to follow.
constexpr int64_t streamed_slice_depth = 16;
/// The strips of a that are packed together, and those of a block that is not written in place.
constexpr int64_t packed_strips = 8;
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

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

/// Part `index` of `parts` nearly equal ones.
Range part_of(int64_t total, int64_t parts, int64_t index) {
  const int64_t first = total * index / parts;
  return {first, total * (index + 1) / parts - first};
}

/// Writes some lines and depths of one matrix of `factor` as [panel][depth][panel_width].
void pack_panels(const MatrixKernels& kernels, const Factor& factor, const float* matrix,
                 Range lines, Range depths, float* panels) {
  const int64_t width = kernels.panel_width;
  if (factor.depth.is_contiguous() && factor.lines.is_regular() && !factor.lines.is_contiguous()) {
    for (int64_t j = 0; j < lines.count; j += width) {
      const int64_t count = std::min(width, lines.count - j);
      float* panel = panels + j * depths.count;
      if (count < width) std::fill_n(panel, width * depths.count, 0.0F);
      kernels.transpose(matrix + factor.lines[lines.first + j] + depths.first,
                        factor.lines.stride(), panel, width, count, depths.count);
    }
    return;
  }
  std::array<int64_t, max_slice_depth> depth_room;  // NOLINT(*-member-init): only room.
  std::array<int64_t, max_pack_columns> line_room;  // NOLINT(*-member-init)
  const int64_t* depth_offsets =
      factor.depth.offsets(depths.first, depths.count, depth_room.data());
  for (int64_t j = 0; j < lines.count; j += max_pack_columns) {
    const int64_t count = std::min(max_pack_columns, lines.count - j);
    kernels.pack({matrix, depth_offsets, depths.count,
                  factor.lines.offsets(lines.first + j, count, line_room.data()), count},
                 panels + j * depths.count);
  }
}

/// A constant factor as [distinct matrix][slice][panel][depth][width].
class PackedFactor {
 public:
  PackedFactor() = default;

  /// pack(matrix, depths, to) writes all the panels of one slice.
  template <typename Pack>
  PackedFactor(const Factor& factor, int64_t width, int64_t slice_depth, const Pack& pack)
      : padded_lines_(round_up(factor.lines.size(), width)) {
    const int64_t depth = factor.depth.size();
    std::map<int64_t, int64_t> distinct;
    for (int64_t i = 0; i < factor.batch.size(); ++i) {
      const int64_t next = std::ssize(distinct) * padded_lines_ * depth;
      starts_.push_back(distinct.try_emplace(factor.batch[i], next).first->second);
    }
    data_.reserve(std::ssize(distinct) * padded_lines_ * depth);
    for (const auto& [from, to] : distinct) {
      for (int64_t k = 0; k < depth; k += slice_depth) {
        pack(factor.constant + from, Range{k, std::min(slice_depth, depth - k)},
             data_.data() + to + k * padded_lines_);
      }
    }
  }

  explicit operator bool() const { return !starts_.empty(); }

  const float* slice(int64_t batch, Range depths) const {
    return data_.data() + starts_[batch] + depths.first * padded_lines_;
  }

 private:
  int64_t padded_lines_ = 0;
  std::vector<int64_t> starts_;
  AlignedBuffer<float> data_;
};

struct Scratch {
  AlignedBuffer<float> a;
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
    pack_constants();
  }

  void run(const Operands& operands) const override {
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
    const Factor& a = shape_.a;
    const Factor& b = shape_.b;
    // Packing b does not pay if few strips read it.
    reads_b_in_place_ =
        b.constant == nullptr && b.lines.is_contiguous() && b.depth.is_regular() && strips_ <= 2;
    const bool streams = reads_b_in_place_ && b.depth.stride() > 128;
    const int64_t limit = streams ? streamed_slice_depth : max_slice_depth;
    slice_depth_ = ceil_div(shape_.depth(), ceil_div(shape_.depth(), limit));
    // A strip whose depths are far apart falls into few sets of the cache.
    packs_a_ = a.constant == nullptr && a.depth.is_regular() && a.depth.stride() >= 128 &&
               a.lines.is_contiguous() && strips_ > 2;
    if (shape_.bias && shape_.alpha == 1 && shape_.beta == 1) {
      if (shape_.bias->columns.is_contiguous()) {
        bias_ = Bias::as_addend;
      } else if (shape_.bias->columns.is_uniform() && shape_.bias->rows.is_contiguous()) {
        bias_ = Bias::per_row;
      }
    }
  }

  /// The fewest blocks that fit the cache, or a few more if the threads then finish sooner.
  void choose_blocks() {
    const int64_t columns = std::min(packed_floats() / slice_depth_, max_pack_columns);
    const int64_t min_columns = ceil_div(panels_, columns / kernels_.panel_width);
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

  void pack_constants() {
    const Factor& a = shape_.a;
    const Factor& b = shape_.b;
    if (b.constant != nullptr) {
      packed_b_ = {b, kernels_.panel_width, slice_depth_,
                   [&](const float* matrix, Range depths, float* to) {
                     pack_panels(kernels_, b, matrix, {0, shape_.columns()}, depths, to);
                   }};
    }
    if (a.constant != nullptr) {
      packed_a_ = {a, strip_rows, slice_depth_, [&](const float* matrix, Range depths, float* to) {
                     for (int64_t i = 0; i < shape_.rows(); ++i) {
                       float* line = to + place_in_panels(i, strip_rows, depths.count);
                       for (int64_t k = 0; k < depths.count; ++k) {
                         line[k * strip_rows] = matrix[a.lines[i] + a.depth[depths.first + k]];
                       }
                     }
                   }};
    }
  }

  // ---- Running ----

  static int64_t place_in_panels(int64_t line, int64_t width, int64_t depth) {
    return (line - line % width) * depth + line % width;
  }

  /// A last strip of under four rows would run at a fraction of the speed, so it borrows some.
  int64_t first_row(int64_t strip) const {
    if (strip == strips_) return shape_.rows();
    const int64_t row = strip * strip_rows;
    return strip > 0 ? std::min(row, shape_.rows() - 4) : row;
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
      strip.b = packed_b_.slice(block.batch, depths) + rest.first_column * depths.count;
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
    const int64_t width = kernels_.panel_width;
    const float* a = operands.a + shape_.a.batch[block.batch];
    int64_t* room = scratch.a_offsets.data();
    strip.a_offsets =
        packed_a_ || packs_a_
            ? Axis(max_slice_depth, packs_a_ ? width : strip_rows).offsets(0, depths.count, room)
            : shape_.a.depth.offsets(depths.first, depths.count, room);
    const int64_t end = strips.first + strips.count;
    int64_t packed_from = 0;
    for (int64_t s = strips.first; s < end; ++s) {
      const int64_t row = first_row(s);
      if (packs_a_ && (s - strips.first) % packed_strips == 0) {
        packed_from = row;
        const int64_t rows = first_row(std::min(s + packed_strips, end)) - row;
        pack_panels(kernels_, shape_.a, a, {row, rows}, depths,
                    scratch.a.reserve(round_up(rows, width) * depths.count));
      }
      strip.rows = static_cast<int>(first_row(s + 1) - row);
      for (int i = 0; i < strip.rows; ++i) {
        if (packed_a_) {
          strip.a[i] = packed_a_.slice(block.batch, depths) +
                       place_in_panels(row + i, strip_rows, depths.count);
        } else if (packs_a_) {
          strip.a[i] =
              scratch.a.data() + place_in_panels(row + i - packed_from, width, depths.count);
        } else {
          strip.a[i] = a + shape_.a.lines[row + i];
        }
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
  bool packs_a_ = false;
  Bias bias_ = Bias::afterwards;
  int64_t slice_depth_ = 0;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
  PackedFactor packed_a_;
  PackedFactor packed_b_;
};

}  // namespace

std::unique_ptr<Product> make_tiled_product(ProductShape shape, Device& device) {
  return std::make_unique<TiledProduct>(std::move(shape), device);
}

}  // namespace opconform::cpu
