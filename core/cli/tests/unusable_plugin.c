/* A plugin that cannot be used, in the way that a definition on the command line chooses. */
#include <opconform/abi.h>
#include <stdlib.h>

#ifdef NEEDS_SYMBOL
void driver_start(void);
void start(void) { driver_start(); }
OC_EXPORT void (*const hook)(void) = start;
#endif

#ifdef IS_DRIVER
OC_EXPORT void driver_start(void) {}
#endif

static oc_status allocate(void* backend, uint64_t size, void** buffer, oc_message* message) {
  (void)backend;
  (void)message;
  *buffer = calloc(1, size);
  return OC_OK;
}

static void deallocate(void* backend, void* buffer) {
  (void)backend;
  free(buffer);
}

static oc_status write_at_start(void* backend, void* buffer, uint64_t offset, const void* bytes,
                                uint64_t size, oc_message* message) {
  (void)backend;
  (void)offset;
  (void)message;
  memcpy(buffer, bytes, size);
  return OC_OK;
}

static oc_status read_at(void* backend, void* buffer, uint64_t offset, void* bytes, uint64_t size,
                         oc_message* message) {
  (void)backend;
  (void)message;
  memcpy(bytes, (char*)buffer + offset, size);
  return OC_OK;
}

static const void* get_extension(void* backend, const char* id) {
  static const oc_memory_extension memory = {sizeof memory,  0,      allocate, deallocate,
                                             write_at_start, read_at};
  (void)backend;
  return strcmp(id, OC_MEMORY_EXTENSION) == 0 ? &memory : NULL;
}

static oc_status run(void* backend, void* kernel, const oc_call* call, oc_message* message) {
  (void)backend;
  (void)kernel;
  (void)call;
  return oc_fail(message, OC_ERROR, "this must never be reached");
}

const oc_plugin* opconform_plugin_v1(void) {
  static const oc_plugin plugin = {
      .struct_size = sizeof plugin, .name = "unusable", .run = run, .get_extension = get_extension};
  return &plugin;
}
