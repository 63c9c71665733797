#include "import/package/link.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "import/tflite/coding.hpp"

namespace tercel::package {
namespace {

// Moves a model's slots by `offset`.
struct Shift {
  Slot offset;

  void operator()(std::vector<Slot>& slots) const {
    for (Slot& slot : slots) slot += slot == no_slot ? 0 : offset;
  }

  void operator()(Block& block) const {
    (*this)(block.parameters);
    (*this)(block.operations);
    (*this)(block.results);
  }

  void operator()(std::vector<Operation>& operations) const {
    for (Operation& operation : operations) {
      (*this)(operation.inputs);
      (*this)(operation.outputs);
      if (operation.branch) {
        const auto branch = std::make_shared<Branch>(*operation.branch);
        (*this)(branch->if_true);
        (*this)(branch->if_false);
        operation.branch = branch;
      }
      if (operation.loop) {
        const auto loop = std::make_shared<Loop>(*operation.loop);
        (*this)(loop->body);
        operation.loop = loop;
      }
    }
  }
};

// Elements pass as they are between ports of one type. As in ONE, they are quantized or dequantized between others.
Lowering passage(const Port& from, const Port& to) {
  const auto coding = [&](const Port& port) {
    if (from.type != to.type && port.type != DType::float32 && port.quantization.scales.empty()) {
      invalid_model("the output \"", from.name, "\" is ", from.type, ", but the input \"", to.name, "\" is ", to.type);
    }
    return from.type == to.type ? tflite::Coding()
                                : tflite::Coding(port.quantization, port.type, port.default_shape.rank());
  };
  return
      [codings = tflite::Codings{{coding(from)}, {coding(to)}}, shape = to.shape.value_or(Dims{-1})](const Inputs& in) {
        const Value x = std::ranges::count(shape, -1) == 0 ? reshape(in[0], shape) : in[0];
        return codings ? quantize(tflite::real_value({x, codings.inputs[0].grid(in.builder)}), codings.target(in)) : x;
      };
}

// The models' numbers, each after those that feed it.
std::vector<size_t> in_order(const Manifest& manifest) {
  std::vector<size_t> order;
  std::vector<bool> is_placed(manifest.models.size());
  while (order.size() < is_placed.size()) {
    std::vector<bool> must_wait = is_placed;
    for (const auto& [from, to] : manifest.connections) {
      if (!is_placed[from.model]) must_wait[to.model] = true;
    }
    const size_t next = std::find(must_wait.begin(), must_wait.end(), false) - must_wait.begin();
    if (next == must_wait.size()) invalid_model("\"model-connect\" leads in a circle");
    is_placed[next] = true;
    order.push_back(next);
  }
  return order;
}

// Moves all but the ports and the operations of `model` into `whole`, and renumbers those.
void absorb(Program& whole, Program& model, size_t number) {
  const Shift shift{static_cast<Slot>(whole.constants.size())};
  for (auto* slots : {&model.input_slots, &model.output_slots}) shift(*slots);
  for (auto* operations : {&model.operations, &model.setup}) shift(*operations);
  for (auto* ports : {&model.inputs, &model.outputs}) {
    for (Port& port : *ports) port.tensor_index += shift.offset;
  }
  for (const Variable& variable : model.variables) {
    whole.variables.push_back({text(number, ':', variable.name), variable.slot + shift.offset, variable.initial});
  }
  std::ranges::move(model.constants, std::back_inserter(whole.constants));
  std::ranges::move(model.setup, std::back_inserter(whole.setup));
}

}  // namespace

Program link(std::vector<Program> models, const Manifest& manifest) {
  Program whole;
  for (size_t number = 0; number < models.size(); ++number) absorb(whole, models[number], number);
  std::set<Slot> fed;
  const auto find = [&](const End& end, bool is_input) {
    const Program& model = models[end.model];
    const std::vector<Port>& ports = is_input ? model.inputs : model.outputs;
    if (end.index >= ports.size())
      invalid_model(manifest.models[end.model], " has no ", is_input ? "input " : "output ", end.index);
    const Slot slot = (is_input ? model.input_slots : model.output_slots)[end.index];
    if (is_input && !fed.insert(slot).second)
      invalid_model("input ", end.index, " of ", manifest.models[end.model], " is fed twice");
    return std::pair(ports[end.index], slot);
  };
  const auto expose = [&](const std::vector<End>& ends, bool are_inputs, std::vector<Port>& ports,
                          std::vector<Slot>& slots) {
    std::set<std::string> names;
    for (const End& end : ends) {
      auto [port, slot] = find(end, are_inputs);
      if (!names.insert(port.name).second) port.name = text(end.model, ':', port.name);
      ports.push_back(std::move(port));
      slots.push_back(slot);
    }
  };
  expose(manifest.inputs, true, whole.inputs, whole.input_slots);
  expose(manifest.outputs, false, whole.outputs, whole.output_slots);
  for (const size_t number : in_order(manifest)) {
    for (const auto& [from, to] : manifest.connections) {
      if (to.model != number) continue;
      const auto [output, source] = find(from, false);
      const auto [input, target] = find(to, true);
      whole.operations.push_back({input.name, "model-connect", {source}, {target}, passage(output, input).lower});
    }
    Program& model = models[number];
    for (size_t index = 0; index < model.inputs.size(); ++index) {
      if (!fed.contains(model.input_slots[index]))
        invalid_model("nothing feeds input ", index, " of ", manifest.models[number]);
    }
    std::ranges::move(model.operations, std::back_inserter(whole.operations));
  }
  return whole;
}

}  // namespace tercel::package
