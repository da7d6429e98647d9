// A case at one precision and seed, with its tensors made.
#pragma once

#include <vector>

#include "core/cases/case.hpp"
#include "core/cases/values.hpp"

namespace opconform {

enum class Inputs {
  rounded,   ///< To their dtypes, as a backend gets them.
  as_typed,  ///< Only to check typed results, which may have been computed from these.
  hollow,    ///< Rounded, but the large ones that `can_be_hollow` are left to `draw_of`.
};

/// Whether an input of a single op is large, and can be drawn in pieces.
bool can_be_hollow(const Case& spec, size_t input);

/// Refers to its case, which must outlive it. Everything here may throw CaseError.
class Instance {
 public:
  Instance(const Case& spec, Precision precision, uint64_t seed, Inputs inputs = Inputs::rounded);

  const Case& spec() const { return *spec_; }
  Precision precision() const { return precision_; }
  const Tolerance& tolerance() const { return spec_->tolerance(precision_); }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Operands& inputs() const { return inputs_; }
  /// The values of a hollow input.
  PiecewiseDraw draw_of(size_t input) const;
  /// Which inputs have `grad`.
  std::vector<bool> wanted_gradients() const;

  /// The outputs that the case lists, and those that no node reads.
  std::vector<Wire> final_outputs(const WireValues& values) const;
  /// The gradients that enter the final outputs, whose types `values` gives.
  WireValues incoming_gradients(const WireValues& values) const;
  /// The outputs of a vendor's op, as the case types them.
  Operands vendor_outputs(size_t node, const Operands& inputs) const;

 private:
  TensorType type_of(const TensorSpec& tensor) const;
  TensorPtr make(const Values& values, const TensorType& type, const std::string& stream,
                 const std::optional<View>& view = std::nullopt) const;
  TensorPtr make_input(size_t input) const;
  std::optional<View> broadcast_of(const Values& values, const TensorType& type,
                                   size_t position) const;
  RandomStream random_for(const std::string& stream) const;
  bool takes_gradient(const Wire& wire, const Tensor& output) const;

  const Case* spec_;
  Precision precision_;
  uint64_t seed_;
  Inputs holding_;
  std::vector<Node> nodes_;
  Operands inputs_;
};

/// Expected values as typed, or null where they are left to the reference.
TensorPtr typed_values(const Values& values, const TensorType& type);

/// Throws a CaseError if the case states a dtype, shape, layout or LoD that the op does not give.
void check_output_type(const TensorSpec& stated, const TensorType& given);

}  // namespace opconform
