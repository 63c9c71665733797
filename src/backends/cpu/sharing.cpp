#include "backends/cpu/sharing.hpp"

#include <algorithm>

#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

double ratio(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

// How much slower than a lone core each of many reads from beyond its own cache.
double crowding(const Context& context) { return context.threads > 2 ? 1.5 : 1; }

// For some rows, and a share of the channels.
double part_cycles(const Context& context, const Layer& layer, Range rows, double channels) {
  const Layer::Traits& traits = layer.traits();
  if (rows.size() <= 0) return 0;
  const double height = ratio(rows.size(), context.node(layer.id()).shape[1]);
  const double cycles = (traits.cycles * channels + traits.input_cycles * (1 - channels)) * height;
  if (traits.product_cycles == 0) return cycles;
  const auto slow_bytes = static_cast<int64_t>(static_cast<double>(traits.weight_bytes) * crowding(context));
  return cycles + channels * (with_streaming(traits.product_cycles * height, slow_bytes) -
                              with_streaming(traits.product_cycles, traits.weight_bytes) * height);
}

// To fetch the input of those from the cores that wrote it. Whole rows are mostly the thread's own.
double fetch_cycles(const Context& context, const Layer& layer, Range rows, double channels) {
  const Node& input = context.node(context.node(layer.id()).inputs[0]);
  const int64_t height = layer.input_rows(rows.end - 1).end - layer.input_rows(rows.begin).begin;
  const double foreign = channels < 1 ? 1 - 1.0 / context.threads : 0.3 * (1 - 2.0 / context.threads);
  return static_cast<double>(input.bytes()) * ratio(height, input.shape[0] * input.shape[1]) * foreign *
         (layer.traits().is_channelwise ? channels : 1) * crowding(context) / far_bytes_per_cycle;
}

// The largest share of the channels in one of `parts`.
double widest_share(const std::vector<int64_t>& starts, int64_t parts) {
  int64_t widest = 0;
  for (int64_t index = 0; index < parts; ++index) {
    const Range own = part_of({0, std::ssize(starts) - 1}, index, parts);
    widest = std::max(widest, starts[own.end] - starts[own.begin]);
  }
  return ratio(widest, starts.back());
}

// `cost(rows, channels)` is for one task, and `whole` for all of one image.
template <class Cost>
Sharing search(const Context& context, const Layer& first, const Layer& last, bool may_cut_channels, double whole,
               const Cost& cost) {
  const Dims& shape = context.node(last.id()).shape;
  const int64_t tasks = context.task_count(whole * static_cast<double>(shape[0]), std::numeric_limits<int64_t>::max());
  if (tasks == 1) return {1, 1, whole, shape[1], 1};
  const int64_t threads = std::min<int64_t>(tasks, context.threads);
  // Of a task, by which the slowest thread ends after the others. Among many, some share a core.
  const double lateness = 0.02 + 0.4 * (1 - 2.0 / context.threads);
  const int64_t granule = last.traits().row_granule;
  const int64_t units = ceil_div(shape[1], granule);
  const std::vector<int64_t>& starts = first.traits().channel_starts;
  const int64_t panels = may_cut_channels ? std::ssize(starts) - 1 : 1;
  Sharing best;
  for (int64_t count = threads; count <= tasks; count *= 2) {
    const int64_t wanted = ceil_div(count, shape[0]);
    for (int64_t down = 1; down <= std::min(wanted, units); ++down) {
      const int64_t across = std::min(panels, wanted / down);
      down = std::min(wanted / across, units);
      const int64_t height = std::min(shape[1], ceil_div(units, down) * granule);
      // Between two tasks there is one seam, at which each computes rows that the other does too.
      const Range rows = down == 2 ? Range{0, height} : middle_rows(shape[1], height);
      const double channels = widest_share(starts, across);
      const double rounds = static_cast<double>(ceil_div(shape[0] * down * across, threads)) + lateness;
      const double cycles = (cost(rows, channels) + fetch_cycles(context, first, rows, channels)) * rounds /
                            static_cast<double>(shape[0]);
      if (cycles < best.cycles) best = {down, across, cycles, height, channels};
    }
  }
  return best;
}

}  // namespace

Sharing best_sharing(const Context& context, Layers layers) {
  const std::vector<int64_t>& starts = layers[0]->traits().channel_starts;
  const int64_t count = starts.back();
  const bool has_whole_vectors =
      std::all_of(starts.begin(), starts.end() - 1, [&](int64_t start) { return start % context.kernels.lanes == 0; });
  const bool may_cut_channels = std::ranges::all_of(layers.subspan(1), [&](const auto& layer) {
    return has_whole_vectors && layer->traits().is_channelwise && layer->traits().channel_starts.back() == count;
  });
  double whole = 0;
  for (const auto& layer : layers) whole += layer->traits().cycles;
  return search(context, *layers[0], *layers.back(), may_cut_channels, whole, [&](Range rows, double channels) {
    const RowRanges needed = rows_needed(context, layers, rows);
    double cycles = 0;
    for (size_t index = 0; index < layers.size(); ++index)
      cycles += part_cycles(context, *layers[index], needed[index], channels);
    return cycles;
  });
}

double shared_cycles(const Context& context, const Layer& layer) {
  const auto cost = [&](Range rows, double channels) { return part_cycles(context, layer, rows, channels); };
  return search(context, layer, layer, true, layer.traits().cycles, cost).cycles;
}

// The bytes that a thread fetches are least where its weights are as many as its inputs. A sequence counts as short
// whatever its length, so that its weights are packed once. No two threads should write to one cache line.
int64_t panel_multiple(const Context& context, const Node& dot) {
  const Node& input = context.node(dot.inputs[0]);
  const int64_t input_bytes = dot.shape[2] == 1 ? 1 : input.bytes();
  const double heaviness = ratio(context.node(dot.inputs[1]).bytes(), input_bytes);
  const int64_t narrowest = std::max(2 * context.kernels.lanes, cache_line / size_of(dot.type));
  int64_t best = 1;
  for (int64_t count = 2; count <= std::min<int64_t>(context.threads, dot.shape[3] / narrowest); ++count) {
    if (context.threads % count == 0 && ratio(count * best, context.threads) < heaviness) best = count;
  }
  return dot.as<Dot>()->groups == 1 ? best : 1;
}

}  // namespace tercel::cpu
