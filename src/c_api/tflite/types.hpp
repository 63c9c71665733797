// The structs and the numbers of TFLite's C API that programs see.
#pragma once

#include <cstdarg>
#include <cstddef>
#include <cstdint>

namespace tercel::tflite_api {

enum class Status : int32_t { ok = 0, error = 1, cancelled = 8 };  // NOLINT(performance-enum-size)

using Reporter = void (*)(void* context, const char* format, va_list arguments);

struct QuantizationParams {
  float scale;
  int32_t zero_point;
};

// An array is its length as an int, followed by its elements.
struct AffineQuantization {
  const void* scales;
  const int32_t* zero_points;
  int32_t axis;
};

// Its C API has functions for most of this, but programs also read the fields.
struct TensorFields {
  int32_t type;
  void* data;
  const int32_t* dims;
  QuantizationParams params;
  int32_t allocation_type = 2;  // the interpreter's, and writable
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int32_t buffer_handle = -1;
  bool data_is_stale;
  bool is_variable;
  struct {
    int32_t is_affine;
    const AffineQuantization* params;
  } quantization;
  void* sparsity;
  const int32_t* dims_signature;
};

// Later versions have added to its end.
struct XnnpackOptions {
  int32_t num_threads;
  uint32_t flags;
  void* more[2];
};

}  // namespace tercel::tflite_api
