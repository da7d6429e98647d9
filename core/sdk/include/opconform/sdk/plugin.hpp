// Puts a Backend behind the C ABI, and keeps its exceptions from crossing it:
//
//   const oc_plugin* opconform_plugin_v1() {
//     static const oc_plugin plugin = opconform::sdk::make_plugin<MyBackend>({.name = "mine"});
//     return &plugin;
//   }
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <opconform/sdk/backend.hpp>

namespace opconform::sdk {

struct Declaration {
  const char* name = nullptr;
  const char* version = nullptr;
  uint32_t dtypes = 0;
  uint32_t layouts = 0;
  uint32_t features = 0;
};

namespace detail {

struct Instance {
  std::unique_ptr<Backend> backend;
  std::string device;
  oc_small_types_extension small_types{sizeof(oc_small_types_extension), 0};
  oc_views_extension views{sizeof(oc_views_extension), 0};
};

inline Backend& backend_of(void* instance) { return *static_cast<Instance*>(instance)->backend; }

template <typename Body>
oc_status guarded(oc_message* message, const Body& body) noexcept {
  try {
    body();
    return OC_OK;
  } catch (const Unsupported& declined) {
    return oc_fail(message, OC_UNSUPPORTED, declined.what());
  } catch (const NoDevice& missing) {
    return oc_fail(message, OC_NO_DEVICE, missing.what());
  } catch (const std::exception& error) {
    return oc_fail(message, OC_ERROR, error.what());
  } catch (...) {
    return oc_fail(message, OC_ERROR, "an exception that is not a std::exception");
  }
}

inline void require_known_dtype(uint32_t known, oc_dtype dtype) {
  if (!has_code(known, dtype)) decline_code("dtype", dtype);
}

inline void require_known(uint32_t dtypes, const oc_tensor* tensor) {
  // An output that is still to be inferred has no codes.
  if (tensor == nullptr || tensor->rank < 0) return;
  require_known_dtype(dtypes, tensor->dtype);
  if (!has_code(all_layouts, tensor->layout)) decline_code("layout", tensor->layout);
}

inline void require_known(uint32_t dtypes, const oc_attribute* attribute) {
  if (attribute->kind == OC_ATTRIBUTE_DTYPE) {
    require_known_dtype(dtypes, *static_cast<const oc_dtype*>(attribute->value));
  } else if (attribute->kind == OC_ATTRIBUTE_TENSOR) {
    require_known(dtypes, static_cast<const oc_tensor*>(attribute->value));
  } else if (attribute->kind < OC_ATTRIBUTE_INT || attribute->kind > OC_ATTRIBUTE_TENSOR) {
    decline_code("attribute kind", attribute->kind);
  }
}

/// Every call passes through here, so a backend meets only the codes that it was compiled with.
inline CallView known_call(void* self, const oc_call& call) {
  const uint32_t dtypes = all_dtypes | static_cast<Instance*>(self)->small_types.dtypes;
  if (call.direction != OC_FORWARD && call.direction != OC_BACKWARD) {
    decline_code("direction", call.direction);
  }
  for (uint32_t i = 0; i < call.input_count; ++i) require_known(dtypes, call.inputs[i]);
  for (uint32_t i = 0; i < call.output_count; ++i) require_known(dtypes, call.outputs[i]);
  for (uint32_t i = 0; i < call.attribute_count; ++i) require_known(dtypes, call.attributes[i]);
  return CallView(call);
}

inline void report_output(const oc_shape_sink& sink, uint32_t index, const OutputType& type) {
  std::vector<oc_lod_level> levels;
  std::vector<const oc_lod_level*> level_pointers;
  levels.reserve(type.lod.size());
  for (const Dims& offsets : type.lod) {
    levels.push_back({sizeof(oc_lod_level), static_cast<uint32_t>(offsets.size()), offsets.data()});
    level_pointers.push_back(&levels.back());
  }
  const oc_tensor tensor{.struct_size = sizeof(oc_tensor),
                         .dtype = type.dtype,
                         .rank = static_cast<int32_t>(type.shape.size()),
                         .lod_levels = static_cast<uint32_t>(levels.size()),
                         .shape = type.shape.data(),
                         .lod = level_pointers.data()};
  sink.set_output(sink.context, index, &tensor);
}

inline void report_outputs(const oc_shape_sink& sink, const oc_call& call,
                           const std::vector<OutputType>& types) {
  for (uint32_t i = 0; i < types.size() && i < call.output_count; ++i) {
    if (call.outputs[i] != nullptr) report_output(sink, i, types[i]);
  }
}

inline oc_status infer(void* self, const oc_call* call, const oc_shape_sink* sink,
                       oc_message* message) {
  return guarded(message, [&] {
    const auto types = backend_of(self).infer(known_call(self, *call));
    if (!types) throw Unsupported("no shape inference for this call");
    report_outputs(*sink, *call, *types);
  });
}

inline oc_status run_and_find_shapes(void* /*self*/, void* kernel, const oc_call* call,
                                     const oc_shape_sink* sink, oc_message* message) {
  return guarded(message, [&] {
    report_outputs(*sink, *call,
                   static_cast<Kernel*>(kernel)->run_and_find_shapes(CallView(*call)));
  });
}

inline void describe_accuracy(void* self, oc_dtype storage, oc_accuracy* accuracy) noexcept {
  if (!has_code(all_dtypes, storage)) return;
  if (const std::optional<Accuracy> declared = backend_of(self).accuracy(storage)) {
    accuracy->compute_type = declared->compute_type;
    accuracy->flags = declared->flags;
  }
}

inline oc_status last_run_ns(void* /*self*/, void* kernel, uint64_t* time, oc_message* message) {
  return guarded(message, [&] {
    const std::optional<uint64_t> measured = static_cast<Kernel*>(kernel)->last_run_ns();
    if (!measured) throw Unsupported("the device keeps no time");
    *time = *measured;
  });
}

inline int32_t may_share(void* /*self*/, void* kernel, const oc_call* call, uint32_t output,
                         uint32_t input) noexcept {
  return static_cast<Kernel*>(kernel)->may_share(CallView(*call), output, input) ? 1 : 0;
}

inline oc_status reshape(void* self, void* kernel, const oc_call* call, oc_message* message) {
  return guarded(message, [&] { static_cast<Kernel*>(kernel)->reshape(known_call(self, *call)); });
}

inline oc_status prepare_graph(void* self, const oc_graph* graph, void** kernel,
                               oc_message* message) {
  return guarded(message, [&] {
    known_call(self, *graph->call);
    for (uint32_t i = 0; i < graph->node_count; ++i) known_call(self, *graph->nodes[i]->call);
    *kernel = backend_of(self).prepare_graph(*graph).release();
  });
}

inline constexpr oc_memory_extension memory_extension{
    .struct_size = sizeof(oc_memory_extension),
    .allocate =
        [](void* self, uint64_t size, void** buffer, oc_message* message) {
          return guarded(message, [&] { *buffer = backend_of(self).memory()->allocate(size); });
        },
    .deallocate = [](void* self, void* buffer) { backend_of(self).memory()->deallocate(buffer); },
    .write =
        [](void* self, void* buffer, uint64_t at, const void* bytes, uint64_t size,
           oc_message* message) {
          return guarded(message,
                         [&] { backend_of(self).memory()->write(buffer, at, bytes, size); });
        },
    .read =
        [](void* self, void* buffer, uint64_t at, void* bytes, uint64_t size, oc_message* message) {
          return guarded(message,
                         [&] { backend_of(self).memory()->read(buffer, at, bytes, size); });
        }};

inline const void* get_extension(void* self, const char* name) noexcept {
  static constexpr oc_shape_extension shape{sizeof(oc_shape_extension), 0, infer};
  static constexpr oc_accuracy_extension accuracy{sizeof(oc_accuracy_extension), 0,
                                                  describe_accuracy};
  static constexpr oc_timing_extension timing{sizeof(oc_timing_extension), 0, last_run_ns};
  static constexpr oc_in_place_extension in_place{sizeof(oc_in_place_extension), 0, may_share};
  static constexpr oc_reshape_extension reshaping{sizeof(oc_reshape_extension), 0, reshape};
  static constexpr oc_graph_extension graph{sizeof(oc_graph_extension), 0, prepare_graph};
  static constexpr oc_data_shape_extension data_shape{sizeof(oc_data_shape_extension), 0,
                                                      run_and_find_shapes};
  const std::string_view id = name;
  const oc_small_types_extension& small = static_cast<Instance*>(self)->small_types;
  if (id == OC_SMALL_TYPES_EXTENSION && small.dtypes != 0) return &small;
  const oc_views_extension& views = static_cast<Instance*>(self)->views;
  if (id == OC_VIEWS_EXTENSION && views.operands != 0) return &views;
  if (id == OC_DATA_SHAPE_EXTENSION && backend_of(self).finds_shapes()) return &data_shape;
  if (id == OC_GRAPH_EXTENSION && backend_of(self).fuses()) return &graph;
  if (id == OC_MEMORY_EXTENSION && backend_of(self).memory() != nullptr) return &memory_extension;
  if (id == OC_SHAPE_EXTENSION) return &shape;
  if (id == OC_ACCURACY_EXTENSION) return &accuracy;
  if (id == OC_TIMING_EXTENSION) return &timing;
  if (id == OC_IN_PLACE_EXTENSION) return &in_place;
  if (id == OC_RESHAPE_EXTENSION && backend_of(self).reshapes()) return &reshaping;
  return nullptr;
}

template <typename BackendType>
oc_status open(const oc_config* config, void** self, oc_message* message) {
  return guarded(message, [&] {
    auto instance = std::make_unique<Instance>();
    instance->backend = std::make_unique<BackendType>(Config(*config));
    instance->device = instance->backend->device();
    instance->small_types.dtypes = instance->backend->small_types();
    instance->views.operands = instance->backend->views();
    *self = instance.release();
  });
}

inline oc_status prepare(void* self, const oc_call* call, void** kernel, oc_message* message) {
  return guarded(message,
                 [&] { *kernel = backend_of(self).prepare(known_call(self, *call)).release(); });
}

inline oc_status run(void* /*self*/, void* kernel, const oc_call* call, oc_message* message) {
  return guarded(message, [&] { static_cast<Kernel*>(kernel)->run(CallView(*call)); });
}

}  // namespace detail

template <typename BackendType>
oc_plugin make_plugin(const Declaration& declaration) {
  using detail::Instance;
  return {
      .struct_size = sizeof(oc_plugin),
      .abi_minor = OC_ABI_MINOR,
      .dtypes = declaration.dtypes,
      .layouts = declaration.layouts,
      .features = declaration.features,
      .name = declaration.name,
      .version = declaration.version,
      .open = detail::open<BackendType>,
      .close = [](void* self) { delete static_cast<Instance*>(self); },
      .describe_device = [](void* self) { return static_cast<Instance*>(self)->device.c_str(); },
      .prepare = detail::prepare,
      .run = detail::run,
      .release = [](void* /*self*/, void* kernel) { delete static_cast<Kernel*>(kernel); },
      .get_extension = detail::get_extension,
  };
}

}  // namespace opconform::sdk
