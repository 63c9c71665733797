// The functions of libtensorflowlite_c.so. As TFLite's do, they report a failure to the caller's reporter, or else on
// the standard error stream.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#include "c_api/tflite/runner.hpp"

namespace tercel::tflite_api {

struct Log {
  Reporter reporter = nullptr;
  void* context = nullptr;

  void write(const char* format, ...) const {
    va_list arguments;
    va_start(arguments, format);
    if (reporter) {
      reporter(context, format, arguments);
    } else {
      std::fprintf(stderr, "ERROR: %s\n", va_arg(arguments, const char*));
    }
    va_end(arguments);
  }

  // Nothing that `work` throws gets past this.
  template <class Work>
  Status attempt(const Work& work) const {
    try {
      work();
      return Status::ok;
    } catch (const std::exception& error) {
      const auto* failure = dynamic_cast<const Failure*>(&error);
      write("%s", error.what());
      return failure ? failure->status : Status::error;
    }
  }

  // Null if `work` fails.
  template <class Work>
  auto made(const Work& work) const {
    decltype(work()) result = nullptr;
    attempt([&] { result = work(); });
    return result;
  }
};

// A program may delete it while its interpreters live.
struct File {
  std::shared_ptr<tercel_model> declared;
  std::shared_ptr<tercel_model> resizable = make<tercel_model>(tercel_model_resizable, declared.get());
};

// Stands for XNNPACK's delegate. Any other library's also begins with a pointer.
struct CpuDelegate {
  static constexpr char mark = 0;
  const void* kind = &mark;
  int32_t threads = 0;
};

struct Options {
  Log log;
  int32_t threads = 0;
  bool can_cancel = false;
  bool has_other_delegate = false;
};

struct SignatureRunner : Runner {
  SignatureRunner(const tercel_model* declared, Owned<tercel_session> session, const Options& given)
      : Runner(declared, std::move(session)), options(given) {}
  Options options;
};

struct Interpreter : SignatureRunner {
  Interpreter(const File& model, Owned<tercel_session> session, const Options& given)
      : SignatureRunner(model.declared.get(), std::move(session), given),
        file(model),
        signature_names(make<tercel_list>(tercel_model_signature_names, file.declared.get())) {
    for (size_t i = 0; i < inputs().size(); ++i)
      input_indices.push_back(tercel_model_input(file.declared.get(), i)->tensor_index);
    for (size_t i = 0; i < outputs().size(); ++i)
      output_indices.push_back(tercel_model_output(file.declared.get(), i)->tensor_index);
  }
  File file;
  Owned<tercel_list> signature_names;
  std::vector<int32_t> input_indices;
  std::vector<int32_t> output_indices;
  // A signature's tensors last as long as the interpreter, whenever the program deletes its runner.
  std::map<std::string, std::unique_ptr<SignatureRunner>> signatures;
};

namespace {

template <class Work>
Status attempt(SignatureRunner* runner, const Work& work) {
  return runner ? runner->options.log.attempt(work) : Status::error;
}

PortTensor* numbered(std::deque<PortTensor>& tensors, int64_t index) {
  return index >= 0 && index < std::ssize(tensors) ? &tensors[index] : nullptr;
}

PortTensor* named(std::deque<PortTensor>& tensors, const char* name) {
  const auto found =
      std::ranges::find_if(tensors, [&](const PortTensor& one) { return name && std::string_view(name) == one.name; });
  return numbered(tensors, found - tensors.begin());
}

int32_t index_among(const std::vector<int32_t>& indices, int32_t position) {
  return position >= 0 && position < std::ssize(indices) ? indices[position] : -1;
}

Status copy_bytes(const TensorFields* tensor, void* to, const void* from, size_t bytes) {
  if (!tensor || bytes != tensor->bytes || (bytes > 0 && (!to || !from))) return Status::error;
  if (bytes > 0) std::memcpy(to, from, bytes);
  return Status::ok;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// That of the API, since programs compare it.
const char* TfLiteVersion() { return "2.17.0"; }
const char* TfLiteExtensionApisVersion() { return TfLiteVersion(); }
int TfLiteSchemaVersion() { return 3; }

const char* TfLiteTypeGetName(int32_t type) {
  constexpr const char* names[] = {"NOTYPE",   "FLOAT32",   "INT32",  "UINT8",   "INT64",   "STRING",     "BOOL",
                                   "INT16",    "COMPLEX64", "INT8",   "FLOAT16", "FLOAT64", "COMPLEX128", "UINT64",
                                   "RESOURCE", "VARIANT",   "UINT32", "UINT16",  "INT4",    "BFLOAT16"};
  return type >= 0 && type < std::ssize(names) ? names[type] : "Unknown type";
}

File* TfLiteModelCreateWithErrorReporter(const void* data, size_t bytes, Reporter reporter, void* context) {
  return Log{reporter, context}.made(
      [&] { return new File{make<tercel_model>(tercel_model_from_bytes, data, bytes)}; });
}

File* TfLiteModelCreateFromFileWithErrorReporter(const char* path, Reporter reporter, void* context) {
  return Log{reporter, context}.made([&] { return new File{make<tercel_model>(tercel_model_load, path)}; });
}

File* TfLiteModelCreate(const void* data, size_t bytes) {
  return TfLiteModelCreateWithErrorReporter(data, bytes, nullptr, nullptr);
}
File* TfLiteModelCreateFromFile(const char* path) {
  return TfLiteModelCreateFromFileWithErrorReporter(path, nullptr, nullptr);
}
void TfLiteModelDelete(File* model) { delete model; }

XnnpackOptions TfLiteXNNPackDelegateOptionsDefault() { return {}; }
CpuDelegate* TfLiteXNNPackDelegateCreate(const XnnpackOptions* options) {
  return new (std::nothrow) CpuDelegate{.threads = options ? options->num_threads : 0};
}
void TfLiteXNNPackDelegateDelete(CpuDelegate* delegate) { delete delegate; }

Options* TfLiteInterpreterOptionsCreate() { return new (std::nothrow) Options; }
Options* TfLiteInterpreterOptionsCopy(const Options* from) {
  return from ? new (std::nothrow) Options(*from) : nullptr;
}
void TfLiteInterpreterOptionsDelete(Options* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(Options* options, int32_t threads) {
  if (options) options->threads = threads < 0 ? 0 : std::max(threads, 1);
}

void TfLiteInterpreterOptionsSetErrorReporter(Options* options, Reporter reporter, void* context) {
  if (options) options->log = {reporter, context};
}

void TfLiteInterpreterOptionsAddDelegate(Options* options, const CpuDelegate* delegate) {
  if (!options || !delegate) return;
  if (delegate->kind != &CpuDelegate::mark) {
    options->has_other_delegate = true;
  } else if (delegate->threads > 0) {
    options->threads = delegate->threads;
  }
}

Status TfLiteInterpreterOptionsEnableCancellation(Options* options, bool enable) {
  if (options) options->can_cancel = enable;
  return options ? Status::ok : Status::error;
}

Interpreter* TfLiteInterpreterCreate(const File* model, const Options* given) {
  const Options options = given ? *given : Options();
  return options.log.made([&] {
    if (!model) throw Failure("there is no model");
    if (options.has_other_delegate) throw Failure("Tercel takes no delegates; TERCEL_DEVICE chooses a device instead");
    const tercel_session_options settings{.threads = options.threads};
    return new Interpreter(*model, make<tercel_session>(tercel_session_create, model->resizable.get(), &settings),
                           options);
  });
}

void TfLiteInterpreterDelete(Interpreter* self) { delete self; }

Status TfLiteSignatureRunnerAllocateTensors(SignatureRunner* self) {
  return attempt(self, [&] { self->allocate(); });
}
Status TfLiteSignatureRunnerInvoke(SignatureRunner* self) {
  return attempt(self, [&] { self->invoke(); });
}
size_t TfLiteSignatureRunnerGetInputCount(SignatureRunner* self) { return self ? self->inputs().size() : 0; }
size_t TfLiteSignatureRunnerGetOutputCount(SignatureRunner* self) { return self ? self->outputs().size() : 0; }
void TfLiteSignatureRunnerDelete(SignatureRunner* /*self*/) {}

Status TfLiteSignatureRunnerCancel(SignatureRunner* self) {
  if (!self || !self->options.can_cancel) return Status::error;
  self->cancel();
  return Status::ok;
}

const char* TfLiteSignatureRunnerGetInputName(SignatureRunner* self, int32_t index) {
  return self && numbered(self->inputs(), index) ? self->inputs()[index].name : nullptr;
}

const char* TfLiteSignatureRunnerGetOutputName(SignatureRunner* self, int32_t index) {
  return self && numbered(self->outputs(), index) ? self->outputs()[index].name : nullptr;
}

TensorFields* TfLiteSignatureRunnerGetInputTensor(SignatureRunner* self, const char* name) {
  return self ? named(self->inputs(), name) : nullptr;
}
TensorFields* TfLiteSignatureRunnerGetOutputTensor(SignatureRunner* self, const char* name) {
  return self ? named(self->outputs(), name) : nullptr;
}

Status TfLiteSignatureRunnerResizeInputTensor(SignatureRunner* self, const char* name, const int32_t* sizes,
                                              int32_t rank) {
  return attempt(self, [&] { self->resize(named(self->inputs(), name), sizes, rank); });
}

Status TfLiteInterpreterAllocateTensors(Interpreter* self) { return TfLiteSignatureRunnerAllocateTensors(self); }
Status TfLiteInterpreterInvoke(Interpreter* self) { return TfLiteSignatureRunnerInvoke(self); }
Status TfLiteInterpreterCancel(Interpreter* self) { return TfLiteSignatureRunnerCancel(self); }
int32_t TfLiteInterpreterGetInputTensorCount(Interpreter* self) { return TfLiteSignatureRunnerGetInputCount(self); }
int32_t TfLiteInterpreterGetOutputTensorCount(Interpreter* self) { return TfLiteSignatureRunnerGetOutputCount(self); }
const int32_t* TfLiteInterpreterInputTensorIndices(Interpreter* self) {
  return self ? self->input_indices.data() : nullptr;
}
const int32_t* TfLiteInterpreterOutputTensorIndices(Interpreter* self) {
  return self ? self->output_indices.data() : nullptr;
}
int32_t TfLiteInterpreterGetInputTensorIndex(Interpreter* self, int32_t index) {
  return self ? index_among(self->input_indices, index) : -1;
}
int32_t TfLiteInterpreterGetOutputTensorIndex(Interpreter* self, int32_t index) {
  return self ? index_among(self->output_indices, index) : -1;
}
TensorFields* TfLiteInterpreterGetInputTensor(Interpreter* self, int32_t index) {
  return self ? numbered(self->inputs(), index) : nullptr;
}
TensorFields* TfLiteInterpreterGetOutputTensor(Interpreter* self, int32_t index) {
  return self ? numbered(self->outputs(), index) : nullptr;
}

// Only the inputs and the outputs are there.
TensorFields* TfLiteInterpreterGetTensor(Interpreter* self, int32_t tensor_index) {
  if (!self) return nullptr;
  const auto position = [&](const std::vector<int32_t>& all) {
    return std::ranges::find(all, tensor_index) - all.begin();
  };
  TensorFields* input = numbered(self->inputs(), position(self->input_indices));
  return input ? input : numbered(self->outputs(), position(self->output_indices));
}

Status TfLiteInterpreterResizeInputTensor(Interpreter* self, int32_t index, const int32_t* sizes, int32_t rank) {
  return attempt(self, [&] { self->resize(numbered(self->inputs(), index), sizes, rank); });
}

Status TfLiteInterpreterResetVariableTensors(Interpreter* self) {
  return attempt(self, [&] { check(tercel_session_reset_state(self->session())); });
}

int32_t TfLiteInterpreterGetSignatureCount(Interpreter* self) {
  return self ? tercel_list_size(self->signature_names.get()) : 0;
}

const char* TfLiteInterpreterGetSignatureKey(Interpreter* self, int32_t index) {
  return self ? static_cast<const char*>(tercel_list_item(self->signature_names.get(), index)) : nullptr;
}

SignatureRunner* TfLiteInterpreterGetSignatureRunner(Interpreter* self, const char* key) {
  if (!self) return nullptr;
  if (!key) key = TfLiteInterpreterGetSignatureKey(self, 0);
  return self->options.log.made([&] {
    const auto declared = make<tercel_model>(tercel_model_signature, self->file.declared.get(), key);
    std::unique_ptr<SignatureRunner>& runner = self->signatures[key];
    if (!runner)
      runner = std::make_unique<SignatureRunner>(
          declared.get(), make<tercel_session>(tercel_session_signature, self->session(), key), self->options);
    return runner.get();
  });
}

int32_t TfLiteTensorType(const TensorFields* tensor) { return tensor ? tensor->type : 0; }
int32_t TfLiteTensorNumDims(const TensorFields* tensor) { return tensor ? tensor->dims[0] : -1; }
size_t TfLiteTensorByteSize(const TensorFields* tensor) { return tensor ? tensor->bytes : 0; }
void* TfLiteTensorData(const TensorFields* tensor) { return tensor ? tensor->data : nullptr; }
const char* TfLiteTensorName(const TensorFields* tensor) { return tensor ? tensor->name : nullptr; }
QuantizationParams TfLiteTensorQuantizationParams(const TensorFields* tensor) {
  return tensor ? tensor->params : QuantizationParams();
}

int32_t TfLiteTensorDim(const TensorFields* tensor, int32_t axis) {
  return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? tensor->dims[1 + axis] : -1;
}

Status TfLiteTensorCopyFromBuffer(TensorFields* tensor, const void* data, size_t bytes) {
  return copy_bytes(tensor, TfLiteTensorData(tensor), data, bytes);
}
Status TfLiteTensorCopyToBuffer(const TensorFields* tensor, void* data, size_t bytes) {
  return copy_bytes(tensor, data, TfLiteTensorData(tensor), bytes);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace tercel::tflite_api
