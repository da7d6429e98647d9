// What the host and a worker say to each other. The host sends one Open and gets a PluginInfo, then
// any number of Requests, each answered by a Reply. An empty frame ends the conversation.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/tensor/attribute.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/view.hpp"
#include "core/wire/memory_file.hpp"

namespace opconform::wire {

/// Raised with any change to a message.
inline constexpr uint32_t protocol_version = 4;

struct Option {
  std::string key;
  std::string value;
};

struct Open {
  uint32_t version = protocol_version;
  /// Without a slash: the name of a plugin that is installed with the worker.
  std::string path;
  std::vector<Option> options;
  uint32_t thread_hint = 1;
  /// The host cannot see the worker's own exit status, and needs a Death and a heartbeat instead.
  bool is_supervised = false;
  bool wants_hash = false;
};

/// What a supervised worker sends in place of an answer, when the process with the plugin ends.
struct Death {
  /// 0 if it exited.
  int32_t signal = 0;
  int32_t exit_code = 0;
};

/// A supervised worker writes this byte to its log twice a second, whatever the plugin is doing.
inline constexpr char heartbeat = '\x16';

enum class OpenStatus : int32_t { ready, no_device, not_loaded, failed };

struct Accuracy {
  DType storage = DType::float32;
  oc_compute_type compute_type = OC_COMPUTE_FP32;
  uint32_t flags = 0;
};

struct Library {
  /// Without its folder.
  std::string name;
  uint64_t hash = 0;
};

struct PluginInfo {
  OpenStatus status = OpenStatus::ready;
  std::string reason;
  std::string name;
  std::string version;
  std::string device;
  uint32_t dtypes = 0;
  uint32_t layouts = 0;
  uint32_t features = 0;
  bool has_device_memory = false;
  bool reshapes = false;
  bool fuses = false;
  bool finds_shapes = false;
  /// Of the library's file, if that was asked for and it can be read.
  std::optional<uint64_t> hash;
  /// One for each floating dtype.
  std::vector<Accuracy> accuracy;
  std::vector<std::string> used_options;
  /// These two come with the hash: what else is loaded once the plugin is open, and where.
  std::vector<Library> libraries;
  std::string machine;
  /// As in oc_views_extension.
  uint32_t views = 0;
};

struct Input {
  TensorType type;
  Bytes bytes;
  /// The plugin may see the bytes while it prepares.
  bool shows_values = false;
  /// Where the plugin is to find the elements. `bytes` stays dense.
  std::optional<View> view;
  /// In place of `bytes`, for a large tensor.
  std::optional<SharedFile> file;
};

/// Other operands for the same op. A kernel meets them first, so that what it wrongly keeps of them
/// shows in its results for the real ones.
struct Rehearsal {
  std::vector<std::optional<Input>> inputs;
  std::vector<std::optional<TensorType>> outputs;
};

/// A node of a graph that is compiled as a whole. Tensors are numbered as in oc_graph_node.
struct GraphNode {
  std::string op;
  uint32_t revision = 1;
  Attributes attributes;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

/// The circumstances of one run of a kernel.
struct Attempt {
  enum class Kind : int32_t {
    first,     ///< Just prepared, on the first poison. All others are on the second.
    repeated,  ///< The same kernel again.
    new_data,  ///< A kernel that has run on other data.
    reshaped,  ///< A kernel that was prepared for other shapes.
    in_place,  ///< With `output` in the memory of `input`.
  };

  bool operator==(const Attempt&) const = default;

  Kind kind = Kind::first;
  uint32_t output = 0;
  uint32_t input = 0;
};

/// One call, with its operands in the ABI's order. It holds no expected value.
struct Request {
  std::string op;
  uint32_t revision = 1;
  bool is_backward = false;
  Attributes attributes;
  std::vector<std::optional<Input>> inputs;
  std::vector<std::optional<TensorType>> outputs;
  /// With the same types and `values`.
  std::optional<Rehearsal> other_data;
  /// For the reshape extension.
  std::optional<Rehearsal> other_shapes;
  /// After the checked runs, run this many times more and time each.
  uint32_t timed_runs = 0;
  /// For the graph extension, with the types of the tensors that only pass between them.
  std::vector<GraphNode> nodes;
  std::vector<TensorType> inner_tensors;
  /// For the data-shape extension. `outputs` then are the rooms, which say nothing of the answer.
  bool finds_shapes = false;
  /// Empty, or an entry for each output.
  std::vector<std::optional<View>> output_views;
  /// Likewise. If there are any, no Run has bytes: those of the `kept` one are put here.
  std::vector<std::optional<SharedFile>> output_files;
  Attempt kept;

  bool has_input_views() const;
  bool has_output_views() const;
};

/// Bytes that the plugin changed and should not have.
struct Damage {
  enum class Where : int32_t { before, after, inside, between };

  bool is_output = false;
  uint32_t operand = 0;
  Where where = Where::after;
  /// From the start of the tensor, so negative before it.
  int64_t first_byte = 0;
  int64_t last_byte = 0;
};

struct Run {
  Attempt attempt;
  std::vector<Bytes> outputs;
  /// Those of the request, unless the backend finds shapes. Then they are what it found.
  std::vector<std::optional<TensorType>> types;
};

/// Whether an output whose shape was found lies within its room.
bool fits_room(const std::optional<TensorType>& found, const std::optional<TensorType>& room);

/// `out_of_memory` is about the worker's own copies of the operands, and not about the plugin.
/// Nor is `not_shared`, which says that it cannot open a SharedFile.
enum class CallStatus : int32_t { ok, unsupported, error, device_lost, out_of_memory, not_shared };

struct Reply {
  CallStatus status = CallStatus::ok;
  std::string reason;
  /// The backend's own output types, if it infers them. If one differs, or was found and does not
  /// fit its room, there are no runs.
  std::vector<std::optional<TensorType>> inferred;
  /// If there is any, the worker cannot be trusted with another call.
  std::vector<Damage> damage;
  /// The one in which the damage was done, or the plugin failed.
  Attempt last_attempt;
  /// The first run, and then only those that gave other bytes, in the order of their kinds.
  std::vector<Run> runs;
  std::vector<uint64_t> wall_ns;
  /// Empty without the timing extension.
  std::vector<uint64_t> device_ns;
};

class ProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class NotAFrame : public ProtocolError {
 public:
  explicit NotAFrame(std::string bytes)
      : ProtocolError("the stream holds something that is not a frame"), start(std::move(bytes)) {}
  /// What has been read of it.
  std::string start;
};

/// For Open, PluginInfo, Request and Reply. The result is a whole frame.
template <typename Message>
Bytes encode(const Message& message);
/// Takes a frame's payload. Throws ProtocolError.
template <typename Message>
Message decode(std::span<const std::byte> payload);

Bytes encode_death(const Death& death);
/// Nothing if the payload is another message.
std::optional<Death> as_death(std::span<const std::byte> payload);

}  // namespace opconform::wire
