#include "passes/passes.hpp"

namespace tercel {

Graph optimise(Graph graph, ConstantPool& constants) {
  for (const auto pass : {sink_views, fold_affine, fold_padding, split_broadcast_dots, lower_pads, make_tables,
                          widen_integers, fuse_elementwise}) {
    graph = pass(graph, constants);
  }
  return graph;
}

}  // namespace tercel
