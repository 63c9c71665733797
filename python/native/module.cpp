#include "module.hpp"

namespace tercel::python {
namespace {

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::io: return "FileError";
    case ErrorKind::invalid_model: return "InvalidModelError";
    case ErrorKind::unsupported: return "UnsupportedError";
    case ErrorKind::invalid_argument: return "InvalidArgumentError";
    case ErrorKind::out_of_memory: return "OutOfMemoryError";
    case ErrorKind::device: return "DeviceError";
    case ErrorKind::cancelled: return "CancelledError";
  }
  return "Error";
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("tercel._errors").attr(exception_name(error.kind()));
    // A message may quote a path or a damaged file, and so need not be UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  import_numpy();
  nb::register_exception_translator(translate_error);
  // Objects that a program still holds at exit are no fault.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TERCEL_VERSION;
  bind_models(module);
  bind_sessions(module);
  bind_operators(module);
}

}  // namespace tercel::python
