#include "passes/passes.hpp"

#include <utility>

#include "passes/patterns.hpp"

namespace tercel {

Graph optimise(Graph graph, ConstantPool& constants) {
  // Sinking then cancels the views round these. Only after it do a norm's axes show where they lie in memory.
  graph = replace_patterns(std::move(graph), constants, {match_attention, match_rotary, match_one_hot});
  graph = sink_views(reshape_windows(std::move(graph), constants), constants);
  graph = replace_patterns(std::move(graph), constants, {match_normalization, match_scaled_sums});
  for (const auto pass :
       {drop_unread_rows, fold_affine, fold_padding, dot_before_enlarging, fold_pixels, extend_concats, lower_pads,
        make_tables, widen_integers, fuse_elementwise, drop_unread_channels}) {
    graph = pass(std::move(graph), constants);
  }
  return graph;
}

}  // namespace tercel
