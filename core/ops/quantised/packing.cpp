// Small codes, packed into the bits of bytes or of 32-bit words.
#include <bit>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::quantised {
namespace {

constexpr TypeSet word_types{DType::uint8, DType::uint32};

// `size` codes are the digits of one number, which takes `width` bits of the stream.
struct Grouping {
  int64_t words(int64_t codes, DType word) const {
    return ((codes + size - 1) / size * width + bits_of(word) - 1) / bits_of(word);
  }

  int64_t radix = 2;
  int64_t size = 1;
  /// How many numbers there are.
  int64_t limit = 1;
  int64_t width = 0;
};

std::optional<Grouping> grouping_of(int64_t radix, int64_t size) {
  if (radix < 2 || radix > 256 || size < 1) return std::nullopt;
  Grouping grouping{radix, size};
  for (int64_t k = 0; k < size; ++k) {
    if (grouping.limit > INT64_MAX / radix) return std::nullopt;
    grouping.limit *= radix;
  }
  grouping.width = std::bit_width(static_cast<uint64_t>(grouping.limit - 1));
  return grouping;
}

std::optional<Grouping> grouping_of(const Call& call) {
  if (call.has("bits") == call.has("radix") || call.has("radix") != call.has("group_size"))
    return std::nullopt;
  if (call.has("radix")) return grouping_of(call.integer("radix"), call.integer("group_size"));
  const int64_t bits = call.integer("bits");
  return bits >= 1 && bits <= 8 ? grouping_of(int64_t{1} << bits, 1) : std::nullopt;
}

// The codes of one group, and the bits that hold them.
struct PackedGroup {
  /// The flat index of each code. The last group of a row may have fewer.
  std::vector<int64_t> codes;
  /// For each bit from the lowest, the flat index of its word and its place in that.
  std::vector<std::pair<int64_t, int64_t>> bits;
};

void for_each_group(const Call& call, const Shape& unpacked, const Tensor& packed,
                    const std::function<void(const PackedGroup&)>& visit) {
  const Grouping grouping = grouping_of(call).value();
  const AxisSplit codes(unpacked, call.axis());
  const AxisSplit words(packed.shape(), call.axis());
  const int64_t word_bits = bits_of(packed.dtype());
  PackedGroup group;
  for (int64_t row = 0; codes.length > 0 && row < codes.outer * codes.inner; ++row) {
    const int64_t before = row / codes.inner;
    const int64_t after = row % codes.inner;
    for (int64_t first = 0, bit = 0; first < codes.length; first += grouping.size) {
      group.codes.clear();
      group.bits.clear();
      for (int64_t k = first; k < std::min(first + grouping.size, codes.length); ++k)
        group.codes.push_back(codes.flat(before, k, after));
      for (int64_t k = 0; k < grouping.width; ++k, ++bit)
        group.bits.emplace_back(words.flat(before, bit / word_bits, after), bit % word_bits);
      visit(group);
    }
  }
}

void pack_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const int64_t radix = grouping_of(call)->radix;
  for_each_group(call, x.shape(), y[0].values(), [&](const PackedGroup& group) {
    int64_t number = 0;
    for (size_t k = group.codes.size(); k-- > 0;)
      number = number * radix + x.integer(group.codes[k]);
    for (const auto& [word, place] : group.bits) {
      y[0].set_integer(word, y[0].values().integer(word) | (number & 1) << place);
      number >>= 1;
    }
  });
}

void unpack_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const Grouping grouping = grouping_of(call).value();
  for_each_group(call, y[0].shape(), x, [&](const PackedGroup& group) {
    int64_t number = 0;
    for (size_t k = group.bits.size(); k-- > 0;)
      number = number << 1 | (x.integer(group.bits[k].first) >> group.bits[k].second & 1);
    const bool is_valid = number < grouping.limit;
    for (const int64_t code : group.codes) {
      y[0].set_integer(code, number % grouping.radix);
      if (!is_valid) y[0].waive(code, Waiver::undefined);
      number /= grouping.radix;
    }
  });
}

std::vector<TensorType> with_length(const Call& call, DType dtype, int64_t length) {
  Shape shape = call.input(0).shape();
  shape[call.axis()] = length;
  return {{dtype, shape}};
}

Violation check_codes(const Call& call) {
  const int64_t radix = grouping_of(call)->radix;
  for (const int64_t code : call.input(0).integers()) {
    if (code >= radix) return fmt::format("it has {}, and the radix is {}", code, radix);
  }
  return std::nullopt;
}

Violation check_word_count(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t wanted = grouping_of(call)->words(call.input(1).integer(0), x.dtype());
  return unless(x.dim(call.axis()) == wanted, "it has {}, not {}", x.dim(call.axis()), wanted);
}

Grouping draw_grouping(Draw& draw) {
  if (draw.chance(0.6)) {
    const int64_t bits = draw.integer(1, 8);
    draw.attribute("bits", bits);
    return grouping_of(int64_t{1} << bits, 1).value();
  }
  const auto [radix, size] =
      draw.pick<std::pair<int64_t, int64_t>>({{3, 5}, {5, 3}, {11, 2}, {10, 18}, {4, 3}});
  draw.attribute("radix", radix);
  draw.attribute("group_size", size);
  return grouping_of(radix, size).value();
}

void draw_pack(Draw& draw) {
  const Shape shape = draw.shape(1);
  draw.attribute("axis", draw.axis(std::ssize(shape)));
  if (draw.chance(0.4)) draw.attribute("output_type", DType::uint32);
  draw.input(shape, {0, static_cast<double>(draw_grouping(draw).radix - 1)});
}

void draw_unpack(Draw& draw) {
  Shape shape = draw.shape(1);
  const int64_t axis = draw.integer(0, std::ssize(shape) - 1);
  const int64_t count = shape[axis];
  draw.attribute("axis", draw.either_sign(axis, std::ssize(shape)));
  shape[axis] = draw_grouping(draw).words(count, draw.next_dtype());
  draw.input(shape, {0, 0x1p32});
  draw.input_of({}, {count});
}

Op packing(Op op) {
  op.family = "Quantised";
  op.allowance = "None.";
  op.outputs = {{"Y"}};
  op.attributes.insert(op.attributes.begin(),
                       {attribute("axis", -1), optional_attribute("bits", AttributeKind::integer),
                        optional_attribute("group_size", AttributeKind::integer),
                        optional_attribute("radix", AttributeKind::integer)});
  op.constraints.insert(
      op.constraints.begin(),
      {axis_in_range(),
       {"bits",
        "either bits is 1 to 8, or radix is 2 to 256 and radix to the power of group_size is 2 to "
        "2⁶³ - 1",
        [](const Call& call) { return unless(grouping_of(call).has_value(), "neither holds"); }}});
  return op;
}

}  // namespace

void add_packing_ops(std::vector<Op>& ops) {
  ops.push_back(packing({
      .name = "Pack",
      .summary = "The codes along axis as a stream of bits, lowest first, in words of output_type. "
                 "Each code takes `bits`. Or each group_size codes are the digits of a number in "
                 "that radix, lowest first, which takes the fewest bits that hold any such number.",
      .conventions = "Each row starts a word, and its unused bits are 0.",
      .inputs = {input("X", {DType::uint8})},
      .attributes = {attribute("output_type", DType::uint8)},
      .constraints = {{"output_type", "output_type is uint8 or uint32",
                       [](const Call& call) {
                         const DType dtype = call.dtype("output_type");
                         return unless(word_types.has(dtype), "it is {}", name_of(dtype));
                       }},
                      {"X", "each code is below the radix", check_codes}},
      .infer =
          [](const Call& call) {
            const DType word = call.dtype("output_type");
            return with_length(call, word,
                               grouping_of(call)->words(call.input(0).dim(call.axis()), word));
          },
      .forward = pack_forward,
      .draw = draw_pack,
  }));
  ops.push_back(packing({
      .name = "Unpack",
      .summary = "The inverse of Pack: `count` codes along axis, as uint8.",
      .conventions = "Unused bits are ignored. A group whose number is too large is not judged.",
      .inputs = {input("X", word_types), input("count", types::sizes).geometry()},
      .constraints = {one_element(1, "count"),
                      entries_at_least(1, "count", 0),
                      {"X", "X has as many words along axis as the codes take", check_word_count}},
      .infer =
          [](const Call& call) {
            return with_length(call, DType::uint8, call.input(1).integer(0));
          },
      .forward = unpack_forward,
      .draw = draw_unpack,
  }));
}

}  // namespace opconform::quantised
