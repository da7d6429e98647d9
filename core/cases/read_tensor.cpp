#include "core/cases/read_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/cases/sweep_inputs.hpp"
#include "core/cases/values.hpp"
#include "core/tensor/npy.hpp"
#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

const std::vector<std::string> source_keys{"data", "file", "fill", "ramp", "random"};

std::vector<std::string> value_keys() {
  std::vector<std::string> keys = source_keys;
  keys.emplace_back("set");
  return keys;
}

// Numbers go into integers while they all fit, so that no int64 passes through a double.
class NumberList {
 public:
  void add(const Field& field) {
    const json::Value& value = field.value();
    const bool* flag = value.boolean();
    const double real = flag != nullptr ? static_cast<double>(*flag) : field.real();
    reals_.push_back(real);
    if (const auto* written = std::get_if<json::Real>(&value.content)) {
      decimals_ = std::max(decimals_, written->decimals);
    }
    if (const auto* huge = std::get_if<uint64_t>(&value.content)) {
      has_huge_ = true;
      integers_.push_back(static_cast<int64_t>(*huge));
    } else if (const auto whole =
                   flag != nullptr ? std::optional<int64_t>(*flag) : value.integer()) {
      has_negative_ = has_negative_ || *whole < 0;
      if (*whole != 0 || !std::signbit(real)) integers_.push_back(*whole);
    }
  }

  source::Listed finish(Shape shape) && {
    if (integers_.size() < reals_.size() || (has_huge_ && has_negative_)) {
      return {share({{DType::float64, std::move(shape)}, std::move(reals_)}), decimals_};
    }
    const DType dtype = has_huge_ ? DType::uint64 : DType::int64;
    return {share({{dtype, std::move(shape)}, std::move(integers_)}), decimals_};
  }

 private:
  std::vector<double> reals_;
  std::vector<int64_t> integers_;
  bool has_huge_ = false;
  bool has_negative_ = false;
  int decimals_ = 0;
};

void add_nested(const Field& field, const Shape& shape, size_t depth, NumberList& numbers) {
  if (depth == shape.size()) return numbers.add(field);
  const json::Array* items = field.value().array();
  if (items == nullptr) field.fail_expecting(fmt::format("a list of {}", shape[depth]));
  if (std::ssize(*items) != shape[depth]) {
    field.fail(fmt::format("this list has {} entries, but the first at its depth has {}",
                           items->size(), shape[depth]));
  }
  for (const json::Value& item : *items) add_nested(field.child(item), shape, depth + 1, numbers);
}

source::Listed read_data(const Field& field) {
  Shape shape;
  for (const json::Array* items = field.value().array(); items != nullptr;) {
    shape.push_back(std::ssize(*items));
    items = items->empty() ? nullptr : items->front().array();
  }
  if (const auto problem = shape_problem(shape)) field.fail(*problem);
  NumberList numbers;
  add_nested(field, shape, 0, numbers);
  return std::move(numbers).finish(shape);
}

source::Listed read_numbers(const std::vector<Field>& fields) {
  NumberList numbers;
  for (const Field& field : fields) numbers.add(field);
  return std::move(numbers).finish({std::ssize(fields)});
}

source::Listed read_npy(const Field& field, std::optional<DType> dtype) {
  constexpr size_t header_room = 1 << 20;
  namespace fs = std::filesystem;
  const fs::path path = fs::path(field.place().document->path).parent_path() / field.string();
  try {
    return {share(parse_npy(read_file(path, max_elements * sizeof(double) + header_room), dtype))};
  } catch (const std::runtime_error& error) {
    field.fail(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

source::Ramp read_ramp(const Field& field) {
  field.allow_keys({"start", "steps"});
  const json::Value zero{int64_t{0}};
  std::vector<Field> numbers = field.require("steps").items();
  numbers.insert(numbers.begin(), field.find("start").value_or(field.child(zero)));
  return {read_numbers(numbers).values};
}

source::Sparse read_sparse(const Field& field) {
  field.allow_keys({"count", "axes"});
  const Field count = field.require("count");
  if (count.integer() < 2) count.fail("the count includes both ends, so it is at least 2");
  return {count.integer(), field.require("axes").integers()};
}

Source read_random(const Field& field) {
  field.allow_keys({"uniform", "normal", "integers", "choice", "sparse"}, "distribution");
  const auto members = field.members();
  if (members.size() != 1) field.fail("give one of uniform, normal, integers, choice and sparse");
  const auto& [kind, list] = members.front();
  if (kind == "sparse") return read_sparse(list);
  const std::vector<Field> items = list.items();
  if (kind == "choice") {
    if (items.empty()) list.fail("there is nothing to choose from");
    return source::Choice{read_numbers(items).values};
  }
  if (items.size() != 2) list.fail(fmt::format("{} takes two numbers, not {}", kind, items.size()));
  const double first = items[0].real();
  const double second = items[1].real();
  if (!std::isfinite(first) || !std::isfinite(second)) list.fail("both numbers must be finite");
  if (kind == "normal") {
    if (second < 0) items[1].fail("a standard deviation cannot be negative");
    return source::Normal{first, second};
  }
  if (kind == "uniform" && first <= second) return source::Uniform{first, second};
  if (kind == "integers" && items[0].integer() <= items[1].integer()) {
    return source::Integers{items[0].integer(), items[1].integer()};
  }
  list.fail("the low end is above the high end");
}

Source read_source(const std::string& key, const Field& field, std::optional<DType> dtype) {
  if (key == "data") return read_data(field);
  if (key == "file") return read_npy(field, dtype);
  if (key == "fill") return source::Fill{read_numbers({field})};
  if (key == "ramp") return read_ramp(field);
  return read_random(field);
}

Patch read_patch(const Field& field) {
  field.allow_keys({"at", "to"});
  const Field at = field.require("at");
  Region region{.is_flat = at.value().array() == nullptr};
  for (const Field& entry : region.is_flat ? std::vector{at} : at.items()) {
    const std::string* slice = entry.value().string();
    region.entries.push_back(slice != nullptr ? Region::Entry(*slice) : entry.integer());
  }
  return {std::move(region), read_numbers({field.require("to")}).values, at.place()};
}

Values read_values(const Field& object, bool is_expected, std::optional<DType> dtype) {
  Values values{source::Automatic{}, object.place()};
  for (const std::string& key : source_keys) {
    const std::optional<Field> field = object.find(key);
    if (!field) continue;
    if (!values.is_automatic()) field->fail("give only one of data, file, fill, ramp and random");
    if (is_expected && key == "random") {
      field->fail("expected values cannot be random; leave them to the reference");
    }
    values = {read_source(key, *field, dtype), field->place()};
  }
  if (const std::optional<Field> set = object.find("set")) {
    if (is_expected && values.is_automatic()) set->fail("give the other expected values too");
    for (const Field& item : set->items()) values.patches.push_back(read_patch(item));
  }
  return values;
}

std::optional<Values> read_gradient(const Field& field, bool is_expected,
                                    std::optional<DType> dtype) {
  if (const bool* wanted = field.value().boolean()) {
    return *wanted ? std::optional(Values{source::Automatic{}, field.place()}) : std::nullopt;
  }
  if (field.value().object() == nullptr) return Values{read_data(field), field.place()};
  field.allow_keys(value_keys());
  if (field.members().empty()) field.fail("give one of data, file, fill, ramp and random");
  return read_values(field, is_expected, dtype);
}

Shape shape_in_bytes(const Field& field, Shape shape, const quantised::BlockFormat& format) {
  if (shape.empty() || shape.back() % format.elements != 0)
    field.fail(fmt::format("the last axis must be whole blocks of {} weights", format.elements));
  shape.back() = shape.back() / format.elements * format.bytes;
  return shape;
}

std::optional<Shape> read_shape(const Field& tensor, const Values& values) {
  if (values.is_sweep()) return Shape{sweep_length(DType::float16)};
  if (const auto field = tensor.find("shape")) {
    Shape shape = field->integers();
    if (const auto problem = shape_problem(shape, max_packed_elements)) field->fail(*problem);
    check_fits(values, shape);
    const auto* blocks = std::get_if<source::Blocks>(&values.source);
    return blocks != nullptr ? shape_in_bytes(*field, shape, *blocks->format) : shape;
  }
  const auto* listed = std::get_if<source::Listed>(&values.source);
  return listed != nullptr ? std::optional(listed->values->shape()) : std::nullopt;
}

Layout read_layout(const Field& field, const std::optional<Shape>& shape) {
  const Layout layout = field.parsed(parse_layout);
  if (shape && !fits_layout(*shape, layout)) {
    field.fail(fmt::format("layout {} needs a batch and a channel axis, but the shape is {}",
                           name_of(layout), to_string(*shape)));
  }
  return layout;
}

Lod read_lod(const Field& field, const std::optional<Shape>& shape) {
  Lod lod;
  for (const Field& level : field.items()) {
    if (level.value().array() == nullptr) level.fail_expecting("a level, as in [[0, 2, 5]]");
    lod.push_back(level.integers());
  }
  if (const auto problem = shape ? lod_problem(lod, *shape) : std::nullopt) field.fail(*problem);
  return lod;
}

// That of an output is checked once the op has given its type.
View read_view(const Field& field, const TensorSpec& tensor, TensorRole role) {
  if (field.value().object() == nullptr)
    field.fail_expecting(R"({"strides": [...], "offset": N}; the name of a form goes on the case)");
  field.allow_keys({"strides", "offset"});
  const std::optional<Field> offset = field.find("offset");
  View view{field.require("strides").integers(), offset ? offset->integer() : 0};
  if (tensor.values.is_sweep()) field.fail("a sweep has no one shape to view");
  if (role == TensorRole::input && tensor.shape) {
    check_view(view,
               {tensor.dtype.value_or(DType::float32),
                *tensor.shape,
                {},
                tensor.layout.value_or(Layout::nchw)},
               false, field.place());
  }
  return view;
}

std::vector<std::string> keys_for(TensorRole role) {
  std::vector<std::string> keys = value_keys();
  keys.insert(keys.end(), {"shape", "dtype", "bits"});
  if (role != TensorRole::attribute)
    keys.insert(keys.end(), {"name", "grad", "lod", "layout", "view"});
  if (role == TensorRole::input) keys.insert(keys.end(), {"constant", "sweep", "blocks"});
  return keys;
}

Values read_sweep(const Field& tensor, const Field& field) {
  for (const auto& [key, member] : tensor.members()) {
    if (key == "shape" || key == "lod" || key == "bits" || key == "blocks" ||
        std::ranges::count(value_keys(), key) > 0)
      member.fail(fmt::format("a sweep has its own shape and values, so it takes no {}", key));
  }
  source::Sweep sweep;
  if (const bool* flag = field.value().boolean(); flag == nullptr || !*flag) {
    if (field.value().array() == nullptr) field.fail_expecting("true, or a list of numbers");
    for (const Field& mark : field.items()) {
      if (!std::isfinite(mark.real())) mark.fail_expecting("a finite number");
      sweep.marks.push_back(mark.real());
    }
  }
  if (sweep.marks.size() > most_sweep_marks)
    field.fail(fmt::format("a sweep takes at most {} numbers", most_sweep_marks));
  return {std::move(sweep), field.place()};
}

Values read_blocks(const Field& tensor, const Field& field, std::optional<DType> dtype) {
  Values values = read_values(tensor, false, dtype);
  if (!values.is_automatic() || dtype.value_or(DType::uint8) != DType::uint8)
    field.fail("blocks are drawn as uint8, so they take no other dtype and no other values");
  std::vector<std::string> known;
  for (const quantised::BlockFormat& format : quantised::block_formats()) {
    if (equal_ignoring_case(field.string(), format.name))
      return {source::Blocks{&format}, field.place(), std::move(values.patches)};
    known.emplace_back(format.name);
  }
  field.fail(unknown_word("block format", field.string(), known));
}

// One integer for each element, or bytes that hold them side by side, as frameworks save 4 bits.
TensorPtr values_of_bits(const Field& tensor, const Field& flag, const Tensor& codes, DType dtype) {
  const std::optional<Field> shape = tensor.find("shape");
  if (shape && bits_of(dtype) < 8 && !shape_problem(shape->integers())) {
    const TensorType type{dtype, shape->integers()};
    const bool is_packed =
        codes.size() == byte_size(type) && codes.size() < element_count(type.shape);
    if (is_packed && codes.dtype() == DType::uint8) return share(unpack(type, pack(codes)));
  }
  for (int64_t i = 0; i < codes.size() && bits_of(dtype) < 64; ++i) {
    // The pattern may have been saved in a signed type.
    const int64_t above = codes.integer(i) >> (bits_of(dtype) - 1);
    if (above < -1 || above > 1)
      flag.fail(fmt::format("{} is no pattern of {} bits", codes.element_text(i), bits_of(dtype)));
  }
  return share(from_codes(dtype, codes));
}

void read_as_bits(const Field& tensor, const Field& flag, std::optional<DType> dtype,
                  Values& values) {
  auto* listed = std::get_if<source::Listed>(&values.source);
  if (!dtype) flag.fail("give the dtype that these are the bits of");
  if (listed != nullptr && listed->values->dtype() == *dtype) return;
  if (listed == nullptr || listed->values->is_floating())
    flag.fail("bits are whole numbers, in data or in a file");
  *listed = {values_of_bits(tensor, flag, *listed->values, *dtype)};
}

Values read_own_values(const Field& tensor, TensorRole role, std::optional<DType> dtype) {
  const auto of_input = [&](std::string_view key) {
    return role == TensorRole::input ? tensor.find(key) : std::nullopt;
  };
  if (const auto sweep = of_input("sweep")) return read_sweep(tensor, *sweep);
  const auto blocks = of_input("blocks");
  Values values = blocks ? read_blocks(tensor, *blocks, dtype)
                         : read_values(tensor, role == TensorRole::output, dtype);
  if (const auto bits = tensor.find("bits"); bits && bits->boolean())
    read_as_bits(tensor, *bits, dtype, values);
  return values;
}

}  // namespace

TensorSpec read_tensor(const Field& field, TensorRole role) {
  if (field.value().object() == nullptr)
    field.fail_expecting(R"(a tensor, as in {"data": [1, 2]})");
  Mistakes mistakes;
  const auto read = [&](std::string_view key, const auto& take) {
    if (const auto member = field.find(key)) mistakes.attempt([&] { take(*member); });
  };
  TensorSpec tensor{.place = field.place()};
  const bool keys_are_known = mistakes.attempt([&] { field.allow_keys(keys_for(role)); });
  read("dtype", [&](const Field& dtype) { tensor.dtype = dtype.parsed(parse_dtype); });
  const bool has_values =
      mistakes.attempt([&] { tensor.values = read_own_values(field, role, tensor.dtype); });
  if (std::holds_alternative<source::Blocks>(tensor.values.source)) tensor.dtype = DType::uint8;
  mistakes.attempt([&] {
    tensor.shape = read_shape(field, tensor.values);
    // Otherwise the shape is likely to be missing only because of that other mistake.
    if (!tensor.shape && role != TensorRole::output && keys_are_known && has_values)
      field.fail("give a shape, data or a file");
  });
  read("name", [&](const Field& name) { tensor.name = name.string(); });
  read("constant", [&](const Field& constant) { tensor.constant = constant.boolean(); });
  read("grad", [&](const Field& grad) {
    tensor.gradient = read_gradient(grad, role == TensorRole::input, tensor.dtype);
  });
  read("layout", [&](const Field& layout) { tensor.layout = read_layout(layout, tensor.shape); });
  read("lod", [&](const Field& lod) { tensor.lod = read_lod(lod, tensor.shape); });
  read("view", [&](const Field& view) { tensor.view = read_view(view, tensor, role); });
  mistakes.raise();
  return tensor;
}

}  // namespace opconform
