/* The opconform plugin ABI: all that a backend needs, in C99. A plugin links to nothing of ours.
 *
 * A plugin is a shared library that exports opconform_plugin_v1 (at the end of this file).
 *
 * Growth.    Every struct starts with its own size and grows only at its end. Set struct_size to
 *            sizeof, leave unused members zero, and never test a size or minor version for
 *            equality: use OC_HAS_MEMBER. Arrays of structs are arrays of pointers.
 * Threads.   The host makes all calls from one thread, one at a time. The plugin may start its own.
 * Lifetime.  What the host passes in is valid until the function returns; copy what you keep.
 *            What the plugin returns stays valid until `close`.
 * Failure.   A function that does not return OC_OK writes the reason to its oc_message. No
 *            exception or longjmp may cross this boundary.
 * Fallback.  A backend that cannot run a call itself returns OC_UNSUPPORTED.
 */
#ifndef OPCONFORM_ABI_H
#define OPCONFORM_ABI_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*): this header is C. */

#define OC_ABI_MAJOR 1
#define OC_ABI_MINOR 0

/* Whether the struct at `pointer`, filled in by the other side, is new enough to have `member`. */
#define OC_HAS_MEMBER(pointer, type, member) \
  ((pointer)->struct_size >= offsetof(type, member) + sizeof((pointer)->member))

/* The bit of a dtype or layout code in oc_plugin's masks. */
#define OC_BIT(code) (UINT32_C(1) << (code))

/* ---- Codes ---------------------------------------------------------------------------------- */

typedef int32_t oc_status;
enum {
  OC_OK = 0,
  OC_UNSUPPORTED = 1, /* The backend declines this call. Never counted as a pass. */
  OC_ERROR = 2,       /* The backend tried and failed. */
  OC_NO_DEVICE = 3    /* From `open`: there is nothing to run on. Later: the device is lost. */
};

typedef int32_t oc_dtype;
enum {
  OC_FLOAT32 = 1,
  OC_FLOAT16 = 2,
  OC_BFLOAT16 = 3,
  OC_FLOAT64 = 4,
  OC_INT8 = 5,
  OC_INT16 = 6,
  OC_INT32 = 7,
  OC_INT64 = 8,
  OC_UINT8 = 9,
  OC_UINT16 = 10,
  OC_UINT32 = 11,
  OC_UINT64 = 12,
  OC_BOOL = 13 /* One byte, 0 or 1. */
};

/* The order of a tensor's elements in memory. Its shape is always the logical [N, C, ...], and S
 * below is the product of the axes after C. All but OC_NCHW have rank 2 or more. Filler lanes of
 * packed inputs are zero; those of outputs are judged only for ConvertLayout. */
typedef int32_t oc_layout;
enum {
  OC_NCHW = 0,   /* Plain row-major, at any rank. */
  OC_NHWC = 1,   /* [N][S][C] */
  OC_NC4HW4 = 2, /* [N][ceil(C/4)][S][4] */
  OC_C4NHW4 = 3  /* [ceil(C/4)][N][S][4] */
};

/* ---- Messages and options ------------------------------------------------------------------- */

/* Room, owned by the host, for the reason of a failure. */
typedef struct oc_message {
  uint32_t struct_size;
  uint32_t capacity; /* Bytes at `text`, the final NUL included. */
  char* text;
} oc_message;

/* Stores `reason` and returns `status`: `return oc_fail(message, OC_UNSUPPORTED, "only Relu");` */
static inline oc_status oc_fail(oc_message* message, oc_status status, const char* reason) {
  size_t length = strlen(reason);
  if (length >= message->capacity) length = message->capacity - 1;
  memcpy(message->text, reason, length);
  message->text[length] = '\0';
  return status;
}

/* One --option KEY=VALUE. Options without a label reach every plugin, so ignore unknown keys. */
typedef struct oc_option {
  uint32_t struct_size;
  uint32_t used; /* Set this to 1 for a key you know: the host warns of those that nobody used. */
  const char* key;
  const char* value;
} oc_option;

typedef struct oc_config {
  uint32_t struct_size;
  uint32_t abi_minor;   /* The host's OC_ABI_MINOR. */
  uint32_t thread_hint; /* This worker's share of the machine's cores; at least 1. */
  uint32_t option_count;
  oc_option* const* options;
} oc_config;

/* ---- Calls ---------------------------------------------------------------------------------- */

/* One level of ragged offsets: {0, 2, 5} is two sequences, of 2 and 3 entries. The last level
 * counts rows of the tensor, and each other level counts sequences of the next. */
typedef struct oc_lod_level {
  uint32_t struct_size;
  uint32_t count;
  const int64_t* offsets;
} oc_lod_level;

typedef struct oc_tensor {
  uint32_t struct_size;
  oc_dtype dtype;
  oc_layout layout;
  int32_t rank;
  uint32_t lod_levels;
  uint32_t reserved;
  uint64_t element_count; /* The product of `shape`. */
  uint64_t byte_size;     /* In memory, with the filler lanes of a packed layout. */
  uint64_t offset;        /* Of the first byte in `buffer`: a multiple of 256, and never 0. */
  const int64_t* shape;
  const oc_lod_level* const* lod;
  /* Where the elements are during `run`; both are NULL in every other function. The host owns the
   * memory. Inputs must be left as they are, and every output element must be written. */
  void* data;   /* Host memory, aligned to 64 bytes. NULL if the plugin has OC_MEMORY_EXTENSION. */
  void* buffer; /* With that extension: the handle that its `allocate` gave. */
  /* A host copy of the same bytes, in every function, for inputs that are `constant` or decide the
   * geometry of the op (a new shape, axes, pads). These do not change between runs. Else NULL. */
  const void* values;
  /* Only for a plugin with OC_VIEWS_EXTENSION, which describes it. Else NULL. */
  const int64_t* strides;
} oc_tensor;

typedef int32_t oc_attribute_kind;
enum {
  OC_ATTRIBUTE_INT = 1,    /* one int64_t */
  OC_ATTRIBUTE_FLOAT = 2,  /* one float */
  OC_ATTRIBUTE_STRING = 3, /* `count` bytes of UTF-8 and a NUL */
  OC_ATTRIBUTE_INTS = 4,   /* `count` int64_t */
  OC_ATTRIBUTE_FLOATS = 5, /* `count` floats */
  OC_ATTRIBUTE_DTYPE = 6,  /* one oc_dtype */
  OC_ATTRIBUTE_TENSOR = 7  /* one oc_tensor, whose elements are at its `values` */
};

typedef struct oc_attribute {
  uint32_t struct_size;
  oc_attribute_kind kind;
  uint64_t count;
  const char* name;
  const void* value;
} oc_attribute;

typedef int32_t oc_direction;
enum { OC_FORWARD = 0, OC_BACKWARD = 1 };

/* One op on given operands. `opconform ops` lists the operands and attributes of each op.
 *
 * Forward: `inputs` and `outputs` are in the op's operand order. An optional operand that is left
 * out is NULL, at the end too. Every attribute that has a default is present.
 *
 * Backward, for a forward call of n inputs and m outputs: `inputs` is the n forward inputs, the m
 * outputs that this backend gave for them, and m incoming gradients (NULL: zero). `outputs` is the
 * n gradients (NULL: not wanted), each with the dtype, shape and layout of its input. They are to
 * be overwritten, not added to. */
typedef struct oc_call {
  uint32_t struct_size;
  oc_direction direction;
  uint32_t revision; /* Of the op's definition, from 1. Decline one that you do not know. */
  uint32_t attribute_count;
  uint32_t input_count;
  uint32_t output_count;
  const char* op;
  const oc_attribute* const* attributes;
  const oc_tensor* const* inputs;
  const oc_tensor* const* outputs;
} oc_call;

/* ---- The plugin ----------------------------------------------------------------------------- */

enum { OC_FEATURE_GRADIENTS = 1, OC_FEATURE_LOD = 2 };

/* Only `struct_size`, `name` and `run` are required. The host reports calls outside `dtypes`,
 * `layouts` and `features` as unsupported, and the plugin never sees them. */
typedef struct oc_plugin {
  uint32_t struct_size;
  uint32_t abi_minor; /* OC_ABI_MINOR */
  uint32_t dtypes;    /* OC_BIT of each dtype taken. 0: float32 alone. */
  uint32_t layouts;   /* OC_BIT of each layout taken. 0: nchw alone. */
  uint32_t features;  /* OC_FEATURE_* */
  uint32_t reserved;
  const char* name;
  const char* version;

  /* Called once, first. What it stores in *backend is passed to every other function. */
  oc_status (*open)(const oc_config* config, void** backend, oc_message* message);
  /* Called last, if `open` succeeded. A worker that is killed does not call it. */
  void (*close)(void* backend);
  /* One line for reports: the device and its driver. */
  const char* (*describe_device)(void* backend);

  /* Compiles, packs constant weights, or declines. *kernel is passed to `run` and `release`. */
  oc_status (*prepare)(void* backend, const oc_call* call, void** kernel, oc_message* message);
  /* Computes the outputs and returns when they are complete. One kernel is run several times, with
   * the shapes and `values` that it was prepared for, but perhaps other data in other buffers.
   * Without `prepare`, `kernel` is NULL and this is the place to decline. */
  oc_status (*run)(void* backend, void* kernel, const oc_call* call, oc_message* message);
  /* Called once for each `prepare` that succeeded. */
  void (*release)(void* backend, void* kernel);

  /* The extension struct with this id, or NULL. Asked after `open`. */
  const void* (*get_extension)(void* backend, const char* id);
} oc_plugin;

/* ---- Extension: device memory --------------------------------------------------------------- */

/* Tensors then live in the plugin's buffers, between the host's guard bands. All four functions
 * are required, move raw bytes, and return when they are done. */
#define OC_MEMORY_EXTENSION "opconform.memory/1"

typedef struct oc_memory_extension {
  uint32_t struct_size;
  uint32_t reserved;
  oc_status (*allocate)(void* backend, uint64_t size, void** buffer, oc_message* message);
  void (*deallocate)(void* backend, void* buffer);
  oc_status (*write)(void* backend, void* buffer, uint64_t offset, const void* bytes, uint64_t size,
                     oc_message* message);
  oc_status (*read)(void* backend, void* buffer, uint64_t offset, void* bytes, uint64_t size,
                    oc_message* message);
} oc_memory_extension;

/* ---- Extension: shape inference ------------------------------------------------------------- */

/* The backend's own inference, which the host compares with the specification. Without it, shapes
 * are reported as not checked. */
#define OC_SHAPE_EXTENSION "opconform.shape/1"

typedef struct oc_shape_sink {
  uint32_t struct_size;
  uint32_t reserved;
  void* context;
  /* Copies dtype, rank, shape, lod_levels and lod from `type`, and reads nothing else of it. */
  void (*set_output)(void* context, uint32_t index, const oc_tensor* type);
} oc_shape_sink;

typedef struct oc_shape_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* Asked before `prepare`, for forward calls. Outputs that are wanted are not NULL, but have rank
   * -1 and nothing else set: report each to `sink`. OC_UNSUPPORTED leaves this call's shapes
   * unchecked, and does not decline the call. */
  oc_status (*infer)(void* backend, const oc_call* call, const oc_shape_sink* sink,
                     oc_message* message);
} oc_shape_extension;

/* ---- Extension: accuracy -------------------------------------------------------------------- */

/* How the backend computes. The derived tolerance follows it, and reports show it. */
#define OC_ACCURACY_EXTENSION "opconform.accuracy/1"

typedef int32_t oc_compute_type;
enum {
  OC_COMPUTE_FP32 = 0,
  OC_COMPUTE_FP64 = 1,
  OC_COMPUTE_TF32 = 2,
  OC_COMPUTE_FP16 = 3,
  OC_COMPUTE_BF16 = 4
};

enum {
  OC_FLUSHES_SUBNORMALS = 1,    /* Subnormal inputs and results of this type may become zero. */
  OC_WINOGRAD_F23 = 2,          /* 3x3 convolutions may use Winograd's F(2, 3). */
  OC_BIAS_AFTER_STORE = 4,      /* A product is rounded to this type before its bias is added. */
  OC_TRUNCATING_ACCUMULATOR = 8 /* Sums are cut toward zero at each addition. */
};

typedef struct oc_accuracy {
  uint32_t struct_size;
  oc_compute_type compute_type;
  uint32_t flags;
  uint32_t reserved;
} oc_accuracy;

typedef struct oc_accuracy_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* Asked once for each floating dtype. `accuracy` arrives holding the default: fp32 (fp64 for
   * OC_FLOAT64) and no flags. */
  void (*describe)(void* backend, oc_dtype storage, oc_accuracy* accuracy);
} oc_accuracy_extension;

/* ---- Extension: timing ---------------------------------------------------------------------- */

#define OC_TIMING_EXTENSION "opconform.timing/1"

typedef struct oc_timing_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* The time that the device spent on the last `run` of `kernel`. */
  oc_status (*last_run_ns)(void* backend, void* kernel, uint64_t* nanoseconds, oc_message* message);
} oc_timing_extension;

/* ---- Extension: in-place -------------------------------------------------------------------- */

/* Frameworks save memory by writing an output over an input that they no longer need. The host
 * tries each pair that the plugin allows, one at a time, and expects the same results. */
#define OC_IN_PLACE_EXTENSION "opconform.in-place/1"

typedef struct oc_in_place_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* Whether call->outputs[output] may be the memory of call->inputs[input] when `kernel` runs.
   * Asked only of two tensors with one dtype, shape and layout, and never of an input that has
   * `values`. */
  int32_t (*may_share)(void* backend, void* kernel, const oc_call* call, uint32_t output,
                       uint32_t input);
} oc_in_place_extension;

/* ---- Extension: reshape --------------------------------------------------------------------- */

/* Frameworks keep a kernel when the batch or the image size changes. The host prepares one for
 * other shapes, gives it the case's own, and expects the same results. */
#define OC_RESHAPE_EXTENSION "opconform.reshape/1"

typedef struct oc_reshape_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* `call` is the one that `kernel` was prepared for, but for the shapes of outputs and of inputs
   * without `values`. Ranks stay. After any status but OC_OK the kernel is only released, and
   * OC_UNSUPPORTED does not decline the call. */
  oc_status (*reshape)(void* backend, void* kernel, const oc_call* call, oc_message* message);
} oc_reshape_extension;

/* ---- Extension: graph ----------------------------------------------------------------------- */

/* For compilers that fuse. The host steps each graph node by node, and also gives its forward pass
 * as a whole to a plugin with this extension. */
#define OC_GRAPH_EXTENSION "opconform.graph/1"

/* Tensors are numbered: first the inputs of oc_graph's `call`, then its outputs, and then those
 * that only pass between nodes. An operand that is left out has the number -1. */
typedef struct oc_graph_node {
  uint32_t struct_size;
  uint32_t reserved;
  const oc_call* call;       /* As for `prepare`, but only the graph's inputs can have `values`. */
  const int32_t* input_ids;  /* One for each input of `call`. */
  const int32_t* output_ids; /* One for each output of `call`. */
} oc_graph_node;

typedef struct oc_graph {
  uint32_t struct_size;
  uint32_t node_count;
  const oc_graph_node* const* nodes; /* Each after those whose outputs it reads. */
  const oc_call* call;               /* Its op is "graph", and its operands are the graph's. */
} oc_graph;

typedef struct oc_graph_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* Like `prepare`. *kernel is passed to `run`, with a call like graph->call, and to `release`. */
  oc_status (*prepare_graph)(void* backend, const oc_graph* graph, void** kernel,
                             oc_message* message);
} oc_graph_extension;

/* ---- Extension: shapes that depend on data -------------------------------------------------- */

/* For the forward calls of NonZero, Unique and the like, where the backend finds the shapes of the
 * outputs. The host reports such a call as unsupported for a plugin without this extension.
 *
 * Each output of the call is OC_NCHW, and has the largest shape that any data could give it: its
 * room. `infer` is not asked, nothing is run in place, and no oc_graph holds such a node. The
 * backward call is an ordinary one, with the shapes that were found. */
#define OC_DATA_SHAPE_EXTENSION "opconform.data-shape/1"

typedef struct oc_data_shape_extension {
  uint32_t struct_size;
  uint32_t reserved;
  /* Called in place of oc_plugin's `run`. It reports each wanted output to `sink`, and writes its
   * elements from the start of the room, row-major in the shape that it reports. The rest of the
   * room is scratch. An output that does not fit its room is reported, and not written. */
  oc_status (*run)(void* backend, void* kernel, const oc_call* call, const oc_shape_sink* sink,
                   oc_message* message);
} oc_data_shape_extension;

/* ---- Extension: small types ----------------------------------------------------------------- */

/* Types of 8 bits and fewer, under the names of ml_dtypes. A plugin without this extension never
 * meets one, in a tensor or in an attribute, whatever oc_plugin's `dtypes` says.
 *
 * Elements of fewer than 8 bits follow each other without gaps, from the lowest bit of the first
 * byte on, as in ONNX. The bits that are left in the last byte are zero in an input, and are not
 * judged in an output. These tensors have no gradients, and the accuracy extension is not asked. */
#define OC_SMALL_TYPES_EXTENSION "opconform.small-types/1"

enum {
  OC_FLOAT8_E4M3FN = 14,
  OC_FLOAT8_E4M3FNUZ = 15,
  OC_FLOAT8_E5M2 = 16,
  OC_FLOAT8_E5M2FNUZ = 17,
  OC_FLOAT8_E8M0FNU = 18,
  OC_FLOAT6_E2M3FN = 19,
  OC_FLOAT6_E3M2FN = 20,
  OC_FLOAT4_E2M1FN = 21,
  OC_INT4 = 22,
  OC_UINT4 = 23,
  OC_INT2 = 24,
  OC_UINT2 = 25
};

#define OC_ALL_SMALL_TYPES (OC_BIT(OC_UINT2 + 1) - OC_BIT(OC_FLOAT8_E4M3FN))

typedef struct oc_small_types_extension {
  uint32_t struct_size;
  uint32_t dtypes; /* OC_BIT of each of these that is taken. */
} oc_small_types_extension;

/* ---- Extension: views ----------------------------------------------------------------------- */

/* Frameworks pass transposed, sliced and broadcast tensors without copying them. Such an operand
 * has `strides`, one for each axis, in every function. They count elements, and on an input they
 * may be 0 or negative. A host that predates this extension has no such member: see oc_strides.
 *
 * `data`, or `offset` in `buffer`, is that of the element [0, 0, ...], and is aligned only to the
 * element's size. `byte_size` and `values` stay those of a dense copy. What lies between the
 * elements must be left as it is. A view is OC_NCHW and has 8 bits or more for each element. It is
 * never run in place, reshaped, or part of an oc_graph. A plugin may decline any view. */
#define OC_VIEWS_EXTENSION "opconform.views/1"

enum { OC_INPUT_VIEWS = 1, OC_OUTPUT_VIEWS = 2 };

typedef struct oc_views_extension {
  uint32_t struct_size;
  uint32_t operands; /* Which may be views: OC_INPUT_VIEWS, OC_OUTPUT_VIEWS or both. */
} oc_views_extension;

/* NULL for a dense tensor. */
static inline const int64_t* oc_strides(const oc_tensor* tensor) {
  const size_t needed = offsetof(oc_tensor, strides) + sizeof(const int64_t*);
  return tensor->struct_size >= needed ? tensor->strides : NULL;
}

/* ---- Entry point ---------------------------------------------------------------------------- */

#if defined(_WIN32)
#define OC_EXPORT __declspec(dllexport)
#else
#define OC_EXPORT __attribute__((visibility("default")))
#endif

/* The one symbol that a plugin exports. Its name carries OC_ABI_MAJOR. */
OC_EXPORT const oc_plugin* opconform_plugin_v1(void);

/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#endif /* OPCONFORM_ABI_H */
