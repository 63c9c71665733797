// A chain is a run of layers that goes depth-first, a band of rows at a time. What passes between them stays in each
// thread's cache and takes no room in the arena, and the threads meet only at the end. A lone layer is a chain of one.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/layer.hpp"

namespace tercel::cpu {

struct Sharing;

inline constexpr size_t longest_chain = 8;

using Layers = std::span<std::unique_ptr<Layer>>;

// The position in `layers` of the one that computes `value`, or -1. Its rows may be cut into other pixels.
int producer_in(const Context& context, Layers layers, NodeId value);

// Takes the rows wanted of the last layer, and for each earlier one gives the rows that those need, beyond the first
// `done[layer]`. A range begins where a later band may still read, even if it is empty.
using RowRanges = std::array<Range, longest_chain>;
RowRanges rows_needed(const Context& context, Layers layers, Range rows,
                      const std::array<int64_t, longest_chain>& done = {});

// Elements from one pixel of a band buffer to the next.
int64_t band_pixel_stride(const Context& context, Layers layers, NodeId value);

// Takes the layers. Only they may read any of their values but the last, which is computed `band_rows` at a time.
Step make_chain_step(const Context& context, Layers layers, const Sharing& sharing, int64_t band_rows);

// Cuts consecutive layers into the chains of least estimated cost, and takes them.
void append_chain_steps(const Context& context, Layers layers, std::vector<Step>& steps);

}  // namespace tercel::cpu
