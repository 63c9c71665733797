#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/model.hpp"
#include "tercel/tensor.hpp"

namespace [[gnu::visibility("default")]] tercel {

enum class Precision : uint8_t {
  exact,  // float32 throughout
  fast,   // a device may round the operands of products to 16 bits
};

// "exact" or "fast".
Precision precision_named(std::string_view name);
// The one that TERCEL_PRECISION names, or else exact.
Precision precision_from_environment();

struct SessionOptions {
  Device device = Device::from_environment();
  // 0 takes TERCEL_THREADS, or else the cores that the affinity mask and the cgroup quota allow.
  int threads = 0;
  Precision precision = precision_from_environment();
  // From a node's name, or else an operator's type ("Conv", "SOFTMAX"), to the device that is asked first for it.
  std::map<std::string, Device> pins;
};

// Asked before each step of a run, on the thread that runs it. Once it gives true, the run throws ErrorKind::cancelled
// and leaves the state as it was. It may read a flag that another thread or a signal handler sets.
using StopCheck = std::function<bool()>;
// Gives true once so much time has passed.
StopCheck stop_after(std::chrono::duration<double> time);

// Where a node runs. A node that was folded away, or fused into another, is not listed by itself.
struct NodePlacement {
  std::string node;                        // the file's name for it
  std::string op;                          // its operator's type: "Conv"
  std::string device;                      // "gpu:0"
  DType type = DType::float32;             // of its first operand
  Precision precision = Precision::exact;  // fast where the device may round its operands
  // Empty if it is where it was asked to be. On an "auto" device, what was measured.
  std::string reason;
};

// One kernel launch of a run.
struct StepProfile {
  std::string node;    // the file's name for the node
  std::string kernel;  // what runs it: "winograd4 3x3"
  Dims shape;          // of the result
  int64_t multiplies = 0;
  int64_t bytes = 0;               // that must be read and written
  double seconds = 0;              // the median
  double floor_seconds = 0;        // the larger of the multiplies at this machine's peak and the bytes at its bandwidth
  std::vector<std::string> nodes;  // the file's names for all the nodes that it computes
  std::vector<size_t> sources;     // the earlier steps whose results it reads
  std::string device;              // "gpu:0"
};

// Bytes, for the shapes last run or prepared.
struct MemoryUse {
  int64_t arena = 0;      // holds every intermediate tensor
  int64_t peak_live = 0;  // the largest set of those alive at once, which no arena can be smaller than
  int64_t scratch = 0;    // the kernels' own, for all threads
};

// What a session carries from one run to the next, by name: the model's variables, and the inputs that are paired.
using State = std::map<std::string, Tensor>;

// A run that goes on by itself. It may outlive its session, and any thread may call any member.
class [[nodiscard]] PendingRun {
 public:
  PendingRun(PendingRun&& other) noexcept;
  PendingRun& operator=(PendingRun&& other) noexcept;
  // Cancels the run, and waits until it has let go of its tensors.
  ~PendingRun();

  // Sleeps until the run has ended, and throws its error if it failed. Gives a tensor for each output: the one that was
  // bound, or else a new one on the host, or none for an output that is paired.
  const std::vector<Tensor>& wait() const;
  // Sleeps for at most `time`. Gives whether the run has ended.
  bool wait_for(std::chrono::duration<double> time) const;
  // Returns at once. Unless the run gets to its end first, it fails with ErrorKind::cancelled.
  void cancel() const;

 private:
  friend class Session;
  explicit PendingRun(std::unique_ptr<Flight> flight);
  std::unique_ptr<Flight> flight_;
};

// Runs a model. It holds the bindings, the state and an arena; weights and plans are shared through the model. One
// thread at a time may use a session, and any number of sessions may run at once.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  const Model& model() const;
  int threads() const;
  // The device and its instruction set or its make: "cpu (avx512)", "gpu:0 (Mali-G610)".
  std::string device_description() const;

  // A bound tensor lies on the session's device, or else on the host, from and to which each run then transfers it.
  //
  // Each later run reads `tensor` in place, with any strides. Throws if its type or shape is not the input's. Where
  // both the tensor and the port state a layout, the axes are matched by their meaning. `Tensor()` undoes the binding.
  void bind_input(size_t index, Tensor tensor);
  void bind_input(std::string_view name, Tensor tensor) { bind_input(model().input_index(name), std::move(tensor)); }
  // Each later run leaves the output in `tensor`, or throws if the shapes differ. A dense tensor that overlaps no input
  // is written in place, and any other is filled by a copy. `Tensor()` undoes the binding.
  void bind_output(size_t index, Tensor tensor);
  void bind_output(std::string_view name, Tensor tensor) { bind_output(model().output_index(name), std::move(tensor)); }

  // Makes the input part of the state: each run reads what the last one left in the output, without a copy, and the
  // shape may change. It starts as a copy of `initial`, or else as zeros of its default shape. Neither can be bound any
  // more, and writing to the output's tensor changes the state.
  void pair(size_t input, size_t output, const Tensor& initial = {});
  void pair(std::string_view input, std::string_view output, const Tensor& initial = {}) {
    pair(model().input_index(input), model().output_index(output), initial);
  }
  // Back to how it started. A run that throws leaves the state as it was.
  void reset_state();
  // A copy.
  State save_state() const;
  // Copies `state`, which may come from any session of this model with the same pairs. Throws, having changed nothing,
  // unless it has just the names and the types of this one's.
  void restore_state(const State& state);
  // A session for one of the model's signatures. It shares this one's variables, so the two must not run at once.
  Session signature(std::string_view name) const;

  // Plans for the bound inputs' shapes, which a run would otherwise do. They need no storage yet. Returns the outputs'
  // shapes, unless some shape depends on the data.
  std::optional<std::vector<Dims>> prepare();
  // On shapes that were run lately, this allocates nothing.
  void run();
  void run(const StopCheck& should_stop);
  // Starts a run on the tensors that are bound now, which must be left alone until it ends. Others may be bound, and
  // further runs started, at once. Runs overlap on an accelerator, unless the session has state: then they keep their
  // order. Whatever else runs the session or touches its state waits for them. The session's end cancels them.
  PendingRun run_async(StopCheck should_stop = nullptr);

  // The last run's result, on the session's device unless it is bound. The next run reuses its storage unless a copy of
  // the Tensor is still held, so a copy keeps its values.
  const Tensor& output(size_t index) const;
  const Tensor& output(std::string_view name) const { return output(model().output_index(name)); }

  // Runs `runs` times, timing each step.
  std::vector<StepProfile> profile(int runs);
  MemoryUse memory_use() const;
  // For the last `run`, or as far as `prepare` could plan. An "auto" device decides in a run.
  std::vector<NodePlacement> placement() const;

 private:
  friend struct RuntimeInternals;
  explicit Session(std::unique_ptr<class SessionState> state);

  std::unique_ptr<SessionState> state_;
};

}  // namespace tercel
