#include "core/fuzz/resize.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "core/ops/evaluate.hpp"

namespace opconform::fuzz {
namespace {

// Every subset of them is tried.
constexpr size_t most_tied = 8;

bool names_axes(const std::string& name) {
  return name == "axis" || name == "axes" || name == "perm";
}

bool is_integer_list(const Sketch& sketch, size_t input) {
  const TensorPtr& tensor = sketch.inputs[input];
  return tensor && !sketch.is_data(input) && !tensor->is_floating() && tensor->rank() <= 1;
}

// The last sequence takes up the difference.
Lod lod_for_rows(Lod lod, int64_t rows) {
  if (lod.empty()) return lod;
  for (int64_t& offset : lod.back()) offset = std::min(offset, rows);
  lod.back().back() = rows;
  return lod;
}

Tensor with_length(const Tensor& tensor, int64_t axis, int64_t length, Keep keep) {
  TensorType type = tensor.type();
  type.shape[axis] = length;
  type.lod = lod_for_rows(type.lod, type.shape[0]);
  Tensor resized(type);
  const AxisSplit from(tensor.shape(), axis);
  const int64_t skipped = keep == Keep::back ? std::max<int64_t>(from.length - length, 0) : 0;
  for (int64_t i = 0; i < resized.size(); ++i) {
    if (from.length > 0) {
      const int64_t row = i / from.inner;
      const int64_t along = (row % length + skipped) % from.length;
      resized.copy(i, tensor, from.flat(row / length, along, i % from.inner));
    } else if (resized.is_floating()) {
      resized.set(i, static_cast<double>(1 + i % 5));
    }
  }
  return resized;
}

void set_size(Sketch& sketch, const Size& size, int64_t value, Keep keep) {
  if (size.kind == Size::Kind::attribute) {
    AttributeValue& attribute = sketch.attributes.at(size.attribute);
    auto* list = std::get_if<Shape>(&attribute);
    (list != nullptr ? (*list)[size.index] : std::get<int64_t>(attribute)) = value;
    return;
  }
  TensorPtr& input = sketch.inputs[size.input];
  if (size.kind == Size::Kind::dimension) {
    input = share(with_length(*input, size.index, value, keep));
  } else if (size.index < input->size()) {  // The list itself may have been cut.
    Tensor list = *input;
    list.set_integer(size.index, value);
    input = share(std::move(list));
  }
}

// The sizes that may have to change in proportion, equal ones first.
std::vector<Size> possible_ties(const Sketch& sketch, const Size& size, int64_t target) {
  std::vector<Size> ties = sizes_of(sketch);
  std::erase_if(ties, [&](const Size& other) {
    if (other == size) return true;
    if (other.value == size.value) return false;
    const bool is_multiple = size.value > 1 && other.value > 0 && other.value % size.value == 0;
    return !is_multiple || target == 0;
  });
  std::ranges::stable_sort(ties, {}, &Size::value);
  ties.resize(std::min(ties.size(), most_tied));
  return ties;
}

// Whether the constraints hold, if need be once indices are wrapped into an axis of this length.
bool fit_indices(Sketch& sketch, int64_t length) {
  try {
    check_call(*sketch.op, sketch.attributes, sketch.inputs, sketch.listed_outputs);
    return true;
  } catch (const InvalidCall& error) {
    for (size_t i = 0; i < sketch.inputs.size() && length > 0; ++i) {
      if (!sketch.is_data(i) || sketch.op->input_at(i)->name != error.subject) continue;
      Tensor indices = *sketch.inputs[i];
      if (indices.is_floating()) break;
      for (int64_t k = 0; k < indices.size(); ++k) {
        indices.set_integer(k, indices.integer(k) % length);
      }
      sketch.inputs[i] = share(std::move(indices));
      return checked_call(sketch).has_value();
    }
    return false;
  }
}

// ---- Removing an axis

Tensor without_axis(const Tensor& tensor, int64_t axis) {
  const Tensor slice = with_length(tensor, axis, 1, Keep::front);
  TensorType type = slice.type();
  type.shape.erase(type.shape.begin() + axis);
  if (axis == 0) type.lod.clear();
  if (!fits_layout(type.shape, type.layout)) type.layout = Layout::nchw;
  return retyped(slice, type);
}

Shape renumbered(Shape axes, int64_t gone, int64_t rank) {
  std::erase_if(axes, [&](int64_t axis) { return from_end(axis, rank) == gone; });
  for (int64_t& axis : axes) {
    if (axis > gone) --axis;
    if (axis < gone - rank) ++axis;
  }
  return axes;
}

// A list has one or two entries for each axis that it covers, and covers those from `first` on.
std::vector<int64_t> surviving_entries(int64_t count, int64_t gone, int64_t rank, int64_t first) {
  std::vector<int64_t> kept(count);
  std::iota(kept.begin(), kept.end(), 0);
  const int64_t covered = rank - first;
  if (gone >= first && (count == covered || count == 2 * covered)) {
    std::erase_if(kept, [&](int64_t i) { return i % covered == gone - first; });
  }
  return kept;
}

void remove_from_attributes(Sketch& sketch, int64_t gone, int64_t rank, int64_t first) {
  for (auto& [name, value] : sketch.attributes) {
    if (auto* list = std::get_if<Shape>(&value)) {
      Shape kept;
      for (const int64_t i : surviving_entries(std::ssize(*list), gone, rank, first)) {
        kept.push_back((*list)[i]);
      }
      *list = names_axes(name) ? renumbered(*list, gone, rank) : kept;
    } else if (auto* axis = std::get_if<int64_t>(&value); axis != nullptr && names_axes(name)) {
      const Shape moved = renumbered({*axis}, gone, rank);
      *axis = moved.empty() ? 0 : moved.front();
    }
  }
}

void remove_from_geometry(Sketch& sketch, int64_t gone, int64_t rank, int64_t first) {
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    if (!sketch.inputs[i] || sketch.is_data(i) || sketch.inputs[i]->rank() != 1) continue;
    const Tensor& list = *sketch.inputs[i];
    if (names_axes(sketch.op->input_at(i)->name)) {
      const Shape axes = renumbered(list.integers(), gone, rank);
      sketch.inputs[i] = share({{list.dtype(), {std::ssize(axes)}}, axes});
      continue;
    }
    const std::vector<int64_t> kept = surviving_entries(list.size(), gone, rank, first);
    Tensor shorter({list.dtype(), {std::ssize(kept)}});
    for (int64_t k = 0; k < shorter.size(); ++k) shorter.copy(k, list, kept[k]);
    sketch.inputs[i] = share(std::move(shorter));
  }
}

/// For each input, the axis that it loses, or a negative number.
using Losses = std::vector<int64_t>;

// The other inputs may have the axis too, counted from the front or from the end.
std::set<Losses> alignments(const Sketch& sketch, size_t input, int64_t axis) {
  const int64_t rank = sketch.inputs[input]->rank();
  Losses alone(sketch.inputs.size(), -1);
  alone[input] = axis;
  Losses same_rank = alone;
  Losses front = alone;
  Losses back = alone;
  for (size_t i = 0; i < alone.size(); ++i) {
    if (!sketch.is_data(i)) continue;
    const int64_t other_rank = sketch.inputs[i]->rank();
    if (other_rank == rank) same_rank[i] = axis;
    if (other_rank > axis) front[i] = axis;
    back[i] = std::max<int64_t>(axis + other_rank - rank, -1);
  }
  return {alone, same_rank, front, back};
}

void add_removals(const Sketch& sketch, size_t input, int64_t axis, std::vector<Sketch>& all) {
  const int64_t rank = sketch.inputs[input]->rank();
  for (const Losses& losses : alignments(sketch, input, axis)) {
    Sketch cut = sketch;
    for (size_t i = 0; i < losses.size(); ++i) {
      if (losses[i] >= 0) cut.inputs[i] = share(without_axis(*cut.inputs[i], losses[i]));
    }
    // Lists cover all the axes, or the spatial ones.
    for (const int64_t first : {0, 2}) {
      Sketch& adjusted = all.emplace_back(cut);
      remove_from_attributes(adjusted, axis, rank, first);
      remove_from_geometry(adjusted, axis, rank, first);
    }
    all.push_back(std::move(cut));
  }
}

}  // namespace

std::vector<Size> sizes_of(const Sketch& sketch) {
  std::vector<Size> sizes;
  for (size_t i = 0; i < sketch.inputs.size(); ++i) {
    const TensorPtr& input = sketch.inputs[i];
    for (int64_t axis = 0; input && axis < input->rank(); ++axis) {
      sizes.push_back({Size::Kind::dimension, i, "", axis, input->dim(axis)});
    }
    if (!is_integer_list(sketch, i) || names_axes(sketch.op->input_at(i)->name)) continue;
    for (int64_t k = 0; k < input->size(); ++k) {
      sizes.push_back({Size::Kind::entry, i, "", k, input->integer(k)});
    }
  }
  for (const auto& [name, value] : sketch.attributes) {
    if (names_axes(name) || sketch.op->find_attribute(name)->is_flag) continue;
    Shape entries;
    if (const auto* list = std::get_if<Shape>(&value)) entries = *list;
    if (const auto* number = std::get_if<int64_t>(&value)) entries = {*number};
    for (int64_t k = 0; k < std::ssize(entries); ++k) {
      sizes.push_back({Size::Kind::attribute, 0, name, k, entries[k]});
    }
  }
  // Negative numbers count from an end, and huge ones stand for it.
  std::erase_if(sizes,
                [](const Size& size) { return size.value < 0 || size.value > max_elements; });
  return sizes;
}

std::vector<Sketch> resizings(const Sketch& sketch, const Size& size, int64_t target, Keep keep,
                              size_t most) {
  const std::vector<Size> ties = possible_ties(sketch, size, target);
  std::vector<uint32_t> subsets(size_t{1} << ties.size());
  std::iota(subsets.begin(), subsets.end(), 0);
  std::ranges::stable_sort(subsets, {}, [](uint32_t subset) { return std::popcount(subset); });

  Sketch start = sketch;
  set_size(start, size, target, keep);
  // Tied axes of one tensor multiply, so that a set of them can grow far more than one does.
  const int64_t element_limit = 16 * std::max(start.input_elements(), sketch.input_elements()) + 16;
  std::vector<Sketch> found;
  for (const uint32_t subset : subsets) {
    Sketch changed = start;
    for (size_t k = 0; k < ties.size() && changed.input_elements() <= element_limit; ++k) {
      if ((subset >> k & 1U) == 0) continue;
      const int64_t multiple = size.value > 0 ? ties[k].value / size.value : 1;
      set_size(changed, ties[k], multiple * target, keep);
    }
    if (changed.input_elements() > element_limit || !fit_indices(changed, target)) continue;
    found.push_back(std::move(changed));
    if (found.size() == most) break;
  }
  return found;
}

std::vector<Sketch> joint_reductions(const Sketch& sketch) {
  const std::vector<Size> sizes = sizes_of(sketch);
  std::vector<Sketch> all;
  for (const Size& whole : sizes) {
    for (const Size& part : sizes) {
      if (whole.kind != Size::Kind::dimension || part.kind == Size::Kind::dimension) continue;
      if (part.value < 2 || part.value >= whole.value) continue;
      Sketch& reduced = all.emplace_back(sketch);
      set_size(reduced, part, part.value - part.value / 2, Keep::front);
      set_size(reduced, whole, whole.value - part.value / 2, Keep::front);
    }
  }
  return all;
}

std::vector<Sketch> axis_removals(const Sketch& sketch) {
  std::vector<Sketch> all;
  for (const Size& size : sizes_of(sketch)) {
    if (size.kind == Size::Kind::dimension && size.value == 1 && sketch.is_data(size.input)) {
      add_removals(sketch, size.input, size.index, all);
    }
  }
  return all;
}

}  // namespace opconform::fuzz
