#pragma once

#include <span>
#include <vector>

#include "runtime/plan_cache.hpp"
#include "runtime/state.hpp"
#include "tensor/accelerator.hpp"
#include "tercel/model.hpp"

namespace tercel {

// The tensors at a session's ports. The model's variables count as further inputs, each paired with a further output.
class Bindings {
 public:
  // Takes its variables from `variables`, and adds those that are not there yet.
  Bindings(const PlanCache& plans, Device device, std::shared_ptr<StateCells> variables);

  void bind_input(size_t index, Tensor tensor);
  void bind_output(size_t index, Tensor tensor);
  void pair(size_t input, size_t output, const Tensor& initial);

  const std::shared_ptr<StateCells>& variables() const { return variables_; }
  void reset_state();
  State save_state() const;
  void restore_state(const State& state);

  size_t input_count() const { return input_cells_.size(); }
  DType input_type(size_t index) const {
    return input_cells_[index] ? input_cells_[index]->value().type() : input_ports_[index].type;
  }

  // In the port's axis order, counted from the lowest element. Throws if nothing is bound.
  const Strided& input_layout(size_t index) const;
  // The lowest element, on the session's device. Throws if the tensor has no storage or is mapped.
  std::byte* input_data(size_t index);

  // Dense memory for each of the plan's outputs: the caller's tensor where that will do, or else the session's own.
  std::span<std::byte* const> open_outputs(const SplitPlan& plan);
  // Waits for the device, fills the caller's tensors that could not be written in place, and moves the state on.
  void close_outputs();
  const Tensor& output(size_t index) const;
  void poison_own_outputs();

  struct Binding {
    Tensor tensor;
    // In the port's axis order, counted from the lowest element, which is `first_byte` into the storage.
    Strided layout;
    int64_t first_byte = 0;
    int64_t bytes = 0;
    // Null if the tensor is on the host.
    Accelerator* accelerator = nullptr;
    // Whether some of its bytes are another port's too, in this run.
    bool overlaps = false;

    Binding() = default;
    Binding(Tensor bound, const Port& port);
    std::byte* data(const char* kind, const Port& port) const;
  };

  // All that another Bindings of the same model needs to run in this one's stead.
  struct Ports {
    std::vector<Binding> inputs;
    std::vector<Binding> outputs;
    std::vector<StateCell*> input_cells;
    std::vector<StateCell*> output_cells;
    // The run fills these in, as PendingRun::wait gives them.
    std::vector<Tensor> results;
  };
  // First waits for what the caller's queue may still be doing with the tensors.
  Ports ports() const;
  void swap_ports(Ports& ports) noexcept;
  bool has_state() const;

 private:
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    Binding* binding;
  };

  Binding binding_of(Tensor tensor, const char* kind, const Port& port) const;
  // Whether the device's kernels can work on the tensor where it lies.
  bool is_in_reach(const Binding& binding, const std::byte* data) const {
    return !accelerator_ || (binding.accelerator && reinterpret_cast<uintptr_t>(data) % device_alignment == 0);
  }
  void find_overlaps();
  template <class Visit>
  void for_each_cell(const Visit& visit) const;

  const std::vector<Port>& input_ports_;
  const std::vector<Port>& output_ports_;
  Device device_;
  Accelerator* accelerator_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  // For the inputs that are out of reach.
  std::vector<GrowingBlock> staged_inputs_;
  std::vector<Tensor> own_outputs_;
  std::vector<std::byte*> output_data_;
  std::vector<bool> has_result_;
  std::vector<Span> spans_;
  std::shared_ptr<StateCells> variables_;
  std::unique_ptr<StateCells> pairs_ = std::make_unique<StateCells>();
  // Null for a port that is not paired.
  std::vector<StateCell*> input_cells_;
  std::vector<StateCell*> output_cells_;
  // Empty but for an asynchronous run.
  std::vector<Tensor> results_;
};

}  // namespace tercel
