#include "interpreter.hpp"
#include "module.hpp"
#include "named_session.hpp"

namespace tercel::python {
namespace {

// Of a device or a precision. None leaves the choice to the environment.
using Name = std::optional<std::string>;

nb::dict devices() {
  nb::dict descriptions;
  for (const auto& [names, description] : Device::list()) {
    for (const std::string& name : names) descriptions[name.c_str()] = description;
  }
  return descriptions;
}

void make_options(SessionOptions* self, const Name& device, int threads, const Name& precision,
                  const std::map<std::string, std::string>& pins) {
  SessionOptions options{device ? Device::named(*device) : Device::from_environment(), threads,
                         precision ? precision_named(*precision) : precision_from_environment()};
  for (const auto& [node, name] : pins) options.pins.emplace(node, Device::named(name));
  new (self) SessionOptions(std::move(options));
}

nb::object report(const char* name) { return nb::module_::import_("tercel._reports").attr(name); }

nb::list placement_of(SharedSession& session) {
  const auto nodes = SharedSession::Turn(session).unlocked(&Session::placement);
  nb::list rows;
  for (const NodePlacement& node : nodes) {
    rows.append(report("NodePlacement")(node.node, node.op, node.device, numpy_type(node.type),
                                        node.precision == Precision::fast ? "fast" : "exact", node.reason));
  }
  return rows;
}

nb::object memory_use_of(SharedSession& session) {
  const MemoryUse use = SharedSession::Turn(session).unlocked(&Session::memory_use);
  return report("MemoryUse")(use.arena, use.peak_live, use.scratch);
}

nb::list profile_of(NamedSession& session, const nb::dict& inputs, int runs) {
  nb::list rows;
  for (const StepProfile& step : session.profile(inputs, runs)) {
    rows.append(report("StepProfile")(step.node, step.kernel, step.shape, step.multiplies, step.bytes, step.seconds,
                                      step.floor_seconds, step.nodes, step.sources, step.device));
  }
  return rows;
}

nb::list run(NamedSession& session, const nb::dict& inputs, nb::handle outputs, const std::optional<nb::dict>& out,
             std::optional<double> timeout) {
  return session.run(
      {.inputs = inputs, .outputs = outputs, .out = out ? nb::handle(*out) : nb::handle(), .stop = {timeout}});
}

void bind_session(nb::module_& module) {
  nb::class_<SharedSession>(module, "SharedSession")
      .def_prop_ro("threads", &SharedSession::threads)
      .def_prop_ro("device", &SharedSession::device_description)
      .def("reset_state", &SharedSession::reset_state)
      .def("save_state", &SharedSession::save_state)
      .def("restore_state", &SharedSession::restore_state, "state"_a)
      .def("placement", &placement_of)
      .def("memory_use", &memory_use_of);
  nb::class_<NamedSession, SharedSession>(module, "SessionBase")
      .def(nb::init<const Model&, const SessionOptions&>())
      .def(nb::init<SharedSession&, const std::string&>())
      .def("run", &run, "inputs"_a, "outputs"_a = nb::none(), nb::kw_only(), "out"_a = nb::none(),
           "timeout"_a = nb::none())
      .def("run_async", &NamedSession::run_async, "inputs"_a, "outputs"_a = nb::none(), nb::kw_only(),
           "timeout"_a = nb::none(), nb::keep_alive<0, 1>())
      .def("_pair", &NamedSession::pair, "input"_a, "output"_a, "initial"_a.none())
      .def("profile", &profile_of, "inputs"_a, "runs"_a = 10);
  nb::class_<BackgroundRun>(module, "PendingRun")
      .def("result", &BackgroundRun::result)
      .def("wait", &BackgroundRun::wait, "timeout"_a = nb::none())
      .def("cancel", &BackgroundRun::cancel);
}

// Its `run` has ONNX Runtime's arguments.
struct InferenceSession : NamedSession {
  using NamedSession::NamedSession;

  nb::list run_into(nb::handle output_names, const nb::dict& input_feed, const StopFlag* flag, nb::handle out) {
    const bool wants_all = output_names.is_none() || nb::len(output_names) == 0;
    return run({input_feed, wants_all ? nb::none() : output_names, out, {.flag = flag}, true});
  }
};

void bind_inference_session(nb::module_& module) {
  nb::class_<StopFlag>(module, "RunOptionsBase")
      .def(nb::init<>())
      .def_prop_rw(
          "terminate", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool is_set) { flag.is_set = is_set; });
  nb::class_<InferenceSession, SharedSession>(module, "InferenceSessionBase")
      .def(nb::init<const Model&, const SessionOptions&>())
      .def(
          "run",
          [](InferenceSession& self, nb::handle names, const nb::dict& feed, const StopFlag* flag) {
            return self.run_into(names, feed, flag, {});
          },
          "output_names"_a.none(), "input_feed"_a, "run_options"_a = nb::none())
      .def("_run_into", &InferenceSession::run_into, "output_names"_a, "input_feed"_a, "run_options"_a.none(), "out"_a);
}

void bind_interpreter(nb::module_& module) {
  nb::class_<Interpreter, SharedSession>(module, "InterpreterBase")
      .def(nb::init<const Model&, const SessionOptions&>())
      .def("allocate_tensors", &Interpreter::allocate_tensors)
      .def("set_tensor", &Interpreter::set_tensor, "tensor_index"_a, "value"_a.none())
      .def("invoke", &Interpreter::invoke)
      .def("get_tensor", &Interpreter::get_tensor, "tensor_index"_a, "subgraph_index"_a = 0)
      .def("_view", &Interpreter::view)
      .def("_resize_input", [](Interpreter& self, int index,
                               const std::vector<int64_t>& shape) { self.resize_input(index, Dims(shape)); })
      .def("_input_shapes", &Interpreter::input_shapes)
      .def("_output_shapes", &Interpreter::output_shapes);
}

}  // namespace

void bind_sessions(nb::module_& module) {
  module.def("devices", &devices);
  nb::class_<SessionOptions>(module, "Options")
      .def("__init__", &make_options, "device"_a.none(), "threads"_a, "precision"_a.none(), "pins"_a);
  bind_session(module);
  bind_inference_session(module);
  bind_interpreter(module);
}

}  // namespace tercel::python
