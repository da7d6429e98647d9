/* A plugin as it was written against ABI 1.0, with every extension. It never changes. */
#include <opconform/abi.h>
#include <stdio.h>
#include <stdlib.h>

/* Every op here multiplies by a factor, and so does its gradient. */
typedef struct Kernel {
  float factor;
} Kernel;

static float gain = 1;
static char device[32];

static oc_status open_backend(const oc_config* config, void** backend, oc_message* message) {
  (void)message;
  for (uint32_t i = 0; i < config->option_count; ++i) {
    if (strcmp(config->options[i]->key, "gain") != 0) continue;
    config->options[i]->used = 1;
    gain = strtof(config->options[i]->value, NULL);
  }
  snprintf(device, sizeof device, "gain %g", gain);
  *backend = device;
  return OC_OK;
}

static const char* describe_device(void* backend) { return (const char*)backend; }

/* 0 for an op that it does not have. */
static float factor_of(const oc_call* call) {
  if (strcmp(call->op, "Neg") == 0) return -1;
  if (strcmp(call->op, "vendor.Scale") != 0 || call->attributes[0]->kind != OC_ATTRIBUTE_FLOAT)
    return 0;
  return gain * *(const float*)call->attributes[0]->value;
}

static oc_status make_kernel(float factor, void** kernel, oc_message* message) {
  if (factor == 0) return oc_fail(message, OC_UNSUPPORTED, "only Neg and vendor.Scale");
  Kernel* made = (Kernel*)malloc(sizeof(Kernel));
  made->factor = factor;
  *kernel = made;
  return OC_OK;
}

static oc_status prepare(void* backend, const oc_call* call, void** kernel, oc_message* message) {
  (void)backend;
  return make_kernel(factor_of(call), kernel, message);
}

static oc_status prepare_graph(void* backend, const oc_graph* graph, void** kernel,
                               oc_message* message) {
  (void)backend;
  float factor = 1;
  int32_t last = 0;
  for (uint32_t i = 0; i < graph->node_count; ++i) {
    if (graph->nodes[i]->input_ids[0] != last) return oc_fail(message, OC_ERROR, "not a chain");
    last = graph->nodes[i]->output_ids[0];
    factor *= factor_of(graph->nodes[i]->call);
  }
  if (last != 1) return oc_fail(message, OC_ERROR, "the output is not tensor 1");
  return make_kernel(factor, kernel, message);
}

static float* elements(const oc_tensor* tensor) {
  return (float*)((char*)tensor->buffer + tensor->offset);
}

static oc_status run(void* backend, void* kernel, const oc_call* call, oc_message* message) {
  (void)backend;
  (void)message;
  const float* from = elements(call->inputs[call->direction == OC_BACKWARD ? 2 : 0]);
  for (uint64_t i = 0; i < call->outputs[0]->byte_size / sizeof(float); ++i)
    elements(call->outputs[0])[i] = ((Kernel*)kernel)->factor * from[i];
  return OC_OK;
}

static void release(void* backend, void* memory) {
  (void)backend;
  free(memory);
}

static oc_status allocate(void* backend, uint64_t size, void** buffer, oc_message* message) {
  (void)backend;
  (void)message;
  *buffer = malloc(size);
  return OC_OK;
}

static oc_status upload(void* backend, void* buffer, uint64_t offset, const void* bytes,
                        uint64_t size, oc_message* message) {
  (void)backend;
  (void)message;
  memcpy((char*)buffer + offset, bytes, size);
  return OC_OK;
}

static oc_status download(void* backend, void* buffer, uint64_t offset, void* bytes, uint64_t size,
                          oc_message* message) {
  (void)backend;
  (void)message;
  memcpy(bytes, (char*)buffer + offset, size);
  return OC_OK;
}

static oc_status infer(void* backend, const oc_call* call, const oc_shape_sink* sink,
                       oc_message* message) {
  (void)backend;
  (void)message;
  sink->set_output(sink->context, 0, call->inputs[0]);
  return OC_OK;
}

static void describe_accuracy(void* backend, oc_dtype storage, oc_accuracy* accuracy) {
  (void)backend;
  if (storage == OC_FLOAT32) accuracy->flags = OC_FLUSHES_SUBNORMALS;
}

static oc_status last_run_ns(void* backend, void* kernel, uint64_t* time, oc_message* message) {
  (void)backend;
  (void)kernel;
  (void)message;
  *time = 42;
  return OC_OK;
}

static int32_t may_share(void* backend, void* kernel, const oc_call* call, uint32_t output,
                         uint32_t input) {
  (void)backend;
  (void)kernel;
  return call->direction == OC_FORWARD && output == 0 && input == 0;
}

static oc_status reshape(void* backend, void* kernel, const oc_call* call, oc_message* message) {
  (void)backend;
  (void)kernel;
  (void)call;
  (void)message;
  return OC_OK;
}

static const void* get_extension(void* backend, const char* id) {
  static const oc_memory_extension memory = {sizeof memory, 0, allocate, release, upload, download};
  static const oc_shape_extension shape = {sizeof shape, 0, infer};
  static const oc_accuracy_extension accuracy = {sizeof accuracy, 0, describe_accuracy};
  static const oc_timing_extension timing = {sizeof timing, 0, last_run_ns};
  static const oc_in_place_extension in_place = {sizeof in_place, 0, may_share};
  static const oc_reshape_extension reshaping = {sizeof reshaping, 0, reshape};
  static const oc_graph_extension graph = {sizeof graph, 0, prepare_graph};
  (void)backend;
  if (strcmp(id, OC_MEMORY_EXTENSION) == 0) return &memory;
  if (strcmp(id, OC_SHAPE_EXTENSION) == 0) return &shape;
  if (strcmp(id, OC_ACCURACY_EXTENSION) == 0) return &accuracy;
  if (strcmp(id, OC_TIMING_EXTENSION) == 0) return &timing;
  if (strcmp(id, OC_IN_PLACE_EXTENSION) == 0) return &in_place;
  if (strcmp(id, OC_RESHAPE_EXTENSION) == 0) return &reshaping;
  return strcmp(id, OC_GRAPH_EXTENSION) == 0 ? &graph : NULL;
}

const oc_plugin* opconform_plugin_v1(void) {
  static const oc_plugin plugin = {
      .struct_size = sizeof plugin,
      .abi_minor = OC_ABI_MINOR,
      .layouts = OC_BIT(OC_NCHW) | OC_BIT(OC_NC4HW4),
      .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD,
      .name = "frozen",
      .version = "1.0",
      .open = open_backend,
      .describe_device = describe_device,
      .prepare = prepare,
      .run = run,
      .release = release,
      .get_extension = get_extension,
  };
  return &plugin;
}
