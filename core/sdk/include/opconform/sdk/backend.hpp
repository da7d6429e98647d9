// What a C++ plugin implements. plugin.hpp turns it into the ABI's tables.
#pragma once

#include <algorithm>
#include <charconv>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <opconform/sdk/call.hpp>
#include <opconform/sdk/errors.hpp>

namespace opconform::sdk {

/// The --option values. Asking for a key marks it as used.
class Config {
 public:
  explicit Config(const oc_config& config) : config_(&config) {}

  const oc_config& raw() const { return *config_; }
  int thread_hint() const { return static_cast<int>(config_->thread_hint); }

  std::optional<std::string> text(std::string_view key) const {
    std::optional<std::string> value;
    for (oc_option* option : std::span(config_->options, config_->option_count)) {
      if (option->key != key) continue;
      option->used = 1;
      value = option->value;
    }
    return value;
  }

  std::optional<int64_t> integer(std::string_view key) const {
    const std::optional<std::string> digits = text(key);
    if (!digits) return std::nullopt;
    int64_t value = 0;
    const char* end = digits->data() + digits->size();
    const auto parsed = std::from_chars(digits->data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end) {
      throw std::invalid_argument("option " + std::string(key) + " must be an integer, not \"" +
                                  *digits + "\"");
    }
    return value;
  }

 private:
  const oc_config* config_;
};

struct OutputType {
  /// Whether an output of this type may be written to `room`, by the data-shape extension.
  bool fits(const TensorView& room) const {
    return dtype == room.dtype() && std::ranges::equal(shape, room.shape(), std::less_equal<>());
  }

  oc_dtype dtype = OC_FLOAT32;
  Dims shape;
  Lod lod;
};

/// One prepared call.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const CallView& call) = 0;
  /// The device's own time for the last run, if it keeps one.
  virtual std::optional<uint64_t> last_run_ns() const { return std::nullopt; }
  /// Whether that output may be written over that input. Both are positions in the raw call.
  virtual bool may_share(const CallView& /*call*/, uint32_t /*output*/, uint32_t /*input*/) const {
    return false;
  }
  /// Takes on the shapes of `call`. Called only if the backend `reshapes`.
  virtual void reshape(const CallView& /*call*/) { throw Unsupported("it keeps its shapes"); }
  /// In place of `run`, where the outputs' shapes depend on data. Gives their types, in operand
  /// order. Called only if the backend `finds_shapes`.
  virtual std::vector<OutputType> run_and_find_shapes(const CallView& /*call*/) {
    throw Unsupported("it finds no shapes");
  }
};

/// The memory extension. A buffer is whatever handle the backend likes.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  virtual void* allocate(uint64_t size) = 0;
  virtual void deallocate(void* buffer) noexcept = 0;
  virtual void write(void* buffer, uint64_t offset, const void* bytes, uint64_t size) = 0;
  virtual void read(void* buffer, uint64_t offset, void* bytes, uint64_t size) = 0;
};

struct Accuracy {
  oc_compute_type compute_type = OC_COMPUTE_FP32;
  uint32_t flags = 0;
};

/// A backend is constructed from a Config. Only `prepare` is required.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Throws Unsupported to decline.
  virtual std::unique_ptr<Kernel> prepare(const CallView& call) = 0;

  virtual std::string device() const { return {}; }
  virtual bool reshapes() const { return false; }
  virtual bool fuses() const { return false; }
  virtual bool finds_shapes() const { return false; }
  /// OC_BIT of each type of the small-types extension that it takes.
  virtual uint32_t small_types() const { return 0; }
  /// OC_INPUT_VIEWS and OC_OUTPUT_VIEWS, for the operands that may have strides.
  virtual uint32_t views() const { return 0; }
  /// Called only if the backend `fuses`. The kernel is run with calls like `*graph.call`.
  virtual std::unique_ptr<Kernel> prepare_graph(const oc_graph& /*graph*/) {
    throw Unsupported("it takes one node at a time");
  }
  /// Null: tensors are in host memory.
  virtual DeviceMemory* memory() { return nullptr; }
  /// The types of the outputs, in operand order. Nothing: shapes are not checked for this call.
  virtual std::optional<std::vector<OutputType>> infer(const CallView& /*call*/) {
    return std::nullopt;
  }
  /// Nothing: the default, which is fp32 arithmetic that keeps subnormals.
  virtual std::optional<Accuracy> accuracy(oc_dtype /*storage*/) const { return std::nullopt; }
};

}  // namespace opconform::sdk
