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

// Computes only the rows that a later slice reads, such as a transformer's last layer for its class token.
Graph drop_unread_rows(Graph graph, ConstantPool& constants);

// Folds a constant scale or shift for each channel, such as a batch norm, into the convolution before it.
Graph fold_affine(Graph graph, ConstantPool& constants);

// Folds zero padding into the convolution after it.
Graph fold_padding(Graph graph, ConstantPool& constants);

// Multiplies before enlarging, where a 1x1 convolution reads an upsampled image, or one that has such an image or a
// repeated pixel at either end of its channels. Decoders, feature pyramids and segmentation heads are written so.
Graph dot_before_enlarging(Graph graph, ConstantPool& constants);

// Computes a few neighbouring outputs of a narrow convolution as the channels of one pixel, where that costs few
// multiplies or none: under a wide window, or in a transposed convolution whose taps do not overlap.
Graph fold_pixels(Graph graph, ConstantPool& constants);

// Where a concatenation begins with all of an earlier one, as in DenseNet, reads that instead, so that both can lie in
// one place.
Graph extend_concats(Graph graph, ConstantPool& constants);

// Writes each Pad as concatenations, for which the planner can find a way without a copy.
Graph lower_pads(Graph graph, ConstantPool& constants);

// Turns whatever is a function of one 8-bit value into a Lookup. The reference fills the table, so every backend gets
// the same bits, even from exp.
Graph make_tables(Graph graph, ConstantPool& constants);

// Runs pools, resizes and reductions of small integers on their exact float32 copies, for which backends have kernels.
Graph widen_integers(Graph graph, ConstantPool& constants);

// Joins connected Maps into one expression, and hands that to the window that feeds it. The passes above
// expect a single operation in each Map and none elsewhere.
Graph fuse_elementwise(Graph graph, ConstantPool& constants);

// Where an integer Dot has only zeros for some channels, as pruning and weight decay leave them, the windows before it
// do not compute those.
Graph drop_unread_channels(Graph graph, ConstantPool& constants);

// All of them, in order.
Graph optimise(Graph graph, ConstantPool& constants);

}  // namespace tercel
