#include "python/native/onnx.hpp"

#include <string>
#include <vector>

#include <pybind11/stl.h>

#include "plugins/onnx_model/model.hpp"
#include "python/native/calls.hpp"

namespace opconform::python {
namespace {

template <typename Whole>
py::object build_model(const Whole& whole, const std::vector<uint32_t>& initialisers,
                       int opset) try {
  const onnx_model::Model model = onnx_model::model_of(whole, {initialisers, true, opset});
  py::dict names;
  for (const uint32_t position : model.fed_inputs)
    names[py::int_(position)] = onnx_model::tensor_name(position);
  return py::make_tuple(py::bytes(model.graph), model.needed_opset, model.needed_ir_version, names,
                        model.initialisers);
} catch (const sdk::Unsupported& declined) {
  return py::str(declined.what());
}

template <typename Whole>
py::object builder_of(const Whole& whole) {
  return py::cpp_function([&whole](const std::vector<uint32_t>& initialisers, int opset) {
    return build_model(whole, initialisers, opset);
  });
}

}  // namespace

py::object model_builder(const oc_call& call) { return builder_of(call); }
py::object model_builder(const oc_graph& graph) { return builder_of(graph); }

py::bytes serialise_model(const py::bytes& graph, const py::list& initialisers, int opset,
                          int needed_ir_version) {
  onnx_model::Model model{.graph = graph, .needed_ir_version = needed_ir_version};
  for (const py::handle initialiser : initialisers) {
    const auto [position, dtype, shape, bytes] =
        initialiser.cast<std::tuple<uint32_t, std::string, Shape, std::string>>();
    model.add_initialiser(position, {.dtype = static_cast<oc_dtype>(dtype_called(dtype)),
                                     .rank = static_cast<int32_t>(shape.size()),
                                     .byte_size = bytes.size(),
                                     .shape = shape.data(),
                                     .values = bytes.data()});
  }
  return model.bytes(opset);
}

}  // namespace opconform::python
