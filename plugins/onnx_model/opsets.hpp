// Which of ONNX's opsets can express a call, and how the older ones spell it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <opconform/sdk/call.hpp>

namespace opconform::onnx_model {

inline constexpr int oldest_opset = 11;
/// The one that the catalogue follows.
inline constexpr int newest_opset = 29;

/// From this opset on, one node of the same op is valid and means what the call means. A dtype
/// that no opset has for the op does not count, and an op that the tables lack needs opset 21.
int first_opset(const sdk::CallView& call);

/// How a node differs from the call. By default it does not.
struct OlderForm {
  std::vector<std::string_view> attributes_left_out;
  /// The name of the attribute that takes the place of the second and last input, and its values.
  /// An empty list is left out.
  std::string_view list_name;
  sdk::Dims list;
  /// Takes the place of the attribute `mode`.
  std::optional<std::string> mode;
  /// So many inputs are required, and an empty tensor stands for one that the call leaves out.
  size_t required_inputs = 0;
};

/// `opset` is at least `first_opset(call)`.
OlderForm form_in(int opset, const sdk::CallView& call);

/// The version of the file format that came with the opset, but at most 10: later ones add only
/// dtypes, and a stack refuses a file whose version it does not know.
int ir_version_of(int opset);

/// The version past 10 that one of the call's dtypes came with, or else 0.
int needed_ir_version(const oc_call& call);

}  // namespace opconform::onnx_model
