#include "plugins/reference/reference_backend.hpp"

#include <algorithm>

#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

TensorPtr load(const sdk::TensorView& view) {
  if (!view) return nullptr;
  const TensorType type{static_cast<DType>(view.dtype()), view.shape(), view.lod(),
                        static_cast<Layout>(view.layout())};
  const void* bytes = view.raw().data != nullptr ? view.raw().data : view.raw().values;
  return share(unpack(type, {static_cast<const std::byte*>(bytes), view.raw().byte_size}));
}

void store(const Tensor& tensor, const sdk::TensorView& view) {
  std::ranges::copy(pack(tensor), view.data<std::byte>());
}

AttributeValue load_attribute(const sdk::CallView& call, const AttributeSpec& spec) {
  switch (spec.kind) {
    case AttributeKind::integer:
      return call.integer(spec.name);
    case AttributeKind::real:
      return call.real(spec.name);
    case AttributeKind::text:
      return std::string(call.text(spec.name));
    case AttributeKind::integers:
      return call.integers(spec.name);
    case AttributeKind::reals:
      return call.reals(spec.name);
    case AttributeKind::dtype:
      return static_cast<DType>(call.dtype(spec.name));
    default:
      return load(call.tensor(spec.name));
  }
}

Call load_call(const Op& op, const sdk::CallView& view) {
  Attributes attributes;
  for (const AttributeSpec& spec : op.attributes) {
    if (view.has(spec.name)) attributes.emplace(spec.name, load_attribute(view, spec));
  }
  Operands inputs;
  for (size_t i = 0; i < view.input_count(); ++i) inputs.push_back(load(view.input(i)));
  std::vector<bool> listed(view.output_count());
  for (size_t i = 0; i < listed.size(); ++i) listed[i] = static_cast<bool>(view.output(i));
  return check_call(op, std::move(attributes), std::move(inputs), std::move(listed));
}

class ReferenceKernel : public sdk::Kernel {
 public:
  explicit ReferenceKernel(const Op& op) : op_(op) {}

  void run(const sdk::CallView& view) override {
    const Call call = load_call(op_, view);
    Operands incoming;
    for (size_t i = 0; i < view.output_count(); ++i)
      incoming.push_back(load(view.output_gradient(i)));
    const Expectation results =
        view.is_backward() ? expect_gradients(call, incoming) : expect_outputs(call);
    for (size_t i = 0; i < view.raw().output_count; ++i) {
      const sdk::TensorView output(view.raw().outputs[i]);
      if (output) store(results[i].values(), output);
    }
  }

 private:
  const Op& op_;
};

}  // namespace

std::unique_ptr<sdk::Kernel> ReferenceBackend::prepare(const sdk::CallView& call) {
  const Op* op = find_op(call.op());
  if (op == nullptr || op->revision != call.revision()) {
    throw sdk::Unsupported(std::string(call.op()) + " is not in the catalogue");
  }
  return std::make_unique<ReferenceKernel>(*op);
}

}  // namespace opconform
