// A case as its file states it, with `vary` expanded. Nothing here depends on precision or seed.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/cases/place.hpp"
#include "core/cases/region.hpp"
#include "core/ops/graph.hpp"
#include "core/ops/quantised/gguf_blocks.hpp"
#include "core/ops/tolerance.hpp"
#include "core/tensor/view.hpp"

namespace opconform {

/// Where a tensor's values come from. Numbers are held in a tensor of any dtype that keeps them
/// exactly, and take the operand's dtype later.
namespace source {

/// `data` or `file`.
struct Listed {
  TensorPtr values;
  int decimals = 0;  ///< The last decimal place written anywhere in it.
};
struct Fill {
  Listed value;
};
struct Ramp {
  TensorPtr start_and_steps;
};
struct Uniform {
  double low = -1;
  double high = 1;
};
struct Normal {
  double mean = 0;
  double deviation = 1;
};
struct Integers {
  int64_t low = 0;
  int64_t high = 0;
};
struct Choice {
  TensorPtr values;
};
/// Zeros, and in each slice along `axes` up to `count` values of ±1 and ±2, two of them at its
/// ends. Sums over such a slice are exact in every precision, so that one dropped term shows.
struct Sparse {
  int64_t count = 2;
  std::vector<int64_t> axes;
};
/// Every value of a 16-bit type, or a dense sample of float32. Its length follows the dtype.
struct Sweep {
  /// The sample has every value close to these.
  std::vector<double> marks;
};
/// Bytes that hold random weights in one of GGUF's formats.
struct Blocks {
  const quantised::BlockFormat* format = nullptr;
};
/// Nothing typed: random on [-1, 1] going into the op, or over all the values of a small type, and
/// the reference's coming out of it.
struct Automatic {};

}  // namespace source

using Source = std::variant<source::Automatic, source::Listed, source::Fill, source::Ramp,
                            source::Uniform, source::Normal, source::Integers, source::Choice,
                            source::Sparse, source::Sweep, source::Blocks>;

/// One entry of `set`: a value that is put over a part of the tensor.
struct Patch {
  Region region;
  TensorPtr value;
  Place place;
};

struct Values {
  bool is_automatic() const { return std::holds_alternative<source::Automatic>(source); }
  bool is_sweep() const { return std::holds_alternative<source::Sweep>(source); }
  /// Whether all its elements are drawn alike, so that any of them may stand for another.
  bool is_drawn() const;

  Source source;
  Place place;
  std::vector<Patch> patches;
};

struct TensorSpec {
  std::string name;
  /// Always known for an input. That of a sweep is only what it has in 16 bits.
  std::optional<Shape> shape;
  /// Absent on an input: it follows the precision. On an output: whatever the op gives.
  std::optional<DType> dtype;
  std::optional<Layout> layout;
  std::optional<Lod> lod;
  bool constant = false;
  Values values;
  std::optional<Values> gradient;
  Place place;
  std::optional<View> view;
};

struct OutputSpec {
  Wire wire;
  TensorSpec tensor;
};

struct NodeSpec {
  /// Its attributes lack those that are tensors, which may follow the precision.
  Node node;
  std::map<std::string, TensorSpec> tensor_attributes;
  /// Empty for a single op, and "" for an output that is left out.
  std::vector<std::string> output_names;
  Place place;
  std::map<std::string, Place> attribute_places;
};

struct Case {
  const Tolerance& tolerance(Precision precision) const {
    return tolerances.at(static_cast<size_t>(precision));
  }
  const OutputSpec* find_output(const Wire& wire) const;
  bool has_vendor_op() const;
  /// Whether it is a single op, whose first input is a sweep.
  bool is_sweep() const {
    return !is_graph && !inputs.empty() && inputs.front() && inputs.front()->values.is_sweep();
  }
  /// Whether some input has `grad`.
  bool has_gradients() const;
  bool has_views() const;
  /// Those that it lists; or only fp32, if no tensor follows the precision.
  std::vector<Precision> run_precisions() const;
  /// Those of them that are selected. A case that follows no precision runs under any selection.
  std::vector<Precision> run_precisions(const std::vector<Precision>& selected) const;
  SumBound sum_bound() const;

  std::string name;
  bool is_graph = false;
  /// A single op is one node, wired to the inputs in order.
  std::vector<NodeSpec> nodes;
  std::vector<std::optional<TensorSpec>> inputs;
  std::vector<OutputSpec> outputs;
  std::vector<Precision> precisions{all_precisions.begin(), all_precisions.end()};
  std::array<Tolerance, all_precisions.size()> tolerances{};
  bool strict = false;
  /// Its stated tolerance takes float32 arithmetic for granted. A coarser profile gets the derived.
  bool yields_to_profile = false;
  std::optional<SumBound> sums;
  std::vector<std::string> tags;
  std::string source;
  std::string note;
  Place place;
  Place tolerance_place;
  /// For every operand that can take it, and has no view of its own.
  std::optional<ViewForm> view_form;
  /// The call breaks a rule of its op, and a backend must not answer it.
  bool must_be_refused = false;
};

/// A case of one op, wired to `inputs`. Outputs are added with `add_output`.
Case single_op_case(std::string name, NodeSpec node, std::vector<std::optional<TensorSpec>> inputs);
/// Lists an output of a graph, and names it if its node has not.
TensorSpec& add_graph_output(Case& graph, const Wire& wire);
void add_output(Case& single_op, size_t position, TensorSpec tensor);

}  // namespace opconform
