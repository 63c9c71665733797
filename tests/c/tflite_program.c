/* A program for TFLite's C API, which runs on TFLite's own library too. It prints all that it learns about a model:
 *
 *   tflite_program MODEL [BATCH]
 *
 * It declares what it needs of the API by itself, so that the tests need none of TFLite's headers. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  int size;
  int data[];
} Integers;
typedef struct {
  int size;
  float data[];
} Reals;
typedef struct {
  float scale;
  int32_t zero_point;
} Params;
typedef struct {
  Reals* scales;
  Integers* zero_points;
  int32_t axis;
} Affine;
typedef struct {
  int type;
  void* data;
  Integers* dims;
  Params params;
  int allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  struct {
    int type;
    Affine* params;
  } quantization;
  void* sparsity;
  Integers* dims_signature;
} Tensor;
enum { FLOAT32 = 1, INT32 = 2, UINT8 = 3, INT8 = 9 };

void* TfLiteModelCreateFromFile(const char*);
void TfLiteModelDelete(void*);
void* TfLiteInterpreterOptionsCreate(void);
void TfLiteInterpreterOptionsSetNumThreads(void*, int32_t);
void TfLiteInterpreterOptionsSetErrorReporter(void*, void (*)(void*, const char*, va_list), void*);
void TfLiteInterpreterOptionsDelete(void*);
void* TfLiteInterpreterCreate(const void*, const void*);
void TfLiteInterpreterDelete(void*);
int32_t TfLiteInterpreterGetInputTensorCount(const void*);
int32_t TfLiteInterpreterGetOutputTensorCount(const void*);
Tensor* TfLiteInterpreterGetInputTensor(const void*, int32_t);
const Tensor* TfLiteInterpreterGetOutputTensor(const void*, int32_t);
const int* TfLiteInterpreterOutputTensorIndices(const void*);
Tensor* TfLiteInterpreterGetTensor(const void*, int);
int TfLiteInterpreterResizeInputTensor(void*, int32_t, const int*, int32_t);
int TfLiteInterpreterAllocateTensors(void*);
int TfLiteInterpreterInvoke(void*);
int32_t TfLiteInterpreterGetSignatureCount(const void*);
const char* TfLiteInterpreterGetSignatureKey(const void*, int32_t);
void* TfLiteInterpreterGetSignatureRunner(const void*, const char*);
size_t TfLiteSignatureRunnerGetInputCount(const void*);
const char* TfLiteSignatureRunnerGetInputName(const void*, int32_t);
const char* TfLiteSignatureRunnerGetOutputName(const void*, int32_t);
Tensor* TfLiteSignatureRunnerGetInputTensor(void*, const char*);
const Tensor* TfLiteSignatureRunnerGetOutputTensor(const void*, const char*);
int TfLiteSignatureRunnerAllocateTensors(void*);
int TfLiteSignatureRunnerInvoke(void*);
void TfLiteSignatureRunnerDelete(void*);
int TfLiteTensorType(const Tensor*);
const char* TfLiteTypeGetName(int);
int32_t TfLiteTensorNumDims(const Tensor*);
int32_t TfLiteTensorDim(const Tensor*, int32_t);
size_t TfLiteTensorByteSize(const Tensor*);
void* TfLiteTensorData(const Tensor*);
const char* TfLiteTensorName(const Tensor*);
Params TfLiteTensorQuantizationParams(const Tensor*);
int TfLiteTensorCopyFromBuffer(Tensor*, const void*, size_t);
int TfLiteTensorCopyToBuffer(const Tensor*, void*, size_t);

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), exit(1)))

static void report(void* count, const char* format, va_list arguments) {
  ++*(int*)count;
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
}

static void describe(const Tensor* tensor) {
  REQUIRE(tensor->type == TfLiteTensorType(tensor) && tensor->bytes == TfLiteTensorByteSize(tensor));
  REQUIRE(tensor->name == TfLiteTensorName(tensor) && tensor->dims->size == TfLiteTensorNumDims(tensor));
  printf("%s %s", tensor->name, TfLiteTypeGetName(tensor->type));
  for (int axis = 0; axis < tensor->dims->size; ++axis) printf(" %d", TfLiteTensorDim(tensor, axis));
  if (tensor->quantization.type == 1) {
    const Params params = TfLiteTensorQuantizationParams(tensor);
    const Affine* affine = tensor->quantization.params;
    REQUIRE(affine->scales->data[0] == params.scale && affine->zero_points->data[0] == params.zero_point);
    printf(" scale %g zero %d", params.scale, params.zero_point);
  }
  putchar('\n');
}

/* With 0, 1, 2, 3, 4, 0, 1 and so on. */
static void fill(Tensor* tensor) {
  void* values = malloc(tensor->bytes + 1);
  for (size_t i = 0; i < tensor->bytes; ++i) ((uint8_t*)values)[i] = tensor->type == INT32 && i % 4 ? 0 : i % 5;
  for (size_t i = 0; tensor->type == FLOAT32 && i < tensor->bytes / 4; ++i) ((float*)values)[i] = i % 5;
  REQUIRE(TfLiteTensorCopyFromBuffer(tensor, values, tensor->bytes + 1) != 0);
  REQUIRE(TfLiteTensorCopyFromBuffer(tensor, values, tensor->bytes) == 0);
  free(values);
}

static void show(const Tensor* tensor) {
  describe(tensor);
  void* values = malloc(tensor->bytes + 1);
  REQUIRE(tensor->data == TfLiteTensorData(tensor) && TfLiteTensorCopyToBuffer(tensor, values, tensor->bytes) == 0);
  const size_t count = tensor->bytes / (tensor->type == FLOAT32 || tensor->type == INT32 ? 4 : 1);
  printf("=");
  for (size_t i = 0; i < count && i < 12; ++i) {
    printf(" %.4g", tensor->type == FLOAT32 ? ((float*)values)[i]
                    : tensor->type == INT32 ? (double)((int32_t*)values)[i]
                    : tensor->type == INT8  ? ((int8_t*)values)[i]
                                            : ((uint8_t*)values)[i]);
  }
  putchar('\n');
  free(values);
}

static void run_signature(void* interpreter, const char* key) {
  void* runner = TfLiteInterpreterGetSignatureRunner(interpreter, key);
  REQUIRE(runner && TfLiteSignatureRunnerAllocateTensors(runner) == 0);
  for (size_t i = 0; i < TfLiteSignatureRunnerGetInputCount(runner); ++i) {
    fill(TfLiteSignatureRunnerGetInputTensor(runner, TfLiteSignatureRunnerGetInputName(runner, i)));
  }
  REQUIRE(TfLiteSignatureRunnerInvoke(runner) == 0 && !TfLiteSignatureRunnerGetInputTensor(runner, "no such input"));
  const char* name = TfLiteSignatureRunnerGetOutputName(runner, 0);
  printf("signature %s gives %s: ", key, name);
  show(TfLiteSignatureRunnerGetOutputTensor(runner, name));
  TfLiteSignatureRunnerDelete(runner);
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  int reports = 0;
  void* model = TfLiteModelCreateFromFile(argv[1]);
  void* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreterOptionsSetErrorReporter(options, report, &reports);
  void* interpreter = TfLiteInterpreterCreate(model, options);
  REQUIRE(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);

  REQUIRE(TfLiteInterpreterInvoke(interpreter) != 0 && reports > 0);
  Tensor* first = TfLiteInterpreterGetInputTensor(interpreter, 0);
  if (argc > 2) {
    int sizes[8] = {atoi(argv[2])};
    for (int axis = 1; axis < first->dims->size; ++axis) sizes[axis] = first->dims->data[axis];
    REQUIRE(TfLiteInterpreterResizeInputTensor(interpreter, 0, sizes, first->dims->size) == 0);
  }
  REQUIRE(TfLiteInterpreterAllocateTensors(interpreter) == 0);
  const Tensor* result = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  REQUIRE(result == TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterOutputTensorIndices(interpreter)[0]));
  describe(first);

  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i)
      fill(TfLiteInterpreterGetInputTensor(interpreter, i));
    REQUIRE(TfLiteInterpreterInvoke(interpreter) == 0);
    show(result);
    for (int i = 1; i < TfLiteInterpreterGetOutputTensorCount(interpreter); ++i)
      show(TfLiteInterpreterGetOutputTensor(interpreter, i));
  }
  for (int i = 0; i < TfLiteInterpreterGetSignatureCount(interpreter); ++i)
    run_signature(interpreter, TfLiteInterpreterGetSignatureKey(interpreter, i));
  TfLiteInterpreterDelete(interpreter);
  return 0;
}
