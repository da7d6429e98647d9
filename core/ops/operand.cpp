#include "core/ops/operand.hpp"

namespace opconform {
namespace {

template <typename Member, typename Value>
Input with(Input operand, Member Input::*member, Value value) {
  operand.*member = value;
  return operand;
}

}  // namespace

std::vector<DType> TypeSet::members() const {
  std::vector<DType> dtypes;
  for (const DType dtype : all_dtypes) {
    if (has(dtype)) dtypes.push_back(dtype);
  }
  return dtypes;
}

std::string to_string(TypeSet set) {
  if (set == types::any) return "any type but the small ones";
  if (set == types::any_or_small) return "any type";
  const bool all_floating = (set | types::floating) == set;
  const bool all_integer = (set | types::integer) == set;
  std::vector<std::string_view> names;
  if (all_floating) names.emplace_back("floating");
  if (all_integer) names.emplace_back("integer");
  for (const DType dtype : set.members()) {
    if (all_floating && types::floating.has(dtype)) continue;
    if (all_integer && types::integer.has(dtype)) continue;
    names.push_back(name_of(dtype));
  }
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += names[i];
  }
  return text;
}

Input Input::like(size_t other) const { return with(*this, &Input::same_dtype_as, other); }
Input Input::assume(DType dtype) const { return with(*this, &Input::assumed_dtype, dtype); }
Input Input::optional() const { return with(*this, &Input::is_optional, true); }
Input Input::variadic() const { return with(*this, &Input::is_variadic, true); }
Input Input::differentiable() const { return with(*this, &Input::is_differentiable, true); }
Input Input::geometry() const { return with(*this, &Input::is_geometry, true); }
Input Input::factor() const { return with(*this, &Input::is_factor, true); }

std::optional<DType> Input::default_dtype() const {
  if (assumed_dtype) return assumed_dtype;
  if (types.has(DType::float16)) return std::nullopt;
  for (const DType dtype : {DType::float32, DType::int64, DType::uint8}) {
    if (types.has(dtype)) return dtype;
  }
  return types.members().front();
}

Input input(std::string name, TypeSet types) { return {std::move(name), types}; }

}  // namespace opconform
