// ONNX models for a plugin's onnx_backend. _native.pyi describes the values.
#pragma once

#include <opconform/abi.h>
#include <pybind11/pybind11.h>

namespace opconform::python {

/// The function must not outlive its argument.
pybind11::object model_builder(const oc_call& call);
pybind11::object model_builder(const oc_graph& graph);

pybind11::bytes serialise_model(const pybind11::bytes& graph, const pybind11::list& initialisers,
                                int opset, int needed_ir_version);

}  // namespace opconform::python
