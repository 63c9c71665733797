// How threads share out layers: in a grid of rows by channels. A thread that takes few rows still streams all the
// weights of its channels, and one that takes few channels still fetches all the input of its rows.
#pragma once

#include <limits>

#include "backends/cpu/chain.hpp"

namespace tercel::cpu {

struct Sharing {
  // Of each image.
  int64_t row_parts = 1;
  int64_t channel_parts = 1;
  // Estimated for the slowest thread, for each image.
  double cycles = std::numeric_limits<double>::infinity();
  // The largest task's rows of the last layer, and its share of the channels.
  int64_t rows = 0;
  double channels = 1;
};

// The grid of least estimated cost. A chain is cut by channels only if all its layers but the first keep them apart.
Sharing best_sharing(const Context& context, Layers layers);
// The cycles of that for a lone layer, by which algorithms are compared.
double shared_cycles(const Context& context, const Layer& layer);

// A Dot's panels should come in a multiple of this, so that each thread of a grid gets as many.
int64_t panel_multiple(const Context& context, const Node& dot);

inline Range middle_rows(int64_t height, int64_t count) { return {(height - count) / 2, (height - count) / 2 + count}; }

}  // namespace tercel::cpu
