// What a run of a whole model adds to the results and to run.json.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace opconform {

/// Where a result stands in its model, and how large the reference's activations are there.
struct LayerRecord {
  /// From 0, in the order in which the nodes run.
  int64_t depth = 0;
  /// The largest finite size in the node's outputs, in the model's own dtypes.
  double largest = 0;
  /// How many of their elements are finite, and too large for fp16.
  int64_t fp16_overflows = 0;
};

struct ModelRecord {
  std::string path;
  /// Those that ran or were left out. The nodes of a loop count once for each turn.
  int64_t node_count = 0;
  /// How many nodes were left out, by root cause.
  std::map<std::string, int64_t> left_out;
  /// Whether leaving out a node is an error.
  bool must_be_complete = false;
  /// Where the inputs came from, and what became of the outputs.
  std::vector<std::string> notes;
};

}  // namespace opconform
