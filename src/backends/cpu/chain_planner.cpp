// The cache model that decides where chains begin and end.
#include <algorithm>
#include <limits>

#include "backends/cpu/sharing.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();
// To set a layer going on one more band.
constexpr double call_cycles = 400;
constexpr double near_bytes_per_cycle = 24;

struct Estimate {
  double cycles = impossible;
  Sharing sharing;
  int64_t band_rows = 0;
};

// Whether every value but the last is read only by these layers, as an image and row for row.
bool is_closed(const Context& context, Layers layers) {
  std::array<double, longest_chain> reads{};
  for (const auto& layer : layers) {
    const Node& node = context.node(layer->id());
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const int producer = producer_in(context, layers, node.inputs[operand]);
      if (producer < 0) continue;
      const Dims& shape = context.node(node.inputs[operand]).shape;
      if (operand > 0 && (operand < node.own_inputs() || shape.slice(0, 2) != node.shape.slice(0, 2))) return false;
      // A view is one use, which all its readers make up together.
      const NodeId input = node.inputs[operand];
      reads[producer] += context.node(input).as<View>() ? 1.0 / context.placed.uses[input] : 1;
    }
  }
  for (size_t index = 0; index + 1 < layers.size(); ++index) {
    if (reads[index] + 1e-9 < context.placed.uses[layers[index]->id()]) return false;
  }
  return true;
}

// To write a value to the arena and read it back, for one thread's share of one image.
double spill_cycles(const Context& context, const Node& node) {
  const double bytes = static_cast<double>(node.bytes()) / context.threads;
  const double missing = std::min(1.0, 2 * bytes / static_cast<double>(context.cache_bytes));
  return 2 * bytes / static_cast<double>(node.shape[0]) * missing / far_bytes_per_cycle +
         (context.threads > 1 ? barrier_cycles : 0);
}

// For the slowest thread's share of one image. It gives up once it cannot be within `limit`.
Estimate estimate(const Context& context, Layers layers, double limit) {
  const Node& last = context.node(layers.back()->id());
  const int64_t height = last.shape[1];
  const double spill = spill_cycles(context, last);
  if (layers.size() > 1 && !is_closed(context, layers)) return {};
  const Sharing sharing = best_sharing(context, layers);
  if (sharing.cycles + spill > limit) return {};
  if (layers.size() == 1) return {sharing.cycles + spill, sharing, height};

  const int64_t granule = layers.back()->traits().row_granule;
  int64_t resident = 0;
  int64_t scratch = 0;
  for (const auto& layer : layers) {
    resident += layer->traits().weight_bytes;
    scratch = std::max(scratch, layer->traits().scratch_bytes);
  }

  std::array<int64_t, longest_chain> row_bytes{};
  for (size_t index = 0; index + 1 < layers.size(); ++index) {
    const Node& node = context.node(layers[index]->id());
    row_bytes[index] = node.shape[2] * band_pixel_stride(context, layers, layers[index]->id()) * size_of(node.type);
  }
  // The chain's own input and output pass through the cache too.
  const int64_t passing =
      (last.bytes() + context.node(context.node(layers[0]->id()).inputs[0]).bytes()) / last.shape[0] / height;
  for (int64_t bands = 1;; bands += ceil_div(bands, 2)) {
    const int64_t band_rows = std::min(height, round_up(ceil_div(sharing.rows, bands), granule));
    const RowRanges band = rows_needed(context, layers, middle_rows(height, band_rows));
    int64_t bytes = (bands > 1 ? resident : 0) + scratch + passing * band_rows;
    double moved = 0;
    for (size_t index = 0; index + 1 < layers.size(); ++index) {
      const Node& node = context.node(layers[index]->id());
      const int64_t rows = std::max<int64_t>(band[index].size(), 0);
      bytes += rows * row_bytes[index];
      moved += static_cast<double>(std::max<int64_t>(rows - band_rows * node.shape[1] / height, 0) * row_bytes[index]);
    }
    if (static_cast<double>(bytes) * sharing.channels <= static_cast<double>(context.cache_bytes) * 7 / 8) {
      const double each = call_cycles * static_cast<double>(layers.size()) + moved / near_bytes_per_cycle;
      return {sharing.cycles + static_cast<double>(bands - 1) * each + spill, sharing, band_rows};
    }
    if (band_rows <= granule) return {};
  }
}

}  // namespace

void append_chain_steps(const Context& context, Layers layers, std::vector<Step>& steps) {
  // For each layer, the best way to run it and all that follow.
  struct Choice {
    double cycles = impossible;
    size_t length = 0;
    Estimate chain;
  };
  std::vector<Choice> best(layers.size() + 1);
  best.back().cycles = 0;
  for (size_t first = layers.size(); first-- > 0;) {
    // The longest is likeliest to win.
    for (size_t length = std::min(longest_chain, layers.size() - first); length > 0; --length) {
      const double rest = best[first + length].cycles;
      const Estimate chain = estimate(context, layers.subspan(first, length), best[first].cycles - rest);
      const double cycles = chain.cycles + rest;
      if (cycles <= best[first].cycles) best[first] = {cycles, length, chain};
    }
  }
  for (size_t first = 0; first < layers.size(); first += best[first].length) {
    const Estimate& chain = best[first].chain;
    steps.push_back(
        make_chain_step(context, layers.subspan(first, best[first].length), chain.sharing, chain.band_rows));
  }
}

}  // namespace tercel::cpu
