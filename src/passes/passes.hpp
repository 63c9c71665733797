// Each pass keeps the graph's inputs and the values of its outputs, up to rounding.
#pragma once

#include "graph/constant.hpp"
#include "graph/graph.hpp"

namespace tercel {

// Moves transposes and reshapes past the nodes that do not care about them. Importers wrap each window in a pair of
// transposes to channels-last and back; once these meet, they cancel.
Graph sink_views(Graph graph, ConstantPool& constants);

// Drops the taps of a Dot that only ever meet padding, and stands a long one-dimensional one on end, since threads and
// chains share work out by rows.
Graph reshape_windows(Graph graph, ConstantPool& constants);

// Folds a constant scale or shift for each channel, such as a batch norm, into the convolution before it.
Graph fold_affine(Graph graph, ConstantPool& constants);

// Folds zero padding into the convolution after it.
Graph fold_padding(Graph graph, ConstantPool& constants);

// Where one pixel is repeated over an image and joined to it, at either end of the channels, before a 1x1 convolution,
// multiplies that pixel once. Segmentation heads add their global context like this.
Graph split_broadcast_dots(Graph graph, ConstantPool& constants);

// Writes each Pad as concatenations, for which the planner can find a way without a copy.
Graph lower_pads(Graph graph, ConstantPool& constants);

// Turns whatever is a function of one 8-bit value into a Lookup. The reference fills the table, so every backend gets
// the same bits, even from exp.
Graph make_tables(Graph graph, ConstantPool& constants);

// Runs pools, resizes and reductions of small integers on their exact float32 copies, for which backends have kernels.
Graph widen_integers(Graph graph, ConstantPool& constants);

// Joins connected Maps into one expression, and hands that to the window that feeds it. It comes last, since the other
// passes expect a single operation in each Map and none elsewhere.
Graph fuse_elementwise(Graph graph, ConstantPool& constants);

// All of them, in order.
Graph optimise(Graph graph, ConstantPool& constants);

}  // namespace tercel
