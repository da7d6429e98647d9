// The op definitions as a backend: computed in double, and rounded once.
#pragma once

#include <opconform/sdk/backend.hpp>

namespace opconform {

/// It is the oracle too, so its passing proves the plumbing and nothing more.
class ReferenceBackend : public sdk::Backend {
 public:
  explicit ReferenceBackend(const sdk::Config& /*config*/) {}

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override;
  std::string device() const override { return "the op definitions, in double"; }
  bool finds_shapes() const override { return true; }
  uint32_t small_types() const override { return OC_ALL_SMALL_TYPES; }
  uint32_t views() const override { return OC_INPUT_VIEWS | OC_OUTPUT_VIEWS; }
};

}  // namespace opconform
