// Kinds of fault that any op can have.
#pragma once

#include "core/faults/injected_fault.hpp"

namespace opconform::faults {

struct GenericKind {
  using Subjects = std::vector<std::string>;

  std::string name;
  std::string summary;
  /// An empty subject stands for all that the op has.
  std::function<Corruption(const KernelRun&, const std::string& subject)> corrupt;
  /// One entry for each fault of this kind that the op, or its gradient, can have. The entry is
  /// empty where the kind has no subjects.
  std::function<Subjects(const Op&, bool backward)> subjects;
  bool is_certain = false;
  bool infers_types = false;
  bool needs_history = false;
  std::optional<AddressFault> in_addresses;
};

const std::vector<GenericKind>& generic_kinds();

// Parts of that list: the kinds that only ops with shapes from data have, only random ones, and
// only those on 8 bits and fewer, or for serving language models.
std::vector<GenericKind> kinds_in_counts();
std::vector<GenericKind> kinds_in_draws();
std::vector<GenericKind> kinds_in_low_bits();
std::vector<GenericKind> kinds_in_serving();

/// Those in views and offsets, and a cache whose key is too coarse.
std::vector<GenericKind> kinds_in_calls();

}  // namespace opconform::faults
