#include "passes/passes.hpp"

namespace tercel {

Graph optimise(Graph graph, ConstantPool& constants) {
  for (const auto pass : {sink_views, fold_affine, fold_padding, lower_pads, fuse_elementwise}) {
    graph = pass(graph, constants);
  }
  return graph;
}

}  // namespace tercel
