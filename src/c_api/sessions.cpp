#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

struct tercel_session final : Handle {
  explicit tercel_session(Session made)
      : session(std::move(made)),
        model(session.model()),
        description(session.device_description()),
        outputs(model.outputs.size()) {}
  Session session;
  tercel_model model;
  std::string description;
  std::vector<tercel_tensor> outputs;
};

struct tercel_run final : Handle {
  explicit tercel_run(PendingRun begun) : run(std::move(begun)) {}
  PendingRun run;
};

namespace {

auto& session_of(auto* handle) { return required(handle, "session").session; }
const PendingRun& run_of(const tercel_run* handle) { return required(handle, "run").run; }
Tensor tensor_or_none(const tercel_tensor* handle) { return handle ? *handle->tensor : Tensor(); }

SessionOptions session_options(const tercel_session_options& given) {
  SessionOptions options{given.device ? given.device->device : Device::from_environment(), given.threads,
                         given.precision ? precision_named(given.precision) : precision_from_environment()};
  for (const tercel_pin& pin : required_array(given.pins, given.pin_count, "pins")) {
    options.pins.insert_or_assign(required_text(pin.node, "node"), required(pin.device, "device").device);
  }
  return options;
}

std::chrono::duration<double> duration_of(double seconds) {
  if (!(seconds >= 0)) invalid_argument("a time must be 0 or more seconds, not ", seconds);
  return std::chrono::duration<double>(seconds);
}

StopCheck stop_check(const tercel_stop* stop) {
  if (!stop) return nullptr;
  return [deadline = stop->seconds == 0 ? StopCheck() : stop_after(duration_of(stop->seconds)), own = *stop] {
    return (deadline && deadline()) || (own.should_stop && own.should_stop(own.context));
  };
}

}  // namespace

tercel_status tercel_session_create(const tercel_model* model, const tercel_session_options* options,
                                    tercel_session** session) {
  return making(session, [&] {
    return Session(required(model, "model").model, options ? session_options(*options) : SessionOptions());
  });
}

tercel_status tercel_session_signature(const tercel_session* session, const char* name, tercel_session** signature) {
  return making(signature, [&] { return session_of(session).signature(required_text(name, "name")); });
}

const tercel_model* tercel_session_model(const tercel_session* session) { return session ? &session->model : nullptr; }
int32_t tercel_session_threads(const tercel_session* session) { return session ? session->session.threads() : 0; }
const char* tercel_session_device_description(const tercel_session* session) {
  return session ? session->description.c_str() : nullptr;
}

tercel_status tercel_session_bind_input(tercel_session* session, size_t index, const tercel_tensor* tensor) {
  return guarded([&] { session_of(session).bind_input(index, tensor_or_none(tensor)); });
}

tercel_status tercel_session_bind_output(tercel_session* session, size_t index, const tercel_tensor* tensor) {
  return guarded([&] { session_of(session).bind_output(index, tensor_or_none(tensor)); });
}

tercel_status tercel_session_prepare(tercel_session* session, tercel_list** shapes) {
  return guarded([&] {
    const auto known = session_of(session).prepare().value_or(std::vector<Dims>());
    if (shapes) *shapes = new tercel_list(List::of(known, [](const Dims& shape) { return to_c(shape); }));
  });
}

tercel_status tercel_session_run(tercel_session* session) {
  return guarded([&] { session_of(session).run(); });
}

tercel_status tercel_session_output(tercel_session* session, size_t index, const tercel_tensor** output) {
  return giving(output, [&] {
    const Tensor& result = session_of(session).output(index);
    session->outputs[index].tensor = &result;
    return &session->outputs[index];
  });
}

tercel_status tercel_session_run_until(tercel_session* session, const tercel_stop* stop) {
  return guarded([&] { session_of(session).run(stop_check(&required(stop, "stop"))); });
}

tercel_status tercel_session_run_async(tercel_session* session, const tercel_stop* stop, tercel_run** run) {
  return making(run, [&] { return session_of(session).run_async(stop_check(stop)); });
}

tercel_status tercel_run_wait(const tercel_run* run) {
  return guarded([&] { run_of(run).wait(); });
}
tercel_status tercel_run_cancel(const tercel_run* run) {
  return guarded([&] { run_of(run).cancel(); });
}

tercel_status tercel_run_wait_for(const tercel_run* run, double seconds, bool* has_ended) {
  return giving(has_ended, [&] { return run_of(run).wait_for(duration_of(seconds)); });
}

tercel_status tercel_run_output(const tercel_run* run, size_t index, tercel_tensor** output) {
  return making(output, [&] {
    const std::vector<Tensor>& outputs = run_of(run).wait();
    if (index >= outputs.size() || !outputs[index])
      invalid_argument("output number ", index, " is paired, or does not exist");
    return outputs[index];
  });
}

tercel_status tercel_session_pair(tercel_session* session, size_t input, size_t output, const tercel_tensor* initial) {
  return guarded([&] { session_of(session).pair(input, output, tensor_or_none(initial)); });
}

tercel_status tercel_session_reset_state(tercel_session* session) {
  return guarded([&] { session_of(session).reset_state(); });
}

tercel_status tercel_session_save_state(const tercel_session* session, tercel_list** state) {
  return making(state, [&] {
    return List::of(session_of(session).save_state(), [](const auto& entry, List& list) {
      return tercel_named_tensor{entry.first.c_str(), list.keep(std::make_unique<tercel_tensor>(entry.second)).get()};
    });
  });
}

tercel_status tercel_session_restore_state(tercel_session* session, const tercel_named_tensor* state, size_t count) {
  return guarded([&] {
    State given;
    for (const auto& [name, tensor] : required_array(state, count, "state"))
      given[required_text(name, "name")] = tensor_or_none(tensor);
    session_of(session).restore_state(given);
  });
}

tercel_status tercel_session_profile(tercel_session* session, int32_t runs, tercel_list** steps) {
  return making(steps, [&] {
    return List::of(session_of(session).profile(runs), [](const StepProfile& step, List& list) {
      return tercel_step{step.node.c_str(),   step.kernel.c_str(),
                         step.device.c_str(), to_c(step.shape),
                         step.multiplies,     step.bytes,
                         step.seconds,        step.floor_seconds,
                         step.nodes.size(),   list.keep(to_c(step.nodes)).data(),
                         step.sources.size(), step.sources.data()};
    });
  });
}

tercel_status tercel_session_placement(const tercel_session* session, tercel_list** nodes) {
  return making(nodes, [&] {
    return List::of(session_of(session).placement(), [](const NodePlacement& node) {
      return tercel_placement{node.node.c_str(),
                              node.op.c_str(),
                              node.device.c_str(),
                              static_cast<tercel_type>(node.type),
                              node.precision == Precision::fast ? "fast" : "exact",
                              node.reason.c_str()};
    });
  });
}

tercel_status tercel_session_memory_use(const tercel_session* session, tercel_memory_use* use) {
  return giving(use, [&] {
    const MemoryUse found = session_of(session).memory_use();
    return tercel_memory_use{found.arena, found.peak_live, found.scratch};
  });
}
