#include <algorithm>
#include <memory>
#include <new>
#include <utility>

#include "backends/reference/compute.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "graph/constant.hpp"

namespace tercel::reference {
namespace {

// The type of the primitive's own result.
DType result_type(const Node& node) {
  const auto result = std::ranges::find(node.expression, Op::result, &Instruction::op);
  return result == node.expression.end() ? node.type : result->type;
}

// A result of another type than the output needs room of its own.
int64_t room_bytes(const Node& node) {
  return result_type(node) == node.type ? 0 : node.shape.count() * size_of(result_type(node));
}

void evaluate_in(std::byte* room, const Node& node, Inputs inputs, const Array& output) {
  const Array apart{result_type(node), Strided::dense(node.shape), room};
  evaluate_through(node, inputs, apart.type == node.type ? output : apart, output);
}

class NodeKernel final : public Kernel {
 public:
  NodeKernel(const PlacedGraph& placed, NodeId id, Constant::Elements table)
      : placed_(placed), id_(id), table_(std::move(table)) {}

  void run(const Frame& frame) const override {
    const Node& node = placed_.graph[id_];
    const auto array = [&](NodeId id) { return frame.array(placed_.graph[id].type, placed_.places[id]); };
    auto* inputs = reinterpret_cast<Array*>(frame.scratch);
    for (size_t i = 0; i < node.inputs.size(); ++i) new (inputs + i) Array(array(node.inputs[i]));
    if (table_) inputs[0].data = const_cast<std::byte*>(table_.get());
    auto* room = reinterpret_cast<std::byte*>(inputs + node.inputs.size());
    with_place([&] { return text("node \"", node.name, '"'); },
               [&] { evaluate_in(room, node, {inputs, node.inputs.size()}, array(id_)); });
  }

 private:
  const PlacedGraph& placed_;
  NodeId id_;
  // Of a Gather from a constant. It is read at any alignment, so of a file's only the rows that are used take memory.
  Constant::Elements table_;
};

class ReferenceBackend final : public Backend {
 public:
  std::string description() const override { return "reference"; }
  int threads() const override { return 1; }
  bool optimises() const override { return false; }
  bool accepts(const Graph& /*graph*/, const Node& /*node*/, int /*operand*/, const Strided& layout) const override {
    return layout.is_dense();
  }
  std::vector<Step> compile(const PlacedGraph& placed) const override {
    std::vector<Step> steps;
    steps.reserve(placed.work.size());
    for (const NodeId id : placed.work) steps.push_back(step(placed, id));
    return steps;
  }
  // No speed is expected of this device.
  double floor_seconds(const Work& /*work*/) const override { return 0; }
};

}  // namespace

void evaluate(const Node& node, std::span<const Array> inputs, const Array& output) {
  const int64_t bytes = room_bytes(node);
  evaluate_in(bytes > 0 ? allocate_bytes(bytes).get() : nullptr, node, inputs, output);
}

Step step(const PlacedGraph& placed, NodeId id) {
  const Node& node = placed.graph[id];
  const Known* table = node.as<Gather>() ? placed.graph[placed.places[node.inputs[0]].block].as<Known>() : nullptr;
  return {.kernel = std::make_unique<NodeKernel>(placed, id, table ? table->constant->unaligned_elements() : nullptr),
          .output = id,
          .reads = {node.inputs.begin() + (table ? 1 : 0), node.inputs.end()},
          .scratch_bytes = static_cast<int64_t>(node.inputs.size() * sizeof(Array)) + room_bytes(node),
          .work = {.bytes = compulsory_bytes(placed.graph, id)},
          .description = text("reference ", node.primitive_name())};
}

std::unique_ptr<Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace tercel::reference
