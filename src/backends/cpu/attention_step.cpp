// A block of queries meets a stretch of keys at a time, and the softmax is put right as it goes, so the scores never
// take more room than that. A task packs its group's keys and values for the dot kernel, unless it has so few queries
// that reading them once or twice is cheaper.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/factored_product.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

constexpr int64_t block_rows = 24;
constexpr int64_t longest_stretch = FactoredProduct::most_channels;
constexpr int64_t most_unpacked_rows = 4;
// For fewer, balancing the keys and values costs more than factoring saves.
constexpr int64_t fewest_factored_rows = 512;

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Context& context, NodeId id)
      : kernels_(context.kernels),
        rule_(*context.node(id).as<Attention>()),
        threads_(context.threads),
        output_(context.placed.places[id]) {
    for (const NodeId input : context.node(id).inputs) inputs_.push_back(&context.placed.places[input]);
    const Dims& shape = output_.layout.shape;
    const Dims& keys = inputs_[1]->layout.shape;
    rows_ = shape[1];
    count_ = keys[1];
    groups_ = keys[2];
    depth_ = keys[3];
    heads_ = shape[2] / groups_;
    width_ = shape[3];
    packs_ = rows_ * heads_ > most_unpacked_rows;
    const int64_t panel = kernels_.lanes * kernels_.panel_vectors;
    stretch_ = round_up(ceil_div(count_, ceil_div(count_, longest_stretch)), panel);

    value_panels_ = make_panels(kernels_, width_, 1, TermForm::of(kernels_), 0);
    if (packs_ && context.halves && context.halves->pair_rows && depth_ % 2 == 0) halves_ = context.halves;
    offsets_.resize(std::max(depth_, stretch_));
    for (int32_t i = 0; i < std::ssize(offsets_); ++i) offsets_[i] = halves_ ? 2 * i : i;

    const int64_t units = shape[0] * groups_;
    const int64_t per_score = packs_ ? (depth_ + width_) / 2 + 10 : 4 * (depth_ + width_);
    const auto cycles = static_cast<double>(units * heads_ * rows_ * context.vectors(count_) * per_score);
    // Each part packs the keys again, so rows are shared out only to keep the threads even.
    parts_ = std::min(threads_ / std::gcd<int64_t>(units, threads_), ceil_div(rows_, 4 * block_rows));
    if (units >= 8 * int64_t{threads_}) parts_ = 1;
    tasks_ = units * parts_;
    if (context.task_count(cycles, tasks_) == 1) threads_ = 1;
    if (!kernels_.factored || halves_ || visible(0) < count_ || rows_ / parts_ * heads_ < fewest_factored_rows ||
        std::min({count_, depth_, width_}) < 2 * kernels_.lanes || width_ > FactoredProduct::most_channels)
      return;
    for (int64_t first = 0; first < count_; first += stretch_) {
      const int64_t size = std::min(stretch_, count_ - first);
      if (first == 0 || size < stretch_) factored_.push_back({{kernels_, depth_, size}, {kernels_, size, width_}});
    }
  }

  int64_t multiplies() const { return output_.layout.shape.slice(0, 3).count() * count_ * (depth_ + width_); }
  int64_t scratch_bytes() const {
    return (packed_position() + (packs_ ? packed_floats(count_) : 0)) * int64_t{sizeof(float)};
  }

  void run(const Frame& frame) const override {
    parallel_for(threads_, tasks_, [&](int64_t task, int thread) {
      const int64_t image = task / parts_ / groups_;
      const int64_t group = task / parts_ % groups_;
      auto* scratch = reinterpret_cast<float*>(frame.scratch_of(thread));
      const Matrix keys = sequence(frame, *inputs_[1], image, group, 0);
      const Matrix values = sequence(frame, *inputs_[2], image, group, 0);
      const Range rows = part_of({0, rows_}, task % parts_, parts_);
      if (packs_) pack(keys, values, visible(rows.end - 1), scratch + packed_position());
      const int64_t blocks = ceil_div(rows.size(), block_rows);
      for (int64_t head = group * heads_; head < (group + 1) * heads_; ++head) {
        for (int64_t block = 0; block < blocks; ++block)
          attend(frame, image, head, part_of(rows, block, blocks), keys, values, scratch);
      }
    });
  }

 private:
  // For one stretch.
  struct Factored {
    FactoredProduct keys;
    FactoredProduct values;
  };
  const Factored& factored_from(int64_t key) const {
    return key + stretch_ <= count_ ? factored_[0] : factored_.back();
  }

  // The scratch memory holds a block's scores, sums, totals and rounded or staged terms, and then each stretch's packed
  // keys and values.
  int64_t score_stride() const { return stretch_ + kernels_.lanes; }
  int64_t padded_width() const { return round_up(width_, kernels_.lanes); }
  int64_t packed_position() const {
    if (!factored_.empty()) {
      const auto& [keys, values] = factored_[0];
      return query_position() +
             round_up(std::max(keys.staged_floats(block_rows), values.staged_floats(block_rows)), kernels_.lanes);
    }
    return query_position() + (halves_ ? round_up(block_rows * depth_ / 2, kernels_.lanes) : 0);
  }
  int64_t query_position() const { return block_rows * (score_stride() + padded_width() + 2 * kernels_.lanes); }
  int64_t packed_floats(int64_t keys) const {
    return ceil_div(keys, stretch_) * (factored_.empty()
                                           ? stretch_ * (depth_ + padded_width())
                                           : factored_[0].keys.packed_floats() + factored_[0].values.packed_floats());
  }
  int64_t visible(int64_t row) const { return std::min(count_, row + rule_.horizon + 1); }

  // One head of [batch, sequence, heads, depth], from `row` on.
  static Matrix sequence(const Frame& frame, const Place& place, int64_t image, int64_t head, int64_t row) {
    const Dims& strides = place.layout.strides;
    return {floats_at(frame, place) + image * strides[0] + row * strides[1] + head * strides[2], strides[1], 1};
  }

  // Calls `work(first key, keys)` for each panel of a stretch of `count` keys.
  template <class Work>
  void for_each_key_panel(int64_t count, const Work& work) const {
    const int64_t panel = kernels_.lanes * kernels_.panel_vectors;
    for (int64_t key = 0; key < count; key += panel) work(key, std::min(panel, count - key));
  }

  void pack(const Matrix& keys, const Matrix& values, int64_t count, float* packed) const {
    for (int64_t first = 0; first < count; first += stretch_, packed += packed_floats(1)) {
      if (!factored_.empty()) {
        const Factored& own = factored_from(first);
        own.keys.pack({keys.data + first * keys.row_stride, 1, keys.row_stride}, packed);
        own.values.pack({values.data + first * values.row_stride, values.row_stride, 1},
                        packed + own.keys.packed_floats());
        continue;
      }
      const int64_t size = std::min(stretch_, count_ - first);
      for_each_key_panel(size, [&](int64_t key, int64_t columns) {
        Matrix from{keys.data + (first + key) * keys.row_stride, keys.row_stride, 1};
        const Matrix to{packed + key * depth_, round_up(columns, kernels_.lanes), 1};
        if (halves_) {  // they wait in the half of the panel's room that they leave free, and move in pairs
          float* rounded = to.data + to.row_stride * depth_ / 2;
          halves_->round(from, {rounded, depth_, 1}, columns, depth_);
          from = {rounded, depth_ / 2, 1};
        }
        kernels_.copy({from.data, 1, from.row_stride}, to, halves_ ? depth_ / 2 : depth_, columns);
      });
      for (const Panel& panel : value_panels_) {
        (halves_ ? halves_->pair_rows : kernels_.copy)(
            {values.data + first * values.row_stride + panel.channels.begin, values.row_stride, 1},
            {packed + stretch_ * (depth_ + panel.channels.begin), panel.width, 1}, size, panel.channels.size());
      }
    }
  }

  void multiply(const Matrix& left, int64_t rows, int64_t depth, const float* panel, int64_t channels,
                const Sink& sink) const {
    const int64_t whole = halves_ ? depth / 2 : depth;
    const int64_t stretch = stretch_of(halves_ ? halves_->reading : kernels_.reading, whole);
    const int64_t straight = stretch > 0 ? whole / stretch * stretch : 0;
    (halves_ ? halves_->dot : kernels_.dot)({.input = left.data,
                                             .pixel_stride = left.row_stride,
                                             .left_in_row = rows + 1,
                                             .offsets = offsets_.data(),
                                             .depth = halves_ ? ceil_div(depth, 2) : depth,
                                             .weights = panel,
                                             .straight = static_cast<int32_t>(straight),
                                             .stretch = static_cast<int32_t>(stretch),
                                             .pixels = rows,
                                             .channels = channels},
                                            sink);
  }

  // Into whole pairs, where they lie.
  Matrix round_scores(const Matrix& scores, int64_t rows, int64_t count) const {
    for (int64_t row = 0; row < rows; ++row) scores.data[row * scores.row_stride + count] = 0;
    const Matrix rounded{scores.data, 2 * scores.row_stride, 1};
    halves_->round(scores, rounded, rows, round_up(count, 2));
    return rounded;
  }

  void attend(const Frame& frame, int64_t image, int64_t head, Range rows, Matrix keys, Matrix values,
              float* scratch) const {
    Matrix queries = sequence(frame, *inputs_[0], image, head, rows.begin);
    if (halves_) {
      const Matrix rounded{scratch + query_position(), depth_, 1};
      halves_->round(std::exchange(queries, rounded), rounded, rows.size(), depth_);
    }
    const Matrix scores{scratch, score_stride(), 1};
    const Matrix sums{scratch + block_rows * score_stride(), padded_width(), 1};
    SoftenArgs args{scores, sums, {},         sums.data + block_rows * padded_width(), rows.size(), 0, width_,
                    0,      1,    rule_.scale};
    if (inputs_.size() > 3) {
      const Strided& layout = inputs_[3]->layout;
      const auto stride = [&](int axis) { return layout.shape[axis] > 1 ? layout.strides[axis] : 0; };
      args.bias = {floats_at(frame, *inputs_[3]) + image * stride(0) + head * stride(1) + rows.begin * stride(2),
                   stride(2), 1};
    }
    const float* packed = scratch + packed_position();
    for (int64_t first = 0; first < visible(rows.end - 1); first += stretch_, packed += packed_floats(1)) {
      args.is_first = first == 0;
      args.visible = rows.begin + rule_.horizon + 1 - first;
      args.count = std::min(stretch_, visible(rows.end - 1) - first);
      if (!factored_.empty()) {
        const Factored& own = factored_from(first);
        float* staged = scratch + query_position();
        own.keys.multiply(queries, rows.size(), packed, staged, {scores.data, scores.row_stride});
        kernels_.soften(args);
        own.values.multiply(scores, rows.size(), packed + own.keys.packed_floats(), staged,
                            {sums.data, sums.row_stride, nullptr, sums.data, sums.row_stride});
      } else if (packs_) {
        for_each_key_panel(std::min(stretch_, count_ - first), [&](int64_t key, int64_t columns) {
          if (key >= args.count) return;
          multiply(queries, rows.size(), depth_, packed + key * depth_, columns,
                   {scores.data + key, scores.row_stride});
        });
        kernels_.soften(args);
        const Matrix weights = halves_ ? round_scores(scores, rows.size(), args.count) : scores;
        for (const Panel& panel : value_panels_) {
          float* own = sums.data + panel.channels.begin;
          multiply(weights, rows.size(), args.count, packed + stretch_ * (depth_ + panel.channels.begin),
                   panel.channels.size(), {own, sums.row_stride, nullptr, own, sums.row_stride});
        }
      } else {
        for (int64_t row = 0; row < rows.size(); ++row) {
          kernels_.matrix_by_vector(keys, queries.data + row * queries.row_stride, args.count, depth_,
                                    scores.data + row * scores.row_stride);
        }
        kernels_.soften(args);
        for (int64_t row = 0; row < rows.size(); ++row) {
          kernels_.vector_by_matrix(scores.data + row * scores.row_stride, values, args.count, width_,
                                    sums.data + row * sums.row_stride);
        }
      }
      keys.data += stretch_ * keys.row_stride;
      values.data += stretch_ * values.row_stride;
      if (args.bias.data) args.bias.data += stretch_;
    }
    kernels_.divide_sums(args, rule_.zeroes_nan, sequence(frame, output_, image, head, rows.begin));
  }

  const Kernels& kernels_;
  // Null unless the products are in 16 bits.
  const HalfKernels* halves_ = nullptr;
  Attention rule_;
  int threads_;
  const Place& output_;
  std::vector<const Place*> inputs_;
  int64_t rows_ = 0;
  int64_t count_ = 0;
  int64_t groups_ = 0;
  // In each group.
  int64_t heads_ = 0;
  int64_t depth_ = 0;
  int64_t width_ = 0;
  int64_t stretch_ = 0;
  bool packs_ = false;
  std::vector<Panel> value_panels_;
  std::vector<int32_t> offsets_;
  // Nothing, or for the first stretch and for a shorter last one.
  std::vector<Factored> factored_;
  // Of the rows of one group.
  int64_t parts_ = 1;
  int64_t tasks_ = 0;
};

}  // namespace

Step make_attention_step(const Context& context, NodeId id) {
  auto kernel = std::make_unique<AttentionKernel>(context, id);
  Step step = context.step_for(id);
  step.scratch_bytes = kernel->scratch_bytes();
  step.work.multiplies = kernel->multiplies();
  step.kernel = std::move(kernel);
  return step;
}

}  // namespace tercel::cpu
