#include "import/onnx/qdq.hpp"

#include <cmath>
#include <optional>
#include <set>
#include <unordered_map>

#include "import/onnx/integer_forms.hpp"
#include "import/onnx/linear.hpp"

namespace tercel::onnx {
namespace {

using Lower = decltype(Operation::lower);

// An operator that only picks elements of its first input picks them from the integers.
IntegerForm picking(const Lower& lower, size_t output) {
  return [=](const Group& in) {
    if (!is_activation(in[0])) return Value();
    std::vector<Value> inputs(in.real.values.begin(), in.real.values.end());
    inputs[0] = in[0].integers;
    return requantize({lower(in.real.builder, inputs)[output], in[0].grid}, in.target);
  };
}

IntegerForm padding(const Lower& lower) {
  return [=](const Group& in) {
    if (!is_activation(in[0])) return Value();
    std::vector<Value> inputs(in.real.values.begin(), in.real.values.end());
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    const bool has_fill = inputs[2] && inputs[2].count() > 0;
    inputs[0] = requantize(in[0], in.target);
    inputs[2] = quantize(has_fill ? inputs[2] : in.real.builder.scalar(0, DType::float32), in.target);
    return lower(in.real.builder, inputs)[0];
  };
}

IntegerForm integer_form(const Operation& operation, Node& node, size_t output) {
  static const std::set<std::string_view> pickers{
      "DepthToSpace", "Expand", "Flatten",      "Gather", "GlobalMaxPool", "Identity", "ReduceMax", "ReduceMin",
      "Reshape",      "Slice",  "SpaceToDepth", "Split",  "Squeeze",       "Tile",     "Transpose", "Unsqueeze"};
  static const std::unordered_map<std::string_view, Value (*)(const Group&)> without_attributes{
      {"Add", integer_arithmetic<add>},
      {"GlobalAveragePool", integer_global_average_pool},
      {"MatMul", integer_matmul},
      {"Mul", integer_arithmetic<multiply>},
      {"Sub", integer_arithmetic<subtract>}};
  static const std::unordered_map<std::string_view, IntegerForm (*)(Node&)> with_attributes{
      {"AveragePool", integer_average_pool},
      {"Concat", integer_concat},
      {"Conv", integer_convolution},
      {"ConvTranspose", integer_transposed_convolution},
      {"Gemm", integer_gemm},
      {"MaxPool", integer_max_pool},
      {"ReduceMean", integer_reduce_mean},
      {"Resize", integer_resize},
      {"Softmax", integer_softmax}};
  const std::string& type = operation.type;
  if (pickers.contains(type)) return picking(operation.lower, output);
  if (type == "Pad" && node.opset() >= 11) return padding(operation.lower);  // its fill is an input from then on
  if (without_attributes.contains(type)) return without_attributes.at(type);
  return with_attributes.contains(type) ? with_attributes.at(type)(node) : nullptr;
}

// The inputs of one node of a group, among those of the operation that stands for the group.
struct Part {
  size_t first = 0;
  size_t count = 0;

  Inputs of(const Inputs& all) const { return {all.builder, all.values.subspan(first, count)}; }
};

struct Conversion {
  Linear linear;
  Part inputs;
};

// The lowering of a group. It takes the place of that of its last node, which it calls if the operands do not suit.
struct Folded {
  Lower last;
  Part last_inputs;
  std::optional<Linear> quantizer;
  Lower activation;
  Part activation_inputs;
  IntegerForm form;
  Part form_inputs;
  std::vector<std::optional<Conversion>> dequantizers;

  std::optional<Target> target(const Inputs& all) const {
    if (!quantizer) return Target();
    const std::optional<Target> whole = quantizer->target(last_inputs.of(all));
    if (!whole || !is_per_tensor(whole->grid)) return std::nullopt;
    const Target& result = *whole;
    if (!activation) return result;
    // A clamp takes the infinities to its bounds.
    const std::span<const Value> given = activation_inputs.of(all).values;
    std::vector<Value> inputs(given.begin(), given.end());
    inputs[0] = all.builder.reals(std::array{result.low, result.high}, {2});
    const Value bounds = activation(all.builder, inputs)[0];
    if (!bounds.is_constant()) return std::nullopt;
    return Target{result.grid, bounds.reals()[0], bounds.reals()[1]};
  }

  Value on_integers(const Inputs& all) const {
    const Inputs real = form_inputs.of(all);
    const std::optional<Target> result = real[0].type() == DType::float32 ? target(all) : std::nullopt;
    if (!result) return {};
    Group group{real, {}, *result};
    for (const auto& source : dequantizers) {
      group.quantized.push_back(source ? source->linear.operand(source->inputs.of(all)) : Quantized());
    }
    return form(group);
  }

  std::vector<Value> operator()(Builder& builder, std::span<const Value> values) const {
    const Inputs all{builder, values};
    const Value result = on_integers(all);
    return result ? std::vector{result} : last(builder, last_inputs.of(all).values);
  }
};

class Folder {
 public:
  Folder(Block& block, const std::function<Node(size_t)>& node_of) : operations_(block.operations), node_of_(node_of) {
    for (size_t index = 0; index < operations_.size(); ++index) {
      const Operation& operation = operations_[index];
      for (const Slot slot : operation.outputs) writers_[slot] = index;
      if (operation.type == "Shape" || operation.type == "Size") continue;
      for (const Slot slot : operation.inputs) readers_.emplace(slot, index);
    }
    writers_.erase(no_slot);
    readers_.erase(no_slot);
    for (const Slot slot : block.results) readers_.emplace(slot, std::nullopt);
  }

  void fold(size_t index, size_t output) {
    const Operation& core = operations_[index];
    if (core.inputs.empty() || !dequantizer_of(core.inputs[0])) return;
    Node node = node_of_(index);
    Folded folded{.form = integer_form(core, node, output)};
    if (!folded.form) return;
    const Index activation = sole_reader(core.outputs[output], {"Relu", "Clip"});
    const Index quantizer = sole_reader(activation ? operations_[*activation].outputs[0] : core.outputs[output],
                                        {"QuantizeLinear", "com.microsoft.QuantizeLinear"});
    if (!quantizer && core.outputs.size() > 1) return;

    std::vector<Slot> inputs;
    const auto include = [&](size_t member) {
      const std::vector<Slot>& own = operations_[member].inputs;
      inputs.insert(inputs.end(), own.begin(), own.end());
      return Part{inputs.size() - own.size(), own.size()};
    };
    folded.form_inputs = folded.last_inputs = include(index);
    for (const Slot slot : core.inputs) {
      const Index source = dequantizer_of(slot);
      folded.dequantizers.push_back(source ? std::optional(Conversion{linear_of(*source), include(*source)})
                                           : std::nullopt);
    }
    Operation& last = operations_[quantizer.value_or(index)];
    if (quantizer) {
      folded.quantizer = linear_of(*quantizer);
      folded.last_inputs = include(*quantizer);
      last.name = core.name;
      last.type = text(core.type, " and ", last.type);
    }
    if (quantizer && activation) {
      folded.activation = operations_[*activation].lower;
      folded.activation_inputs = include(*activation);
    }
    folded.last = std::move(last.lower);
    last.lower = std::move(folded);
    last.inputs = std::move(inputs);
  }

 private:
  using Index = std::optional<size_t>;

  Linear linear_of(size_t index) const {
    Node node = node_of_(index);
    return Linear(node);
  }

  bool is_one_of(size_t index, std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, operations_[index].type) > 0;
  }

  Index dequantizer_of(Slot slot) const {
    const auto found = writers_.find(slot);
    if (found == writers_.end()) return {};
    return is_one_of(found->second, {"DequantizeLinear", "com.microsoft.DequantizeLinear"}) ? Index(found->second)
                                                                                            : Index();
  }

  // The operation that alone reads the elements in `slot`, if it does so as its first input and has one of `types`.
  Index sole_reader(Slot slot, std::initializer_list<std::string_view> types) const {
    const Index reader = readers_.count(slot) == 1 ? readers_.find(slot)->second : Index();
    return reader && is_one_of(*reader, types) && operations_[*reader].inputs[0] == slot ? reader : Index();
  }

  std::vector<Operation>& operations_;
  const std::function<Node(size_t)>& node_of_;
  std::unordered_map<Slot, size_t> writers_;
  // None stands for the model's caller.
  std::unordered_multimap<Slot, Index> readers_;
};

}  // namespace

void fold_qdq_groups(Block& block, const std::function<Node(size_t operation)>& node_of) {
  Folder folder(block, node_of);
  for (size_t index = 0; index < block.operations.size(); ++index) {
    for (size_t output = 0; output < block.operations[index].outputs.size(); ++output) folder.fold(index, output);
  }
}

}  // namespace tercel::onnx
