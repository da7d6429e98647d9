/* Compiles only while the header is C99, has no implicit padding, and keeps every member where
 * plugins were built to find it. A new member gets a new line here; no line ever changes. */
#include <opconform/abi.h>

/* C99 has no static assertion. The offsets are those of targets with 64-bit pointers. */
#define PIN(type, member, offset) \
  typedef char                    \
      pin_##type##_##member[sizeof(void*) != 8 || offsetof(type, member) == (offset) ? 1 : -1]
#define PIN_CODE(code, value) typedef char code##_value[(code) == (value) ? 1 : -1]

PIN(oc_message, struct_size, 0);
PIN(oc_message, capacity, 4);
PIN(oc_message, text, 8);

PIN(oc_option, struct_size, 0);
PIN(oc_option, used, 4);
PIN(oc_option, key, 8);
PIN(oc_option, value, 16);

PIN(oc_config, struct_size, 0);
PIN(oc_config, abi_minor, 4);
PIN(oc_config, thread_hint, 8);
PIN(oc_config, option_count, 12);
PIN(oc_config, options, 16);

PIN(oc_lod_level, struct_size, 0);
PIN(oc_lod_level, count, 4);
PIN(oc_lod_level, offsets, 8);

PIN(oc_tensor, struct_size, 0);
PIN(oc_tensor, dtype, 4);
PIN(oc_tensor, layout, 8);
PIN(oc_tensor, rank, 12);
PIN(oc_tensor, lod_levels, 16);
PIN(oc_tensor, reserved, 20);
PIN(oc_tensor, element_count, 24);
PIN(oc_tensor, byte_size, 32);
PIN(oc_tensor, offset, 40);
PIN(oc_tensor, shape, 48);
PIN(oc_tensor, lod, 56);
PIN(oc_tensor, data, 64);
PIN(oc_tensor, buffer, 72);
PIN(oc_tensor, values, 80);
PIN(oc_tensor, strides, 88);
PIN(oc_views_extension, operands, 4);

PIN(oc_attribute, struct_size, 0);
PIN(oc_attribute, kind, 4);
PIN(oc_attribute, count, 8);
PIN(oc_attribute, name, 16);
PIN(oc_attribute, value, 24);

PIN(oc_call, struct_size, 0);
PIN(oc_call, direction, 4);
PIN(oc_call, revision, 8);
PIN(oc_call, attribute_count, 12);
PIN(oc_call, input_count, 16);
PIN(oc_call, output_count, 20);
PIN(oc_call, op, 24);
PIN(oc_call, attributes, 32);
PIN(oc_call, inputs, 40);
PIN(oc_call, outputs, 48);

PIN(oc_plugin, struct_size, 0);
PIN(oc_plugin, abi_minor, 4);
PIN(oc_plugin, dtypes, 8);
PIN(oc_plugin, layouts, 12);
PIN(oc_plugin, features, 16);
PIN(oc_plugin, reserved, 20);
PIN(oc_plugin, name, 24);
PIN(oc_plugin, version, 32);
PIN(oc_plugin, open, 40);
PIN(oc_plugin, close, 48);
PIN(oc_plugin, describe_device, 56);
PIN(oc_plugin, prepare, 64);
PIN(oc_plugin, run, 72);
PIN(oc_plugin, release, 80);
PIN(oc_plugin, get_extension, 88);

PIN(oc_memory_extension, struct_size, 0);
PIN(oc_memory_extension, reserved, 4);
PIN(oc_memory_extension, allocate, 8);
PIN(oc_memory_extension, deallocate, 16);
PIN(oc_memory_extension, write, 24);
PIN(oc_memory_extension, read, 32);

PIN(oc_shape_sink, struct_size, 0);
PIN(oc_shape_sink, reserved, 4);
PIN(oc_shape_sink, context, 8);
PIN(oc_shape_sink, set_output, 16);

PIN(oc_shape_extension, struct_size, 0);
PIN(oc_shape_extension, reserved, 4);
PIN(oc_shape_extension, infer, 8);

PIN(oc_accuracy, struct_size, 0);
PIN(oc_accuracy, compute_type, 4);
PIN(oc_accuracy, flags, 8);
PIN(oc_accuracy, reserved, 12);

PIN(oc_accuracy_extension, struct_size, 0);
PIN(oc_accuracy_extension, reserved, 4);
PIN(oc_accuracy_extension, describe, 8);

PIN(oc_timing_extension, struct_size, 0);
PIN(oc_timing_extension, reserved, 4);
PIN(oc_timing_extension, last_run_ns, 8);

PIN(oc_in_place_extension, struct_size, 0);
PIN(oc_in_place_extension, reserved, 4);
PIN(oc_in_place_extension, may_share, 8);

PIN(oc_reshape_extension, struct_size, 0);
PIN(oc_reshape_extension, reserved, 4);
PIN(oc_reshape_extension, reshape, 8);

PIN(oc_graph_node, struct_size, 0);
PIN(oc_graph_node, reserved, 4);
PIN(oc_graph_node, call, 8);
PIN(oc_graph_node, input_ids, 16);
PIN(oc_graph_node, output_ids, 24);

PIN(oc_graph, struct_size, 0);
PIN(oc_graph, node_count, 4);
PIN(oc_graph, nodes, 8);
PIN(oc_graph, call, 16);

PIN(oc_graph_extension, struct_size, 0);
PIN(oc_graph_extension, reserved, 4);
PIN(oc_graph_extension, prepare_graph, 8);

PIN(oc_data_shape_extension, struct_size, 0);
PIN(oc_data_shape_extension, reserved, 4);
PIN(oc_data_shape_extension, run, 8);

PIN(oc_small_types_extension, struct_size, 0);
PIN(oc_small_types_extension, dtypes, 4);

PIN_CODE(OC_OK, 0);
PIN_CODE(OC_UNSUPPORTED, 1);
PIN_CODE(OC_ERROR, 2);
PIN_CODE(OC_NO_DEVICE, 3);
PIN_CODE(OC_FLOAT32, 1);
PIN_CODE(OC_FLOAT16, 2);
PIN_CODE(OC_BFLOAT16, 3);
PIN_CODE(OC_FLOAT64, 4);
PIN_CODE(OC_INT8, 5);
PIN_CODE(OC_INT16, 6);
PIN_CODE(OC_INT32, 7);
PIN_CODE(OC_INT64, 8);
PIN_CODE(OC_UINT8, 9);
PIN_CODE(OC_UINT16, 10);
PIN_CODE(OC_UINT32, 11);
PIN_CODE(OC_UINT64, 12);
PIN_CODE(OC_BOOL, 13);
PIN_CODE(OC_FLOAT8_E4M3FN, 14);
PIN_CODE(OC_FLOAT8_E4M3FNUZ, 15);
PIN_CODE(OC_FLOAT8_E5M2, 16);
PIN_CODE(OC_FLOAT8_E5M2FNUZ, 17);
PIN_CODE(OC_FLOAT8_E8M0FNU, 18);
PIN_CODE(OC_FLOAT6_E2M3FN, 19);
PIN_CODE(OC_FLOAT6_E3M2FN, 20);
PIN_CODE(OC_FLOAT4_E2M1FN, 21);
PIN_CODE(OC_INT4, 22);
PIN_CODE(OC_UINT4, 23);
PIN_CODE(OC_INT2, 24);
PIN_CODE(OC_UINT2, 25);
PIN_CODE(OC_NCHW, 0);
PIN_CODE(OC_NHWC, 1);
PIN_CODE(OC_NC4HW4, 2);
PIN_CODE(OC_C4NHW4, 3);
PIN_CODE(OC_ATTRIBUTE_INT, 1);
PIN_CODE(OC_ATTRIBUTE_FLOAT, 2);
PIN_CODE(OC_ATTRIBUTE_STRING, 3);
PIN_CODE(OC_ATTRIBUTE_INTS, 4);
PIN_CODE(OC_ATTRIBUTE_FLOATS, 5);
PIN_CODE(OC_ATTRIBUTE_DTYPE, 6);
PIN_CODE(OC_ATTRIBUTE_TENSOR, 7);
PIN_CODE(OC_FORWARD, 0);
PIN_CODE(OC_BACKWARD, 1);
PIN_CODE(OC_FEATURE_GRADIENTS, 1);
PIN_CODE(OC_FEATURE_LOD, 2);
PIN_CODE(OC_COMPUTE_FP32, 0);
PIN_CODE(OC_COMPUTE_FP64, 1);
PIN_CODE(OC_COMPUTE_TF32, 2);
PIN_CODE(OC_COMPUTE_FP16, 3);
PIN_CODE(OC_COMPUTE_BF16, 4);
PIN_CODE(OC_FLUSHES_SUBNORMALS, 1);
PIN_CODE(OC_WINOGRAD_F23, 2);
PIN_CODE(OC_BIAS_AFTER_STORE, 4);
PIN_CODE(OC_TRUNCATING_ACCUMULATOR, 8);
