// The sets of dtypes that rules name, and the part of Checker that reads those names.
#include <charconv>
#include <stdexcept>

#include "plugins/lowering/checks/checker.hpp"

namespace opconform::lowering::checks {
namespace {

constexpr uint32_t codes(oc_dtype first, oc_dtype last) { return OC_BIT(last + 1) - OC_BIT(first); }

struct DtypeSet {
  std::string_view name;
  uint32_t mask = 0;
};

constexpr uint32_t byte_codes = OC_BIT(OC_INT8) | OC_BIT(OC_UINT8);
constexpr uint32_t float8_codes = codes(OC_FLOAT8_E4M3FN, OC_FLOAT8_E5M2FNUZ);
constexpr uint32_t minifloat_codes = float8_codes | codes(OC_FLOAT6_E2M3FN, OC_FLOAT4_E2M1FN);

constexpr DtypeSet dtype_sets[] = {
    {"float", codes(OC_FLOAT32, OC_FLOAT64)},
    {"number", codes(OC_FLOAT32, OC_UINT64)},
    {"integer", codes(OC_INT8, OC_UINT64)},
    {"plain", sdk::all_dtypes},
    {"any", sdk::all_dtypes | OC_ALL_SMALL_TYPES},
    {"index", OC_BIT(OC_INT32) | OC_BIT(OC_INT64)},
    {"byte", byte_codes},
    {"bool", OC_BIT(OC_BOOL)},
    {"f32", OC_BIT(OC_FLOAT32)},
    {"i32", OC_BIT(OC_INT32)},
    {"i64", OC_BIT(OC_INT64)},
    {"u8", OC_BIT(OC_UINT8)},
    {"u32", OC_BIT(OC_UINT32)},
    {"u64", OC_BIT(OC_UINT64)},
    {"float8", float8_codes},
    {"minifloat", minifloat_codes},
    {"scale8", OC_BIT(OC_FLOAT8_E4M3FN) | OC_BIT(OC_FLOAT8_E8M0FNU)},
    {"quantised", byte_codes | OC_BIT(OC_INT16) | OC_BIT(OC_UINT16) | minifloat_codes |
                      codes(OC_INT4, OC_UINT2)},
};

uint32_t mask_named(std::string_view name) {
  for (const DtypeSet& set : dtype_sets) {
    if (set.name == name) return set.mask;
  }
  throw std::logic_error("lowering: no set of dtypes is named " + std::string(name));
}

bool is_among(oc_dtype dtype, std::string_view sets) {
  for (Words names(sets, '|'); names;) {
    if (sdk::has_code(mask_named(names.next()), dtype)) return true;
  }
  return false;
}

}  // namespace

void Checker::input_is(size_t i, std::string_view word) const {
  const bool is_optional = word.ends_with('?');
  if (!given(i) && is_optional) return;
  if (!given(i)) fail_input(i, "is missing");
  if (is_optional) word.remove_suffix(1);
  size_t other = 0;
  if (std::from_chars(word.data(), word.data() + word.size(), other).ec != std::errc()) {
    if (!is_among(input(i).dtype(), word))
      fail_input(i, "has a dtype outside " + std::string(word));
  } else if (input(i).dtype() != input(other).dtype()) {
    fail_input(i, "has another dtype than input " + std::string(word));
  }
}

void Checker::inputs_are(std::string_view signature) const {
  size_t i = 0;
  Words words(signature);
  if (signature.empty()) words.next();
  while (words) {
    const std::string_view word = words.next();
    if (word == "...") break;
    input_is(i++, word);
  }
  while (words && i < input_count()) {
    for (Words group = words; group;) input_is(i++, group.next());
  }
  for (; i < input_count(); ++i) {
    if (given(i)) fail_input(i, "is one too many");
  }
}

void Checker::dtype_in(std::string_view name, std::string_view sets) const {
  if (has(name) && !is_among(dtype(name), sets))
    fail(std::string(name).append(" is a dtype outside ").append(sets));
}

}  // namespace opconform::lowering::checks
