#include "plugins/reference/operands.hpp"

#include <algorithm>

#include <opconform/sdk/errors.hpp>

#include "core/ops/evaluate.hpp"
#include "core/ops/older_meaning.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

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

}  // namespace

const Op& op_of(const sdk::CallView& call) {
  const Op* op = find_op(call.op());
  if (op == nullptr || call.revision() > op->newest_revision()) {
    throw sdk::Unsupported(std::string(call.op()) + " is not in the catalogue");
  }
  const oc_call& raw = call.raw();
  const auto is_too_large = [](const oc_tensor* x) {
    return x != nullptr && x->element_count > max_elements;
  };
  if (std::ranges::any_of(std::span(raw.inputs, raw.input_count), is_too_large) ||
      std::ranges::any_of(std::span(raw.outputs, raw.output_count), is_too_large))
    throw sdk::Unsupported("a tensor is too large to hold as doubles");
  const Op* older = call.revision() == 1 ? older_meaning_of(*op) : nullptr;
  return older != nullptr ? *older : *op;
}

TensorType type_of(const sdk::TensorView& view) {
  return {static_cast<DType>(view.dtype()), view.shape(), view.lod(),
          static_cast<Layout>(view.layout())};
}

TensorPtr load(const sdk::TensorView& view) {
  if (!view) return nullptr;
  const void* bytes = view.raw().data != nullptr ? view.raw().data : view.raw().values;
  return share(unpack(type_of(view), {static_cast<const std::byte*>(bytes), view.raw().byte_size}));
}

void store(const Tensor& tensor, const sdk::TensorView& view) {
  std::ranges::copy(pack(tensor), view.data<std::byte>());
}

std::vector<sdk::OutputType> store_found(const Operands& results, const sdk::CallView& view) {
  std::vector<sdk::OutputType> types(view.output_count());
  for (size_t i = 0; i < types.size(); ++i) {
    if (!view.output(i)) continue;
    types[i] = {static_cast<oc_dtype>(results[i]->dtype()), results[i]->shape()};
    if (types[i].fits(view.output(i))) store(*results[i], view.output(i));
  }
  return types;
}

Call load_call(const Op& op, const sdk::CallView& view, TensorLoader load_input) {
  Attributes attributes;
  for (const AttributeSpec& spec : op.attributes) {
    if (view.has(spec.name)) attributes.emplace(spec.name, load_attribute(view, spec));
  }
  Operands inputs;
  for (size_t i = 0; i < view.input_count(); ++i) inputs.push_back(load_input(view.input(i)));
  std::vector<bool> listed(view.output_count());
  for (size_t i = 0; i < listed.size(); ++i) listed[i] = static_cast<bool>(view.output(i));
  Call call = check_call(op, std::move(attributes), std::move(inputs), std::move(listed));
  for (size_t i = 0; view.is_backward() && op.follows_backend && i < view.output_count(); ++i)
    call.given_outputs.push_back(load(view.output(i)));
  return call;
}

Operands load_incoming(const sdk::CallView& view) {
  Operands incoming(view.output_count());
  for (size_t i = 0; i < incoming.size(); ++i) incoming[i] = load(view.output_gradient(i));
  return incoming;
}

}  // namespace opconform
