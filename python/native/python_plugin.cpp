#include "python/native/python_plugin.hpp"

#include <span>

#include <pybind11/stl.h>

#include "python/native/calls.hpp"
#include "python/native/onnx.hpp"

namespace opconform::python {
namespace {

// The ABI gives `open` no argument that could carry it.
PythonPlugin* current_plugin = nullptr;

const py::object& plugin_object(void* self) { return static_cast<PythonPlugin*>(self)->object(); }

// This prints the traceback of an error.
std::pair<oc_status, std::string> explain(const py::error_already_set& error) {
  const py::object trace = error.trace() ? error.trace() : py::none();
  const auto [status, reason] = py::module_::import("opconform._failures")
                                    .attr("explain")(error.value(), trace)
                                    .cast<std::pair<std::string, std::string>>();
  if (status == "unsupported") return {OC_UNSUPPORTED, reason};
  return {status == "no_device" ? OC_NO_DEVICE : OC_ERROR, reason};
}

template <typename Body>
oc_status calling_python(oc_message* message, const Body& body) try {
  body();
  return OC_OK;
} catch (const py::error_already_set& error) {
  const auto [status, reason] = explain(error);
  return oc_fail(message, status, reason.c_str());
}

// `returned` has the dtype's name and the shape of each output that is wanted.
worker::OtherTypes other_types(const oc_call& call, const py::list& returned) {
  std::vector<std::optional<TensorType>> types(call.output_count);
  for (size_t i = 0; i < types.size(); ++i) {
    if (call.outputs[i] == nullptr) continue;
    const auto [dtype, shape] = returned[i].cast<std::pair<std::string, Shape>>();
    TensorType& type = types[i].emplace(type_of(*call.outputs[i]));
    type.dtype = dtype_called(dtype);
    type.shape = shape;
  }
  return worker::OtherTypes(std::move(types));
}

oc_status open_python(const oc_config* config, void** self, oc_message* /*message*/) {
  *self = current_plugin;
  const py::object used = plugin_object(*self).attr("used_options");
  for (oc_option* option : std::span(config->options, config->option_count))
    option->used = used.contains(py::bytes(option->key)) ? 1 : 0;
  return OC_OK;
}

// `whole` is the call itself, or the graph that it is the call of.
template <typename Whole>
oc_status prepare_kernel(void* self, const oc_call& call, const Whole& whole, void** kernel,
                         oc_message* message) {
  return calling_python(message, [&] {
    const py::object prepare = plugin_object(self).attr("prepare");
    *kernel = prepare(describe_call(call), model_builder(whole)).release().ptr();
  });
}

oc_status prepare_python(void* self, const oc_call* call, void** kernel, oc_message* message) {
  return prepare_kernel(self, *call, *call, kernel, message);
}

oc_status prepare_python_graph(void* self, const oc_graph* graph, void** kernel,
                               oc_message* message) {
  return prepare_kernel(self, *graph->call, *graph, kernel, message);
}

oc_status run_python(void* /*self*/, void* kernel, const oc_call* call, oc_message* message) {
  return calling_python(message, [&] {
    const py::handle function(static_cast<PyObject*>(kernel));
    const bool is_in_place = call->input_count > 0 && call->inputs[0] != nullptr &&
                             call->outputs[0] != nullptr &&
                             call->inputs[0]->data == call->outputs[0]->data;
    const py::object returned = function.attr(is_in_place ? "run_in_place" : "__call__")(
        memory_of(call->inputs, call->input_count), memory_of(call->outputs, call->output_count));
    if (!returned.is_none()) throw other_types(*call, returned);
  });
}

oc_status run_python_for_shapes(void* /*self*/, void* kernel, const oc_call* call,
                                const oc_shape_sink* sink, oc_message* message) {
  return calling_python(message, [&] {
    const py::object returned = py::handle(static_cast<PyObject*>(kernel))(
        memory_of(call->inputs, call->input_count), memory_of(call->outputs, call->output_count),
        py::arg("finds_shapes") = true);
    const auto types = other_types(*call, returned).types;
    for (uint32_t i = 0; i < types.size(); ++i) {
      if (!types[i]) continue;
      const oc_tensor found{.struct_size = sizeof(oc_tensor),
                            .dtype = static_cast<oc_dtype>(types[i]->dtype),
                            .rank = static_cast<int32_t>(types[i]->shape.size()),
                            .shape = types[i]->shape.data()};
      sink->set_output(sink->context, i, &found);
    }
  });
}

void release_python(void* /*self*/, void* kernel) {
  py::handle(static_cast<PyObject*>(kernel)).dec_ref();
}

void describe_python_accuracy(void* self, oc_dtype storage, oc_accuracy* accuracy) {
  const py::dict declared = plugin_object(self).attr("accuracy");
  const py::str dtype = py::cast(name_of(static_cast<DType>(storage)));
  if (!declared.contains(dtype)) return;
  std::tie(accuracy->compute_type, accuracy->flags) =
      declared[dtype].cast<std::pair<oc_compute_type, uint32_t>>();
}

int32_t python_may_share(void* /*self*/, void* kernel, const oc_call* /*call*/, uint32_t output,
                         uint32_t input) {
  const py::handle function(static_cast<PyObject*>(kernel));
  return output == 0 && input == 0 && function.attr("has_in_place").cast<bool>() ? 1 : 0;
}

const void* python_extension(void* self, const char* id) {
  static constexpr oc_accuracy_extension accuracy{sizeof accuracy, 0, describe_python_accuracy};
  static constexpr oc_graph_extension graph{sizeof graph, 0, prepare_python_graph};
  static constexpr oc_data_shape_extension data_shape{sizeof data_shape, 0, run_python_for_shapes};
  static constexpr oc_in_place_extension in_place{sizeof in_place, 0, python_may_share};
  // A function returns its outputs, so it never meets their strides.
  static constexpr oc_views_extension views{sizeof views, OC_INPUT_VIEWS};
  if (std::string_view(id) == OC_IN_PLACE_EXTENSION) return &in_place;
  if (std::string_view(id) == OC_VIEWS_EXTENSION)
    return plugin_object(self).attr("takes_views").cast<bool>() ? &views : nullptr;
  if (std::string_view(id) == OC_SMALL_TYPES_EXTENSION)
    return &static_cast<PythonPlugin*>(self)->small_types();
  if (std::string_view(id) == OC_DATA_SHAPE_EXTENSION) return &data_shape;
  if (std::string_view(id) == OC_GRAPH_EXTENSION)
    return plugin_object(self).attr("takes_graphs").cast<bool>() ? &graph : nullptr;
  return std::string_view(id) == OC_ACCURACY_EXTENSION ? &accuracy : nullptr;
}

py::object load_python(const py::object& load) try {
  return load();
} catch (const py::error_already_set& error) {
  const auto [status, reason] = explain(error);
  if (status == OC_ERROR) throw worker::NotLoaded(reason);
  throw worker::PluginFailure(OC_NO_DEVICE, reason);
}

}  // namespace

PythonPlugin::PythonPlugin(const py::object& load)
    : plugin_(load_python(load)),
      name_(plugin_.attr("name").cast<std::string>()),
      version_(plugin_.attr("version").cast<std::string>()),
      device_(plugin_.attr("device").cast<std::string>()),
      table_{.struct_size = sizeof(oc_plugin),
             .abi_minor = OC_ABI_MINOR,
             .features = OC_FEATURE_LOD,
             .name = name_.c_str(),
             .version = version_.c_str(),
             .open = open_python,
             .describe_device =
                 [](void* self) { return static_cast<PythonPlugin*>(self)->device().c_str(); },
             .prepare = prepare_python,
             .run = run_python,
             .release = release_python,
             .get_extension = python_extension} {
  const py::object dtypes = plugin_.attr("dtypes");
  for (const DType dtype : all_dtypes) {
    if (dtypes.contains(name_of(dtype))) table_.dtypes |= OC_BIT(static_cast<int>(dtype));
  }
  small_types_.dtypes = table_.dtypes & OC_ALL_SMALL_TYPES;
  for (const Layout layout : all_layouts) table_.layouts |= OC_BIT(static_cast<int>(layout));
  if (plugin_.attr("has_gradients").cast<bool>()) table_.features |= OC_FEATURE_GRADIENTS;
  current_plugin = this;
}

PythonPlugin::~PythonPlugin() { current_plugin = nullptr; }

worker::LoadedPlugin PythonPlugin::loaded() const {
  return {&table_, worker::Outputs::returned,
          plugin_.attr("sources").cast<std::vector<std::string>>()};
}

}  // namespace opconform::python
