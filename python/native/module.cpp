// The extension tercel._native. Its documentation is in _native.pyi.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "interpreter.hpp"
#include "operators.hpp"
#include "shared_session.hpp"

namespace tercel::python {
namespace {

using nb::literals::operator""_a;
using Sizes = std::vector<int64_t>;
using Options = nb::init<const Model&, const Name&, int, const Name&>;

Sizes sizes(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::vector<Sizes> all_sizes(const std::vector<Dims>& shapes) {
  std::vector<Sizes> result(shapes.size());
  std::ranges::transform(shapes, result.begin(), sizes);
  return result;
}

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

void bind_port(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_prop_ro("dtype", [](const Port& port) { return numpy_type(port.type); })
      .def_prop_ro("shape",
                   [](const Port& port) { return port.shape ? std::optional(sizes(*port.shape)) : std::nullopt; })
      .def_prop_ro("default_shape", [](const Port& port) { return sizes(port.default_shape); })
      .def_ro("size_names", &Port::size_names)
      .def_prop_ro("scales", [](const Port& port) { return port.quantization.scales; })
      .def_prop_ro("zero_points", [](const Port& port) { return port.quantization.zero_points; })
      .def_prop_ro("quantized_axis", [](const Port& port) { return port.quantization.axis; })
      .def_ro("tensor_index", &Port::tensor_index);
}

Model model_from_bytes(const nb::bytes& content) {
  const std::span bytes(static_cast<const std::byte*>(content.data()), content.size());
  const nb::gil_scoped_release unlocked;
  return Model::from_bytes(bytes);
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, "path"_a, nb::call_guard<nb::gil_scoped_release>())
      .def_static("from_bytes", &model_from_bytes, "content"_a)
      .def_prop_ro("format", &Model::format)
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def_prop_ro("signature_names", &Model::signature_names)
      .def("signature", &Model::signature, "name"_a, nb::call_guard<nb::gil_scoped_release>());
}

nb::dict devices() {
  nb::dict descriptions;
  for (const auto& [names, description] : Device::list()) {
    for (const std::string& name : names) descriptions[name.c_str()] = description;
  }
  return descriptions;
}

void bind_session(nb::module_& module) {
  module.def("devices", &devices);
  nb::class_<SharedSession>(module, "Session")
      .def(Options(), "model"_a, nb::kw_only(), "device"_a = nb::none(), "threads"_a = 0, "precision"_a = nb::none())
      .def_prop_ro("model", &SharedSession::model, nb::rv_policy::copy)
      .def_prop_ro("threads", &SharedSession::threads)
      .def_prop_ro("device", &SharedSession::device_description)
      .def("run", &SharedSession::run, "inputs"_a, "outputs"_a = nb::none())
      .def("pair", &SharedSession::pair, "input"_a, "output"_a, "initial"_a = nb::none())
      .def("reset_state", &SharedSession::reset_state)
      .def("save_state", &SharedSession::save_state)
      .def("restore_state", &SharedSession::restore_state, "state"_a)
      .def("signature", &SharedSession::signature, "name"_a);
}

struct InferenceSession {
  SharedSession session;

  InferenceSession(const Model& model, const Name& device, int threads, const Name& precision)
      : session(model, device, threads, precision) {}

  nb::list run(nb::handle output_names, const nb::dict& input_feed) {
    return session.run(input_feed, output_names.is_none() || nb::len(output_names) > 0 ? output_names : nb::none());
  }
};

void bind_inference_session(nb::module_& module) {
  nb::class_<InferenceSession>(module, "InferenceSessionBase")
      .def(Options(), "model"_a, "device"_a.none(), "threads"_a, "precision"_a.none())
      .def("run", &InferenceSession::run, "output_names"_a.none(), "input_feed"_a);
}

void bind_interpreter(nb::module_& module) {
  nb::class_<Interpreter>(module, "InterpreterBase")
      .def(Options(), "model"_a, "device"_a.none(), "threads"_a, "precision"_a.none())
      .def("allocate_tensors", &Interpreter::allocate_tensors)
      .def("set_tensor", &Interpreter::set_tensor, "tensor_index"_a, "value"_a.none())
      .def("invoke", &Interpreter::invoke)
      .def("get_tensor", &Interpreter::get_tensor, "tensor_index"_a)
      .def_prop_ro("_session", &Interpreter::session)
      .def("_resize_input",
           [](Interpreter& self, int index, const Sizes& shape) { self.resize_input(index, Dims(shape)); })
      .def("_input_shapes", [](Interpreter& self) { return all_sizes(self.input_shapes()); })
      .def("_output_shapes", [](Interpreter& self) { return all_sizes(self.output_shapes()); });
}

}  // namespace

NB_MODULE(_native, module) {
  import_numpy();
  nb::register_exception_translator(translate_error);
  // Objects that a program still holds at exit are no fault.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TERCEL_VERSION;
  bind_port(module);
  bind_model(module);
  bind_session(module);
  bind_inference_session(module);
  bind_interpreter(module);
  bind_operators(module);
}

}  // namespace tercel::python
