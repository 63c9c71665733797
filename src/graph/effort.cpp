#include "graph/effort.hpp"

#include <algorithm>

namespace tercel {
namespace {

// With each 0 as 1, since planning may walk the other axes of an empty tensor.
double elements(const Dims& shape) {
  double product = 1;
  for (const int64_t size : shape) product *= static_cast<double>(std::max<int64_t>(size, 1));
  return product;
}

double taps(const Window& window) { return elements({window[0].size, window[1].size}); }

}  // namespace

double effort_of(const Node& node, const std::function<const Dims&(size_t input)>& shape_of) {
  const double count = elements(node.shape);
  if (node.as<Dot>()) return count * elements(shape_of(1).slice(2, 5));
  if (const auto* depthwise = node.as<Depthwise>()) return count * taps(depthwise->window);
  if (const auto* pool = node.as<Pool>()) return count * taps(pool->window);
  if (const auto* resize = node.as<Resize>()) return count * elements({resize->rows.taps, resize->columns.taps});
  if (node.as<Attention>()) return (count + elements(shape_of(0))) * elements({shape_of(1)[1]});
  if (node.as<Recurrent>()) return count * elements({shape_of(1)[1]});
  if (node.as<Suppress>()) return elements(shape_of(1)) * std::max(count, elements(shape_of(1)) / 256);
  const bool reads_all = node.as<Reduce>() || node.as<ArgExtreme>() || node.as<NonZero>() || node.as<Sort>();
  if (reads_all) return std::max(count, elements(shape_of(0)));
  return node.as<Scatter>() ? count + elements(shape_of(2)) : count;
}

}  // namespace tercel
