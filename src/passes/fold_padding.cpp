#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

Window* convolution_window(Node& node) {
  if (auto* dot = std::get_if<Dot>(&node.primitive)) return &dot->window;
  auto* depthwise = std::get_if<Depthwise>(&node.primitive);
  return depthwise ? &depthwise->window : nullptr;
}

bool adds_zero_pixels(Value x, double zero) {
  return x.node().as<Pad>() && x.input(1).is_constant() && x.input(1).reals()[0] == zero &&
         x.size(0) == x.input(0).size(0) && x.size(3) == x.input(0).size(3);
}

}  // namespace

Graph fold_padding(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return node.as<Pad>(); })) return graph;

  return rewrite(graph, constants, [](Rewriter& rewriter, NodeId id) {
    Node node = rewriter.translated(id);
    Window* window = convolution_window(node);
    if (window && (*window)[0].spread == 1 && (*window)[1].spread == 1 &&
        adds_zero_pixels(rewriter.input(id, 0), node.integer_sum()->image_zero)) {
      const Value padded = rewriter.input(id, 0);
      for (int axis = 1; axis <= 2; ++axis) {
        const int64_t before = padded.node().as<Pad>()->before[axis];
        (*window)[axis - 1].before += before;
        (*window)[axis - 1].after += padded.size(axis) - padded.input(0).size(axis) - before;
      }
      node.inputs[0] = padded.input(0).id();
    }
    return rewriter.builder().add(std::move(node));
  });
}

}  // namespace tercel
