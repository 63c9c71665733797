/* Tercel's C API. The C++ headers beside this one state each contract in full.
 *
 * - A function that can fail gives a status, and tercel_last_error() then has the reason. It leaves its results alone.
 *   None throws, aborts or prints. One that cannot fail gives 0 or NULL for a NULL handle or a wrong index.
 * - Whatever comes back through a pointer to a handle is the caller's, who gives it to tercel_release. Handles may be
 *   released in any order. Whatever is returned directly is lent by the handle that it came from.
 * - The ABI is stable. No struct that the caller fills or allocates ever changes; the others may grow at their ends.
 */
#ifndef TERCEL_TERCEL_H
#define TERCEL_TERCEL_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The handles. */
typedef struct tercel_device tercel_device;
typedef struct tercel_image_input tercel_image_input;
typedef struct tercel_list tercel_list;
typedef struct tercel_mapping tercel_mapping;
typedef struct tercel_model tercel_model;
typedef struct tercel_run tercel_run;
typedef struct tercel_session tercel_session;
typedef struct tercel_tensor tercel_tensor;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Failures, handles and lists */

typedef int32_t tercel_status;
enum {
  TERCEL_OK,
  TERCEL_IO_ERROR,
  TERCEL_INVALID_MODEL,
  TERCEL_UNSUPPORTED,
  TERCEL_INVALID_ARGUMENT,
  TERCEL_OUT_OF_MEMORY,
  TERCEL_DEVICE_ERROR,
  TERCEL_CANCELLED,
  TERCEL_INTERNAL_ERROR
};

const char* tercel_version(void);
/* Why this thread's last failed call failed. The text lasts until the next one does. */
const char* tercel_last_error(void);

/* Takes any handle, or NULL. */
void tercel_release(void* handle);

/* Each function that makes a list names the type of its items. Those of a list of names are the strings themselves. */
size_t tercel_list_size(const tercel_list* list);
const void* tercel_list_item(const tercel_list* list, size_t index);

/* Devices */

typedef struct tercel_device_info {
  const char* name;
  const char* description;
} tercel_device_info;

/* Of tercel_device_info. */
tercel_status tercel_device_list(tercel_list** devices);
/* "cpu", "gpu", "gpu,cpu", "auto", "plugin:PATH" and so on. NULL takes TERCEL_DEVICE, or else the CPU. */
tercel_status tercel_device_named(const char* name, tercel_device** device);
/* A cl_context and an in-order cl_command_queue, which are retained. */
tercel_status tercel_device_from_opencl(void* context, void* queue, tercel_device** device);
tercel_status tercel_device_first_of(const tercel_device* const* devices, size_t count, tercel_device** device);
tercel_status tercel_device_fastest_with(const tercel_device* other, tercel_device** device);
const char* tercel_device_name(const tercel_device* device);
bool tercel_device_is_host(const tercel_device* device);
tercel_status tercel_device_opencl(const tercel_device* device, void** context, void** queue);

/* Tensors. Where these take a device, NULL is the CPU. */

typedef int32_t tercel_type;
enum {
  TERCEL_FLOAT32,
  TERCEL_FLOAT16,
  TERCEL_FLOAT64,
  TERCEL_INT8,
  TERCEL_UINT8,
  TERCEL_INT16,
  TERCEL_UINT16,
  TERCEL_INT32,
  TERCEL_UINT32,
  TERCEL_INT64,
  TERCEL_UINT64,
  TERCEL_BOOL,
  /* An element of under 8 bits has a byte to itself, and lies in its lowest bits. */
  TERCEL_BFLOAT16,
  TERCEL_FLOAT8_E4M3FN,
  TERCEL_FLOAT8_E4M3FNUZ,
  TERCEL_FLOAT8_E5M2,
  TERCEL_FLOAT8_E5M2FNUZ,
  TERCEL_FLOAT8_E8M0FNU,
  TERCEL_FLOAT6_E2M3FN,
  TERCEL_FLOAT6_E3M2FN,
  TERCEL_FLOAT4_E2M1FN,
  TERCEL_INT4,
  TERCEL_UINT4,
  TERCEL_INT2,
  TERCEL_UINT2
};

size_t tercel_type_size(tercel_type type);
const char* tercel_type_name(tercel_type type);

enum { TERCEL_MAX_RANK = 8 };

/* One number an axis. */
typedef struct tercel_dims {
  int32_t rank;
  int64_t at[TERCEL_MAX_RANK];
} tercel_dims;

typedef int32_t tercel_layout;
enum { TERCEL_PLAIN, TERCEL_CHANNELS_FIRST, TERCEL_CHANNELS_LAST };

/* real = scale * (stored - zero point), with no pair, one for the tensor, or one for each index along `axis`. */
typedef struct tercel_quantization {
  size_t count;
  const float* scales;
  const int64_t* zero_points;
  int32_t axis;
} tercel_quantization;

/* All but the type and the shape may be left zero. */
typedef struct tercel_desc {
  tercel_type type;
  tercel_dims shape;
  tercel_dims strides; /* in bytes; of rank 0 for a dense tensor */
  int64_t offset;      /* bytes from the start of the storage to the element at the origin */
  tercel_layout layout;
  tercel_quantization quantization;
} tercel_desc;

/* Any thread may call the functions. `context` must stay valid for as long as the tensor's storage exists. */
typedef struct tercel_allocator {
  void* (*allocate)(void* context, size_t bytes, size_t alignment);
  void (*deallocate)(void* context, void* data, size_t bytes, size_t alignment);
  void* context;
} tercel_allocator;

enum { TERCEL_HOST_MEMORY, TERCEL_OPENCL_BUFFER, TERCEL_DMA_BUF };

/* Memory that stays the caller's, and is shared or refused but never copied. */
typedef struct tercel_memory {
  int32_t kind;
  void* data;         /* the host's address, or the cl_mem */
  size_t bytes;       /* of host memory or a dma-buf */
  int32_t descriptor; /* of a dma-buf */
  /* For host memory, unless it is NULL: called once, when Tercel no longer uses the memory or has refused it. */
  void (*release)(void* context);
  void* context;
} tercel_memory;

/* Allocates now, without initialising. `allocator` may be NULL. */
tercel_status tercel_tensor_create(const tercel_device* device, const tercel_desc* desc,
                                   const tercel_allocator* allocator, tercel_tensor** tensor);
/* It has no storage until that is allocated or replaced. */
tercel_status tercel_tensor_create_deferred(const tercel_device* device, const tercel_desc* desc,
                                            const tercel_allocator* allocator, tercel_tensor** tensor);
tercel_status tercel_tensor_import(const tercel_device* device, const tercel_desc* desc, const tercel_memory* memory,
                                   tercel_tensor** tensor);
/* Another handle to the same elements, or to the box of `shape` at `origin` among them. */
tercel_status tercel_tensor_share(const tercel_tensor* tensor, tercel_tensor** other);
tercel_status tercel_tensor_sub(const tercel_tensor* tensor, const tercel_dims* origin, const tercel_dims* shape,
                                tercel_tensor** box);
tercel_status tercel_tensor_allocate(tercel_tensor* tensor);
tercel_status tercel_tensor_replace_storage(tercel_tensor* tensor, const tercel_memory* memory);
bool tercel_tensor_has_storage(const tercel_tensor* tensor);
/* The strides are always filled in, and the quantization is lent. */
tercel_status tercel_tensor_desc(const tercel_tensor* tensor, tercel_desc* desc);
tercel_status tercel_tensor_device(const tercel_tensor* tensor, tercel_device** device);
/* The storage, to which the offset is still to be applied: a pointer on the host, and otherwise a cl_mem. */
tercel_status tercel_tensor_native_handle(const tercel_tensor* tensor, void** handle);

/* Between tensors of one type and shape that do not overlap, whatever their strides and devices. */
tercel_status tercel_tensor_copy(const tercel_tensor* from, const tercel_tensor* to);
/* Likewise, to and from a dense array of just the tensor's size. */
tercel_status tercel_tensor_read(const tercel_tensor* tensor, void* data, size_t bytes);
tercel_status tercel_tensor_write(const tercel_tensor* tensor, const void* data, size_t bytes);

typedef int32_t tercel_access;
enum { TERCEL_READ, TERCEL_WRITE, TERCEL_READ_WRITE };

/* Host access until the mapping is released; meanwhile no run may use the tensor. It returns at once. */
tercel_status tercel_tensor_map(const tercel_tensor* tensor, tercel_access access, tercel_mapping** mapping);
/* Waits until the host may touch the elements, and gives the one at the origin. */
tercel_status tercel_mapping_data(tercel_mapping* mapping, void** data);

/* Models. They are immutable, and any thread may use them. */

typedef struct tercel_port {
  const char* name;
  tercel_type type;
  bool has_shape;    /* false if even the rank is not declared */
  tercel_dims shape; /* -1 marks a size that may vary */
  tercel_dims default_shape;
  const char* size_names[TERCEL_MAX_RANK];
  tercel_layout layout;
  tercel_quantization quantization;
  int32_t tensor_index;
} tercel_port;

/* Maps the file, which must not change while the model lives. */
tercel_status tercel_model_load(const char* path, tercel_model** model);
/* Copies the bytes. */
tercel_status tercel_model_from_bytes(const void* data, size_t bytes, tercel_model** model);
/* The same, with limits such as "memory=2e9,nodes=50000" on top of those in TERCEL_LIMITS. limits.hpp lists them. */
tercel_status tercel_model_load_limited(const char* path, const char* limits, tercel_model** model);
tercel_status tercel_model_from_bytes_limited(const void* data, size_t bytes, const char* limits, tercel_model** model);
const char* tercel_model_format(const tercel_model* model);
/* The file's content, or NULL if the model needs other files too. */
const void* tercel_model_bytes(const tercel_model* model, size_t* bytes);
size_t tercel_model_input_count(const tercel_model* model);
size_t tercel_model_output_count(const tercel_model* model);
const tercel_port* tercel_model_input(const tercel_model* model, size_t index);
const tercel_port* tercel_model_output(const tercel_model* model, size_t index);
tercel_status tercel_model_input_index(const tercel_model* model, const char* name, size_t* index);
tercel_status tercel_model_output_index(const tercel_model* model, const char* name, size_t* index);

typedef struct tercel_entry {
  const char* key;
  const char* value;
} tercel_entry;

/* What an ONNX file says about itself. */
typedef struct tercel_metadata {
  const char* producer;
  const char* domain;
  const char* description;
  int64_t version;
  const char* graph_name;
  const char* graph_description;
  size_t entry_count;
  const tercel_entry* entries;
} tercel_metadata;

const tercel_metadata* tercel_model_metadata(const tercel_model* model);

tercel_status tercel_model_signature_names(const tercel_model* model, tercel_list** names);
tercel_status tercel_model_signature(const tercel_model* model, const char* name, tercel_model** signature);
/* Of tercel_port: all those of a TFLite or Circle file. Any of them can be made a further output. */
tercel_status tercel_model_tensors(const tercel_model* model, tercel_list** tensors);
tercel_status tercel_model_with_outputs(const tercel_model* model, const int32_t* tensor_indices, size_t count,
                                        tercel_model** variant);
/* Its inputs take any shape that its operators can work on. */
tercel_status tercel_model_resizable(const tercel_model* model, tercel_model** variant);

/* Looking inside a model */

typedef struct tercel_node {
  const char* name;
  const char* type;
} tercel_node;

typedef struct tercel_unsupported {
  const char* part; /* "node", "input", "output", "signature" or "model" */
  const char* name;
  const char* type;
  const char* reason;
} tercel_unsupported;

/* What a file holds, whether or not Tercel can run it: tercel_port, tercel_port, tercel_node, tercel_unsupported. Any
 * of the four may be NULL. */
tercel_status tercel_survey(const char* path, tercel_list** inputs, tercel_list** outputs, tercel_list** nodes,
                            tercel_list** unsupported);
/* Of tercel_node: for each tensor that the model computes, the node that does. */
tercel_status tercel_model_result_nodes(const tercel_model* model, tercel_list** nodes);
/* Its outputs are `count` of those tensors, from number `first` on, as float32. */
tercel_status tercel_model_with_results(const tercel_model* model, size_t first, size_t count, tercel_model** variant);

/* Frames as a model's input */

/* All may be left zero. */
typedef struct tercel_image_options {
  const char* format; /* "rgb", "bgr", "grey", "nv12" or "nv12_planes" */
  const char* yuv;    /* "bt601", "bt709" or "bt601_full" */
  bool model_takes_bgr;
  bool letterbox;
  bool antialias;
  double fill;
  /* A pixel becomes (pixel - mean) / deviation. Each has no value, one, or one for each channel. */
  size_t mean_count;
  double mean[3];
  size_t deviation_count;
  double deviation[3];
  tercel_dims shape; /* the input's, where the model leaves it open */
} tercel_image_options;

/* The input's point (x, y) shows the frame's ((x - left) / scale_x, (y - top) / scale_y). */
typedef struct tercel_frame_mapping {
  double scale_x, scale_y;
  int64_t left, top, width, height;
} tercel_frame_mapping;

/* `options` may be NULL. */
tercel_status tercel_image_input_create(const tercel_model* model, size_t index, const tercel_image_options* options,
                                        tercel_image_input** input);
/* The model whose input takes uint8 frames of any size and strides, and that conversion alone. */
const tercel_model* tercel_image_input_model(const tercel_image_input* input);
const tercel_model* tercel_image_input_converter(const tercel_image_input* input);
tercel_status tercel_image_input_mapping(const tercel_image_input* input, int64_t height, int64_t width,
                                         tercel_frame_mapping* mapping);

/* Sessions. One thread at a time may use each. */

/* Asks `device` first for the node of that name, or else for all operators of that type. */
typedef struct tercel_pin {
  const char* node;
  const tercel_device* device;
} tercel_pin;

/* What is left zero follows TERCEL_DEVICE, TERCEL_THREADS and TERCEL_PRECISION. */
typedef struct tercel_session_options {
  const tercel_device* device;
  int32_t threads;
  const char* precision; /* "exact" or "fast" */
  size_t pin_count;
  const tercel_pin* pins;
} tercel_session_options;

/* `options` may be NULL. */
tercel_status tercel_session_create(const tercel_model* model, const tercel_session_options* options,
                                    tercel_session** session);
/* It shares `session`'s variables, so the two must not run at once. */
tercel_status tercel_session_signature(const tercel_session* session, const char* name, tercel_session** signature);
const tercel_model* tercel_session_model(const tercel_session* session);
int32_t tercel_session_threads(const tercel_session* session);
const char* tercel_session_device_description(const tercel_session* session);

/* Later runs read or write the tensor in place. The session keeps its own share in it. NULL undoes the binding. */
tercel_status tercel_session_bind_input(tercel_session* session, size_t index, const tercel_tensor* tensor);
tercel_status tercel_session_bind_output(tercel_session* session, size_t index, const tercel_tensor* tensor);

/* Plans for the bound inputs. Unless `shapes` is NULL, it gets a list of tercel_dims: one for each output, or none if
 * some shape depends on the data. */
tercel_status tercel_session_prepare(tercel_session* session, tercel_list** shapes);
tercel_status tercel_session_run(tercel_session* session);
/* The last run's result, lent until the next run. A share of it keeps its values. */
tercel_status tercel_session_output(tercel_session* session, size_t index, const tercel_tensor** output);

/* Ends a run with TERCEL_CANCELLED, and leaves the state as it was. Either way may be left zero. */
typedef struct tercel_stop {
  double seconds;
  bool (*should_stop)(void* context); /* asked before each step, on the thread that runs it */
  void* context;
} tercel_stop;

tercel_status tercel_session_run_until(tercel_session* session, const tercel_stop* stop);
/* Starts a run on the tensors that are bound now. `stop` may be NULL. Releasing the run or the session cancels it. */
tercel_status tercel_session_run_async(tercel_session* session, const tercel_stop* stop, tercel_run** run);
/* Gives the run's own status, once it has ended. */
tercel_status tercel_run_wait(const tercel_run* run);
tercel_status tercel_run_wait_for(const tercel_run* run, double seconds, bool* has_ended);
/* Waits too. */
tercel_status tercel_run_output(const tercel_run* run, size_t index, tercel_tensor** output);
tercel_status tercel_run_cancel(const tercel_run* run);

/* Each run's input is then the last one's output. It starts as a copy of `initial`, or for NULL as zeros. */
tercel_status tercel_session_pair(tercel_session* session, size_t input, size_t output, const tercel_tensor* initial);
tercel_status tercel_session_reset_state(tercel_session* session);

typedef struct tercel_named_tensor {
  const char* name;
  const tercel_tensor* tensor;
} tercel_named_tensor;

/* Of tercel_named_tensor. They lie one after another, so that the first item can be given back as the array. */
tercel_status tercel_session_save_state(const tercel_session* session, tercel_list** state);
tercel_status tercel_session_restore_state(tercel_session* session, const tercel_named_tensor* state, size_t count);

typedef struct tercel_step {
  const char* node;
  const char* kernel;
  const char* device;
  tercel_dims shape;
  int64_t multiplies, bytes;
  double seconds, floor_seconds;
  size_t node_count;
  const char* const* nodes;
  size_t source_count;
  const size_t* sources;
} tercel_step;

typedef struct tercel_placement {
  const char* node;
  const char* op;
  const char* device;
  tercel_type type;
  const char* precision;
  const char* reason;
} tercel_placement;

typedef struct tercel_memory_use {
  int64_t arena, peak_live, scratch;
} tercel_memory_use;

/* Of tercel_step, after `runs` runs. */
tercel_status tercel_session_profile(tercel_session* session, int32_t runs, tercel_list** steps);
/* Of tercel_placement. */
tercel_status tercel_session_placement(const tercel_session* session, tercel_list** nodes);
tercel_status tercel_session_memory_use(const tercel_session* session, tercel_memory_use* use);

/* Operators */

/* Those built in for "onnx", "tflite" or "circle". */
tercel_status tercel_operator_names(const char* format, tercel_list** names);

/* `values` points to int64_t, to double, to const char*, or to bytes. A single value is a list of one. */
enum { TERCEL_INTEGERS, TERCEL_REALS, TERCEL_STRINGS, TERCEL_BYTES };
typedef struct tercel_attribute {
  const char* name;
  int32_t kind;
  size_t count;
  const void* values;
} tercel_attribute;

enum { TERCEL_MAX_CUSTOM_OUTPUTS = 64 };

typedef struct tercel_operator_call {
  void* context;
  size_t attribute_count;
  const tercel_attribute* attributes;
  size_t input_count;
  const tercel_desc* const* inputs; /* NULL for one that was left out */
  size_t output_count;
  tercel_desc* outputs;
  /* For the kernel: dense host memory. */
  const void* const* input_data;
  void* const* output_data;
} tercel_operator_call;

/* Gives NULL, or else a complaint, which is copied. Any thread may call it, also several at once. */
typedef const char* (*tercel_operator_function)(tercel_operator_call* call);

/* For the models that are loaded from now on. `shapes` sets `output_count`, and the type and the shape of so many
 * `outputs`. `kernel` writes their elements. `context` must stay valid. */
tercel_status tercel_register_operator(const char* name, tercel_operator_function shapes,
                                       tercel_operator_function kernel, void* context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
