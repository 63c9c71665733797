// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into blocks. Its leaves
// are the stored values, in order.
#include "import/tflite/sparse.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"

namespace tercel::tflite {
namespace {

namespace sparsity_slot {
constexpr int traversal_order = 0, block_map = 1, levels = 2;
}
// Each list follows the slot that has its type.
namespace level_slot {
constexpr int format = 0, dense_size = 1, segments = 3, indices = 5;
}

struct Level {
  int64_t size = 0;
  int64_t stride = 0;
  // Node n of the level above has the children from segments[n] up to segments[n + 1], at those indices. Without
  // segments it has all `size`.
  std::vector<int32_t> segments;
  std::vector<int32_t> indices;
};

template <class T>
std::vector<int32_t> widened_list(const Table& list) {
  const std::vector<T> values = list.vector<T>(0);
  return {values.begin(), values.end()};
}

std::vector<int32_t> index_list(const Table& level, int slot) {
  switch (level.scalar<uint8_t>(slot - 1)) {
    case 1: return level.table(slot).vector<int32_t>(0);
    case 2: return widened_list<uint16_t>(level.table(slot));
    case 3: return widened_list<uint8_t>(level.table(slot));
    default: invalid_model("a sparse axis lacks its segments or indices");
  }
}

// The size and stride of each axis, and then of each block's.
std::vector<Level> axes_of(const Dims& shape, const Table& sparsity, std::span<const int32_t> order,
                           std::span<const Table> tables) {
  const Dims strides = Strided::dense(shape).strides;
  std::vector<Level> axes;
  axes.reserve(order.size());
  for (int axis = 0; axis < shape.rank(); ++axis) axes.push_back({shape[axis], strides[axis]});
  for (const int64_t axis : sparsity.dims(sparsity_slot::block_map)) {
    const size_t place = std::ranges::find(order, std::ssize(axes)) - order.begin();
    const int64_t size = tables[place].scalar<int32_t>(level_slot::dense_size);
    if (axis < 0 || axis >= shape.rank() || size < 1 || axes[axis].size % size != 0) {
      invalid_model("sparse blocks of ", size, " do not fit axis ", axis, " of ", shape);
    }
    axes.push_back({size, axes[axis].stride});
    axes[axis].size /= size;
    axes[axis].stride *= size;
  }
  return axes;
}

// Completes `level`, which has `parents` nodes above it, and gives the number of its own.
int64_t read_level(const Table& table, int64_t parents, Level& level) {
  const int format = table.scalar<uint8_t>(level_slot::format);
  if (format > 1) unsupported("the sparse format ", format, " is not one of 0, 1");
  if (format == 0) {
    const auto stated = table.scalar<int32_t>(level_slot::dense_size);
    if (stated != level.size) invalid_model("a sparse tensor states ", stated, " for an axis of size ", level.size);
    return checked_multiply(parents, level.size);
  }
  level.segments = index_list(table, level_slot::segments);
  level.indices = index_list(table, level_slot::indices);
  if (std::ssize(level.segments) - 1 != parents || level.segments[0] != 0 || !std::ranges::is_sorted(level.segments) ||
      level.segments.back() != std::ssize(level.indices)) {
    invalid_model("the sparse segments do not divide ", level.indices.size(), " indices into ", parents, " runs");
  }
  for (const int32_t index : level.indices) {
    if (index < 0 || index >= level.size) invalid_model("the sparse index ", index, " is not in 0..", level.size - 1);
  }
  return std::ssize(level.indices);
}

std::vector<Level> read_levels(DType type, const Dims& shape, const Table& sparsity, int64_t bytes) {
  const std::vector<int32_t> order = sparsity.vector<int32_t>(sparsity_slot::traversal_order);
  const std::vector<Table> tables = sparsity.tables(sparsity_slot::levels);
  std::vector<int32_t> all(shape.rank() + sparsity.dims(sparsity_slot::block_map).rank());
  std::iota(all.begin(), all.end(), 0);
  if (tables.size() != all.size() || !std::ranges::is_permutation(order, all)) {
    invalid_model("the sparse traversal order does not fit ", shape, " and its blocks");
  }
  const std::vector<Level> axes = axes_of(shape, sparsity, order, tables);
  std::vector<Level> levels;
  int64_t nodes = 1;
  for (size_t i = 0; i < order.size(); ++i) nodes = read_level(tables[i], nodes, levels.emplace_back(axes[order[i]]));
  const int64_t needed = checked_multiply(nodes, size_of(type));
  if (bytes != needed) invalid_model("sparse ", type, shape, " needs ", needed, " bytes, but has ", bytes);
  return levels;
}

// Copies the leaves below `node` to their places from `target` on.
void expand(std::span<const Level> levels, int64_t node, const std::byte* values, int64_t width, std::byte* target) {
  if (levels.empty()) {
    std::copy_n(values + node * width, width, target);
    return;
  }
  const Level& level = levels[0];
  const bool is_dense = level.segments.empty();
  const int64_t first = is_dense ? node * level.size : level.segments[node];
  const int64_t end = is_dense ? first + level.size : level.segments[node + 1];
  for (int64_t child = first; child < end; ++child) {
    const int64_t index = is_dense ? child - first : level.indices[child];
    expand(levels.subspan(1), child, values, width, target + index * level.stride * width);
  }
}

}  // namespace

ConstantPtr from_sparse(DType type, const Dims& shape, const Table& sparsity, SharedBytes values) {
  const int64_t bytes = checked_multiply(shape.count(), size_of(type));
  read_levels(type, shape, sparsity, std::ssize(values.bytes));
  return Constant::encoded(type, shape, [=, values = std::move(values)](std::byte* elements) {
    if (bytes == 0) return;
    std::fill_n(elements, bytes, std::byte{0});
    expand(read_levels(type, shape, sparsity, std::ssize(values.bytes)), 0, values.bytes.data(), size_of(type),
           elements);
  });
}

}  // namespace tercel::tflite
