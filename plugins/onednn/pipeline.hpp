// A prepared call: oneDNN primitives in a row, with the reorders that bring operands in and out.
#pragma once

#include <vector>

#include <opconform/sdk/backend.hpp>

#include "plugins/onednn/descriptors.hpp"

namespace opconform::onednn {

struct Device {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  /// Whether convolutions choose the format of their images, at the price of a reorder each way.
  bool chooses_formats = true;
};

/// A `view` below describes the tensor's elements as if they lay in row-major order. It may merge,
/// split or exchange axes. `wanted` has the view's dimensions, in any format and type.
class Pipeline final : public sdk::Kernel {
 public:
  /// `call` is used only while the pipeline is built.
  Pipeline(Device& device, const CallView& call) : device_(device), call_(call) {}

  const dnnl::engine& engine() const { return device_.engine; }
  bool chooses_formats() const { return device_.chooses_formats; }

  /// A constant is reordered now, and any other input on each run.
  memory read(const TensorView& tensor, const Desc& view, const Desc& wanted);
  /// Memory that holds the output by the end of a run. It is thrown away if `tensor` is absent.
  memory write(const TensorView& tensor, const Desc& view, const Desc& wanted);
  /// The same, where the view is row-major with the dimensions of `wanted`.
  memory read(const TensorView& tensor, const Desc& wanted);
  memory write(const TensorView& tensor, const Desc& wanted);
  /// Starts as zeros.
  memory temporary(const Desc& desc) const;
  /// Another description of a temporary's bytes.
  memory alias(const memory& owner, const Desc& desc);

  template <typename PrimitiveDesc>
  void add(const PrimitiveDesc& primitive, Arguments arguments) {
    body_.push_back({dnnl::primitive(primitive.get()), std::move(arguments)});
  }

  // Single primitives. Each returns `to`.
  memory eltwise(algorithm kind, float alpha, float beta, const memory& from, const memory& to);
  /// `b` is broadcast, and multiplied by `b_scale` first.
  memory binary(algorithm kind, const memory& a, const memory& b, const memory& to,
                float b_scale = 1);
  /// A sum or a mean, over the axes where `to` has 1.
  memory reduce(algorithm kind, const memory& from, const memory& to);

  /// Lets the first output of a forward call share the memory of the first input.
  void allow_in_place() { in_place_ = !call_.is_backward(); }

  void run(const CallView& call) override;
  /// Without the reorders in and out, which a network in oneDNN's own formats would not need.
  std::optional<uint64_t> last_run_ns() const override { return body_ns_; }
  bool may_share(const CallView& /*call*/, uint32_t output, uint32_t input) const override {
    return in_place_ && output == 0 && input == 0;
  }

 private:
  struct Stage {
    dnnl::primitive primitive;
    Arguments arguments;
  };
  struct Binding {
    memory handle;
    bool is_output = false;
    size_t position = 0;
  };

  static Stage reorder(const memory& from, const memory& to);
  memory bind(const TensorView& tensor, const Desc& desc);
  void execute(const std::vector<Stage>& stages);

  Device& device_;
  CallView call_;
  std::vector<Binding> bindings_;
  std::vector<memory> aliased_;
  std::vector<Stage> prologue_;
  std::vector<Stage> body_;
  std::vector<Stage> epilogue_;
  bool in_place_ = false;
  uint64_t body_ns_ = 0;
};

}  // namespace opconform::onednn
