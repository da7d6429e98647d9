/* An opconform plugin with one op. It declares nothing, so it is only given float32 tensors in
 * plain row-major order, and only forward calls. */
#include <opconform/abi.h>
#include <string.h>

static oc_status run(void* backend, void* kernel, const oc_call* call, oc_message* message) {
  (void)backend;
  (void)kernel;
  if (strcmp(call->op, "Relu") != 0 || call->revision != 1) {
    return oc_fail(message, OC_UNSUPPORTED, "only Relu so far");
  }
  const float* x = (const float*)call->inputs[0]->data;
  float* y = (float*)call->outputs[0]->data;
  for (uint64_t i = 0; i < call->outputs[0]->element_count; ++i) {
    y[i] = x[i] < 0 ? 0 : x[i]; /* This way round, NaN stays NaN. */
  }
  return OC_OK;
}

const oc_plugin* opconform_plugin_v1(void) {
  static const oc_plugin plugin = {
      .struct_size = sizeof(oc_plugin),
      .abi_minor = OC_ABI_MINOR,
      .name = "first_plugin",
      .run = run,
  };
  return &plugin;
}
