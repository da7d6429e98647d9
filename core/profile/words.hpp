// The words of profile files. Each table is in the order of its enum.
#pragma once

#include <array>
#include <string_view>

#include "core/profile/profile.hpp"

namespace opconform::profile_words {

struct NamedFormat {
  std::string_view name;
  FloatFormat format;
};

/// The first with a given range names that range.
inline constexpr std::array<NamedFormat, 5> formats{{{"fp64", fp64_format},
                                                     {"fp32", fp32_format},
                                                     {"tf32", tf32_format},
                                                     {"fp16", fp16_format},
                                                     {"bf16", bf16_format}}};

inline constexpr auto directions = std::to_array<std::string_view>({"forward", "backward"});
inline constexpr auto roundings =
    std::to_array<std::string_view>({"nearest-even", "nearest-away", "toward-zero", "any"});
inline constexpr auto stored = std::to_array<std::string_view>(
    {"intermediates", "statistics", "partial-sums", "positions", "product-before-bias"});
inline constexpr auto properties =
    std::to_array<std::string_view>({"repeatable", "batch-invariant", "thread-invariant"});

inline constexpr auto int8_factors = std::to_array<std::string_view>({"activations", "weights"});
inline constexpr auto convolutions =
    std::to_array<std::string_view>({"direct", "winograd-2", "winograd-4", "winograd-6", "fft"});

/// The names in a table of leniencies or conventions.
template <typename Row, size_t Count>
constexpr std::array<std::string_view, Count> names_in(const std::array<Row, Count>& rows) {
  std::array<std::string_view, Count> names;
  for (size_t i = 0; i < Count; ++i) names.at(i) = rows.at(i).name;
  return names;
}

inline constexpr auto leniencies = names_in(all_leniencies);
inline constexpr auto conventions = names_in(all_conventions);

template <typename Enum, size_t Count>
constexpr std::string_view word_for(Enum value, const std::array<std::string_view, Count>& words) {
  return words.at(static_cast<size_t>(value));
}

/// Empty if it has no name.
constexpr std::string_view format_name(const FloatFormat& format) {
  for (const NamedFormat& named : formats) {
    if (named.format == format) return named.name;
  }
  return {};
}

/// The named format that has the same exponents. Empty if there is none.
constexpr std::string_view range_name(const FloatFormat& format) {
  for (const NamedFormat& named : formats) {
    if (FloatFormat{format.digits, named.format.max_exponent} == format) return named.name;
  }
  return {};
}

inline std::string_view precision_name(DType dtype) {
  const std::string_view name = is_floating(dtype) ? format_name(format_of(dtype)) : "";
  return name.empty() ? name_of(dtype) : name;
}

}  // namespace opconform::profile_words
