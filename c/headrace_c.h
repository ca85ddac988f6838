/* The C interface: loads a model, and calls it. It is plain C99. Later releases only add to it.
 *
 * Errors.    A function that can fail returns an hr_error, or NULL if it worked. After a failure, the handles that it
 *            would have given are NULL. No exception leaves it. Other functions give 0 or NULL for a NULL handle.
 * Ownership. The caller frees each error, tensor, options and model, in any order, and freeing NULL does nothing.
 *            A const pointer that a function returns lives as long as the handle that it came from. No function
 *            keeps a pointer that it is given, but for the elements in hr_tensor_borrow.
 * Threads.   Any number of threads may use a handle at once, but for changing options and for freeing.
 * Arrays.    An array may be NULL if its count is 0. Names and paths end with a zero byte.
 */
#ifndef HEADRACE_C_H_
#define HEADRACE_C_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hr_error hr_error;
typedef struct hr_tensor hr_tensor;
typedef struct hr_options hr_options;
typedef struct hr_model hr_model;
typedef struct hr_signature hr_signature;
typedef struct hr_spec hr_spec;

/* Errors. The codes are those of TensorFlow and gRPC. */

enum {
  HR_OK = 0,
  HR_CANCELLED = 1,
  HR_UNKNOWN = 2,
  HR_INVALID_ARGUMENT = 3,
  HR_DEADLINE_EXCEEDED = 4,
  HR_NOT_FOUND = 5,
  HR_ALREADY_EXISTS = 6,
  HR_PERMISSION_DENIED = 7,
  HR_RESOURCE_EXHAUSTED = 8,
  HR_FAILED_PRECONDITION = 9,
  HR_ABORTED = 10,
  HR_OUT_OF_RANGE = 11,
  HR_UNIMPLEMENTED = 12,
  HR_INTERNAL = 13,
  HR_UNAVAILABLE = 14,
  HR_DATA_LOSS = 15,
  HR_UNAUTHENTICATED = 16
};

int hr_error_code(const hr_error* error);
/* For people: its words may change. It is "" for NULL. */
const char* hr_error_message(const hr_error* error);
void hr_error_free(hr_error* error);

/* Tensors: dense, row-major arrays. The types have TensorFlow's numbers. */

enum {
  HR_FLOAT32 = 1,
  HR_FLOAT64 = 2,
  HR_INT32 = 3,
  HR_UINT8 = 4,
  HR_INT16 = 5,
  HR_INT8 = 6,
  HR_STRING = 7,
  HR_COMPLEX64 = 8, /* the real part, then the imaginary one */
  HR_INT64 = 9,
  HR_BOOL = 10, /* a byte that is 0 or 1 */
  HR_QINT8 = 11,
  HR_QUINT8 = 12,
  HR_QINT32 = 13,
  HR_BFLOAT16 = 14,
  HR_QINT16 = 15,
  HR_QUINT16 = 16,
  HR_UINT16 = 17,
  HR_COMPLEX128 = 18,
  HR_FLOAT16 = 19,
  HR_UINT32 = 22,
  HR_UINT64 = 23
};

/* Copies `data`, of any type but HR_STRING. `bytes` must be just what the type and the shape take. */
hr_error* hr_tensor_new(int dtype, const int64_t* shape, int rank, const void* data, size_t bytes, hr_tensor** tensor);
/* The same without a copy. `data` must be aligned for its type, and outlive the tensor. Headrace never writes to it,
 * and keeps nothing of it after a call, so it may be changed between calls. */
hr_error* hr_tensor_borrow(int dtype, const int64_t* shape, int rank, const void* data, size_t bytes,
                           hr_tensor** tensor);
/* Copies `count` strings of any bytes. If `sizes` is NULL, each ends at its first zero byte. */
hr_error* hr_tensor_new_strings(const int64_t* shape, int rank, const char* const* strings, const size_t* sizes,
                                size_t count, hr_tensor** tensor);
void hr_tensor_free(hr_tensor* tensor);

int hr_tensor_dtype(const hr_tensor* tensor);
int hr_tensor_rank(const hr_tensor* tensor);
const int64_t* hr_tensor_shape(const hr_tensor* tensor);
/* The number of elements. */
size_t hr_tensor_count(const hr_tensor* tensor);
/* The elements and their size in bytes: NULL and 0 for strings. */
const void* hr_tensor_data(const hr_tensor* tensor);
size_t hr_tensor_bytes(const hr_tensor* tensor);
/* One element, with a zero byte after it; NULL past the last, and for other types. `size` may be NULL. */
const char* hr_tensor_string(const hr_tensor* tensor, size_t index, size_t* size);

/* Options. Wherever they are taken, NULL means the defaults. An unknown name or a bad value is an error.
 *
 *   timeout_ms     A positive number. A call that takes longer fails with HR_DEADLINE_EXCEEDED. In loading, it limits
 *                  each step that runs ops, and the model's calls that set none. By default there is no limit.
 *
 * The others are for loading, and a call refuses them:
 *
 *   confined       "true" is for a model from a stranger: it writes no file, and reads none outside its own folder.
 *   all_variables  "true" also restores the variables that no signature uses.
 *   tags           The MetaGraph of a SavedModel, such as "serve,gpu". By default "serve", or else the only one.
 *   threads        How many one step may use. By default, or with "0", every core that the process may use.
 *   device         Such as "/cpu:0". By default the first GPU, if there is one.
 */

hr_error* hr_options_new(hr_options** options);
hr_error* hr_options_set(hr_options* options, const char* name, const char* value);
void hr_options_free(hr_options* options);

/* Models. */

/* Registers the ops of a plugin, for the whole process. */
hr_error* hr_load_op_library(const char* path);

/* `path` is a SavedModel, a folder of numbered versions, a checkpoint with a MetaGraph, or a frozen graph. */
hr_error* hr_model_load(const char* path, const hr_options* options, hr_model** model);
void hr_model_free(hr_model* model);

/* Calls a signature, and computes only the outputs that are named, or all if none is. A NULL `signature` means
 * "serving_default", or else the only one. Each of `outputs` gets a new tensor, which shares no memory with the inputs
 * or the model, or NULL if the output is a node that gives none, such as a training step. */
hr_error* hr_model_call(hr_model* model, const char* signature, const hr_options* options,
                        const char* const* input_names, hr_tensor* const* inputs, size_t input_count,
                        const char* const* output_names, hr_tensor** outputs, size_t output_count);
/* The same by the graph's own names, such as "dense/Relu:0". Any tensor may be fed or fetched. The targets are nodes
 * to run for their effects. */
hr_error* hr_model_run(hr_model* model, const hr_options* options, const char* const* feed_names,
                       hr_tensor* const* feeds, size_t feed_count, const char* const* fetch_names, hr_tensor** results,
                       size_t fetch_count, const char* const* target_names, size_t target_count);

/* Signatures, and their inputs and outputs. Each list is in the order of its names, and gives NULL past the last. */

const hr_signature* hr_model_signature(const hr_model* model, size_t index);
const char* hr_signature_name(const hr_signature* signature);
const hr_spec* hr_signature_input(const hr_signature* signature, size_t index);
const hr_spec* hr_signature_output(const hr_signature* signature, size_t index);

/* Its name in the signature, and in the graph. */
const char* hr_spec_name(const hr_spec* spec);
const char* hr_spec_tensor_name(const hr_spec* spec);
/* 0 if it is unknown. */
int hr_spec_dtype(const hr_spec* spec);
/* A rank or a size that is unknown is -1. */
int hr_spec_rank(const hr_spec* spec);
const int64_t* hr_spec_shape(const hr_spec* spec);

#ifdef __cplusplus
}
#endif

#endif /* HEADRACE_C_H_ */
