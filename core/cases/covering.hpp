// Covering arrays: a few combinations in which every pair, or triple, of values occurs together.
#pragma once

#include <cstddef>
#include <vector>

namespace opconform {

/// The value that each variable takes, by its position among that variable's values.
using Choices = std::vector<size_t>;

/// How many tuples of `strength` values a covering array of these variables has to hold.
double tuple_count(const std::vector<size_t>& sizes, size_t strength);

/// `sizes` counts the values of each variable, and `strength` is less than their number. Case names
/// follow from the rows, so the same sizes must give the same rows in every release.
std::vector<Choices> covering_array(const std::vector<size_t>& sizes, size_t strength);

}  // namespace opconform
