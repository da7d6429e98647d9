#include "core/wire/messages.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/wire/frame.hpp"

namespace opconform::wire {
namespace {

// The members of each struct, in the order in which they travel.
auto members(Option& m) { return std::tie(m.key, m.value); }
auto members(Open& m) {
  return std::tie(m.version, m.path, m.options, m.thread_hint, m.is_supervised, m.wants_hash);
}
auto members(Death& m) { return std::tie(m.signal, m.exit_code); }
auto members(Accuracy& m) { return std::tie(m.storage, m.compute_type, m.flags); }
auto members(Library& m) { return std::tie(m.name, m.hash); }
auto members(PluginInfo& m) {
  return std::tie(m.status, m.reason, m.name, m.version, m.device, m.dtypes, m.layouts, m.features,
                  m.has_device_memory, m.reshapes, m.fuses, m.finds_shapes, m.hash, m.accuracy,
                  m.used_options, m.libraries, m.machine, m.views);
}
auto members(TensorType& m) { return std::tie(m.dtype, m.shape, m.lod, m.layout); }
auto members(View& m) { return std::tie(m.strides, m.offset); }
auto members(SharedFile& m) { return std::tie(m.process, m.descriptor); }
auto members(Input& m) { return std::tie(m.type, m.bytes, m.shows_values, m.view, m.file); }
auto members(Rehearsal& m) { return std::tie(m.inputs, m.outputs); }
auto members(Attempt& m) { return std::tie(m.kind, m.output, m.input); }
auto members(Run& m) { return std::tie(m.attempt, m.outputs, m.types); }
auto members(GraphNode& m) { return std::tie(m.op, m.revision, m.attributes, m.inputs, m.outputs); }
auto members(Request& m) {
  return std::tie(m.op, m.revision, m.is_backward, m.attributes, m.inputs, m.outputs, m.other_data,
                  m.other_shapes, m.timed_runs, m.nodes, m.inner_tensors, m.finds_shapes,
                  m.output_views, m.output_files, m.kept);
}
auto members(Damage& m) {
  return std::tie(m.is_output, m.operand, m.where, m.first_byte, m.last_byte);
}
auto members(Reply& m) {
  return std::tie(m.status, m.reason, m.inferred, m.damage, m.last_attempt, m.runs, m.wall_ns,
                  m.device_ns);
}

bool is_valid(DType code) { return is_dtype_code(static_cast<int32_t>(code)); }
bool is_valid(Layout code) { return code >= Layout::nchw && code <= Layout::c4nhw4; }
bool is_valid(OpenStatus code) { return code >= OpenStatus::ready && code <= OpenStatus::failed; }
bool is_valid(CallStatus code) { return code >= CallStatus::ok && code <= CallStatus::not_shared; }
bool is_valid(Attempt::Kind code) {
  return code >= Attempt::Kind::first && code <= Attempt::Kind::in_place;
}
bool is_valid(Damage::Where code) {
  return code >= Damage::Where::before && code <= Damage::Where::between;
}

// Every other answer starts with a status, and none of those is negative.
constexpr int32_t death_mark = -1;

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::byte>;
template <typename T>
concept Sequence = requires(T sequence) { sequence.resize(0); };

class Writer {
 public:
  Bytes finish() && {
    write_header(bytes_, bytes_.size() - header_size);
    return std::move(bytes_);
  }

  template <typename T>
  void put(const T& value) {
    if constexpr (Plain<T> || std::is_enum_v<T>) {
      append(&value, sizeof value);
    } else if constexpr (Sequence<T>) {
      put(uint64_t{value.size()});
      put_items(value);
    } else {
      // `members` only ties references, and these are only read.
      std::apply([&](const auto&... each) { (put(each), ...); }, members(const_cast<T&>(value)));
    }
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const TensorPtr& tensor) { put(Input{tensor->type(), pack(*tensor)}); }
  void put(const Attributes& attributes) {
    put(uint64_t{attributes.size()});
    for (const auto& [name, value] : attributes) {
      put(name);
      put(static_cast<uint8_t>(value.index()));
      std::visit([&](const auto& held) { put(held); }, value);
    }
  }

 private:
  template <typename T>
  void put_items(const T& items) {
    if constexpr (Plain<typename T::value_type>) {
      append(items.data(), items.size() * sizeof(typename T::value_type));
    } else {
      for (const auto& item : items) put(item);
    }
  }
  void append(const void* data, size_t size) {
    const size_t end = bytes_.size();
    // With room for the fields after it, so that a large tensor is not copied once more.
    if (end + size > bytes_.capacity()) bytes_.reserve(std::max(2 * end, end + size + size / 8));
    bytes_.resize(end + size);
    if (size > 0) std::memcpy(&bytes_[end], data, size);
  }

  Bytes bytes_ = Bytes(header_size);
};

// The other side may be a process whose memory a plugin has overwritten, so nothing is trusted.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> payload) : rest_(payload) {}

  void finish() const { require(rest_.empty()); }

  template <typename T>
  T take() {
    T value{};
    get(value);
    return value;
  }

 private:
  static void require(bool holds) {
    if (!holds) throw ProtocolError("a message is malformed");
  }

  template <typename T>
  void get(T& value) {
    if constexpr (Plain<T>) {
      copy_out(&value, sizeof value);
    } else if constexpr (std::is_enum_v<T>) {
      copy_out(&value, sizeof value);
      require(is_valid(value));
    } else if constexpr (Sequence<T>) {
      get_items(value, take<uint64_t>());
    } else {
      std::apply([&](auto&... each) { (get(each), ...); }, members(value));
    }
  }
  void get(bool& flag) { flag = take<uint8_t>() != 0; }
  template <typename T>
  void get(std::optional<T>& value) {
    if (take<bool>()) get(value.emplace());
  }
  void get(Input& input) {
    std::apply([&](auto&... each) { (get(each), ...); }, members(input));
    const TensorType& type = input.type;
    require(!shape_problem(type.shape, max_packed_elements) &&
            fits_layout(type.shape, type.layout) &&
            std::ssize(input.bytes) == (input.file ? 0 : byte_size(type)));
  }
  void get(TensorPtr& tensor) {
    const auto packed = take<Input>();
    require(!packed.file);
    tensor = share(unpack(packed.type, packed.bytes));
  }
  void get(Attributes& attributes) {
    for (auto count = take<uint64_t>(); count > 0; --count) {
      AttributeValue& value = attributes[take<std::string>()];
      get_alternative(value, take<uint8_t>());
    }
  }

  template <size_t Index = 0>
  void get_alternative(AttributeValue& value, size_t index) {
    if (index == Index) return get(value.emplace<Index>());
    require(Index + 1 < std::variant_size_v<AttributeValue>);
    get_alternative<(Index + 1) % std::variant_size_v<AttributeValue>>(value, index);
  }

  template <typename T>
  void get_items(T& items, uint64_t count) {
    using Item = typename T::value_type;
    if constexpr (Plain<Item>) {
      require(count <= rest_.size() / sizeof(Item));
      items.resize(count);
      copy_out(items.data(), count * sizeof(Item));
    } else {
      for (; count > 0; --count) get(items.emplace_back());
    }
  }
  void copy_out(void* data, size_t size) {
    require(size <= rest_.size());
    if (size > 0) std::memcpy(data, rest_.data(), size);
    rest_ = rest_.subspan(size);
  }

  std::span<const std::byte> rest_;
};

}  // namespace

bool Request::has_input_views() const {
  return std::ranges::any_of(inputs, [](const auto& input) { return input && input->view; });
}

bool Request::has_output_views() const {
  return std::ranges::any_of(output_views, [](const auto& view) { return view.has_value(); });
}

bool fits_room(const std::optional<TensorType>& found, const std::optional<TensorType>& room) {
  if (!found || !room) return found.has_value() == room.has_value();
  const auto is_within = [](int64_t length, int64_t most) { return length >= 0 && length <= most; };
  return found->dtype == room->dtype && found->layout == room->layout && found->lod == room->lod &&
         std::ranges::equal(found->shape, room->shape, is_within);
}

template <typename Message>
Bytes encode(const Message& message) {
  Writer writer;
  writer.put(message);
  return std::move(writer).finish();
}

template <typename Message>
Message decode(std::span<const std::byte> payload) {
  Reader reader(payload);
  auto message = reader.take<Message>();
  reader.finish();
  return message;
}

Bytes encode_death(const Death& death) {
  Writer writer;
  writer.put(death_mark);
  writer.put(death);
  return std::move(writer).finish();
}

std::optional<Death> as_death(std::span<const std::byte> payload) {
  Reader reader(payload);
  if (payload.size() != sizeof death_mark + sizeof(Death) || reader.take<int32_t>() != death_mark)
    return std::nullopt;
  return reader.take<Death>();
}

template Bytes encode(const Open&);
template Bytes encode(const PluginInfo&);
template Bytes encode(const Request&);
template Bytes encode(const Reply&);
template Open decode(std::span<const std::byte>);
template PluginInfo decode(std::span<const std::byte>);
template Request decode(std::span<const std::byte>);
template Reply decode(std::span<const std::byte>);

}  // namespace opconform::wire
