#include "backends/cpu/chain.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "backends/cpu/sharing.hpp"
#include "backends/cpu/tape.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// One call of a layer. Before it, the layer's band buffer is moved on to begin at row `first_kept`.
struct Action {
  size_t layer = 0;
  int64_t first_kept = 0;
  Range rows;
  Range channels;
};

using Task = std::vector<Action>;

// A layer's input or output: in the frame, or else in the band buffer of layer `band`.
struct Operand {
  int band = -1;
  NodeId block = 0;
  // In bytes.
  int64_t offset = 0;
  int64_t image_stride = 0;
  Image strides{};
};

Operand operand_at(const Place& place, DType type) {
  const Strided& layout = place.layout;
  const int64_t bytes = size_of(type);
  const auto stride = [&](int axis) { return layout.rank() >= 4 && layout.shape[axis] > 1 ? layout.strides[axis] : 0; };
  return {-1, place.block, layout.offset * bytes, stride(0) * bytes, {nullptr, stride(1), stride(2), stride(3), bytes}};
}

Operand band_operand(const Context& context, Layers layers, NodeId value) {
  const Node& node = context.node(value);
  const int64_t pixel = band_pixel_stride(context, layers, value);
  Operand operand = operand_at({0, {node.shape, {0, node.shape[2] * pixel, pixel, 1}}}, node.type);
  operand.band = producer_in(context, layers, value);
  return operand;
}

struct Link {
  std::unique_ptr<Layer> layer;
  std::vector<Operand> inputs;
  Operand output;
  // Of its band buffer, in a thread's scratch memory.
  int64_t band_offset = 0;
  int64_t band_row_bytes = 0;
};

class ChainKernel final : public Kernel {
 public:
  ChainKernel(const Context& context, Layers layers, std::vector<Task> tasks, int threads)
      : tasks_(std::move(tasks)), threads_(threads), images_(context.node(layers.back()->id()).shape[0]) {
    for (const auto& layer : layers)
      scratch_bytes_ = std::max(scratch_bytes_, round_up(layer->traits().scratch_bytes, cache_line));
    for (size_t index = 0; index < layers.size(); ++index) {
      const Node& node = context.node(layers[index]->id());
      Link& link = links_.emplace_back();
      for (const NodeId input : node.inputs) {
        const int band = producer_in(context, layers, input);
        link.inputs.push_back(band >= 0 ? band_operand(context, layers, input)
                                        : operand_at(context.placed.places[input], context.node(input).type));
      }
      link.output = operand_at(context.placed.places[layers[index]->id()], node.type);
      if (index + 1 < layers.size()) give_band(context, layers, index);
    }
    for (size_t index = 0; index < layers.size(); ++index) links_[index].layer = std::move(layers[index]);
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  void run(const Frame& frame) const override {
    const int64_t count = std::ssize(tasks_);
    parallel_for(threads_, images_ * count, [&](int64_t task, int thread) {
      run_task(frame, tasks_[task % count], task / count, frame.scratch_of(thread));
    });
  }

 private:
  void give_band(const Context& context, Layers layers, size_t index) {
    Link& link = links_[index];
    const Node& node = context.node(layers[index]->id());
    link.output = band_operand(context, layers, layers[index]->id());
    link.band_row_bytes = node.shape[2] * band_pixel_stride(context, layers, layers[index]->id()) * size_of(node.type);
    link.band_offset = scratch_bytes_;
    int64_t height = 0;
    for (const Task& task : tasks_) {
      for (const Action& action : task) {
        if (action.layer == index) height = std::max(height, action.rows.end - action.first_kept);
      }
    }
    scratch_bytes_ += round_up(height * link.band_row_bytes, cache_line);
  }

  void run_task(const Frame& frame, const Task& task, int64_t image, std::byte* scratch) const {
    std::array<int64_t, longest_chain> first_row{};
    const auto locate = [&](const Operand& operand) {
      Image found = operand.strides;
      if (operand.band >= 0) {
        const Link& owner = links_[operand.band];
        found.data = scratch + owner.band_offset - first_row[operand.band] * owner.band_row_bytes;
      } else {
        found.data = frame.blocks[operand.block] + operand.offset + image * operand.image_stride;
      }
      return found;
    };
    Operands operands;
    for (const Action& action : task) {
      const Link& link = links_[action.layer];
      const int64_t dropped = action.first_kept - std::exchange(first_row[action.layer], action.first_kept);
      if (dropped > 0 && action.rows.begin > action.first_kept) {
        std::byte* band = scratch + link.band_offset;
        call(move_bytes, band, band + dropped * link.band_row_bytes,
             (action.rows.begin - action.first_kept) * link.band_row_bytes);
      }
      std::transform(link.inputs.begin(), link.inputs.end(), operands.inputs.begin(), locate);
      operands.output = locate(link.output);
      link.layer->run(operands, action.rows, action.channels, scratch);
      link.layer->pad(operands.output, action.rows, action.channels);
    }
  }

  std::vector<Link> links_;
  std::vector<Task> tasks_;
  int threads_;
  int64_t images_;
  int64_t scratch_bytes_ = 0;
};

Task banded_task(const Context& context, Layers layers, Range rows, int64_t band_rows) {
  Task task;
  std::array<int64_t, longest_chain> done{};
  const int64_t granule = layers.back()->traits().row_granule;
  const int64_t bands = ceil_div(rows.size(), round_up(band_rows, granule));
  for (int64_t band = 0; band < bands; ++band) {
    const RowRanges needed = rows_needed(context, layers, part_of(rows, band, bands, granule), done);
    for (size_t index = 0; index < layers.size(); ++index) {
      const Range fresh{std::max(done[index], needed[index].begin), needed[index].end};
      if (fresh.size() <= 0) continue;
      task.push_back({index, needed[index].begin, fresh, {0, layers[index]->traits().channel_starts.back()}});
      done[index] = fresh.end;
    }
  }
  return task;
}

std::vector<Task> tasks_of(const Context& context, Layers layers, const Sharing& sharing, int64_t band_rows) {
  const Range height{0, context.node(layers.back()->id()).shape[1]};
  const std::vector<int64_t>& starts = layers[0]->traits().channel_starts;
  std::vector<Task> tasks;
  for (int64_t down = 0; down < sharing.row_parts; ++down) {
    const Range rows = part_of(height, down, sharing.row_parts, layers.back()->traits().row_granule);
    tasks.insert(tasks.end(), sharing.channel_parts, banded_task(context, layers, rows, band_rows));
    for (int64_t across = 0; sharing.channel_parts > 1 && across < sharing.channel_parts; ++across) {
      const Range own = part_of({0, std::ssize(starts) - 1}, across, sharing.channel_parts);
      for (Action& action : tasks[down * sharing.channel_parts + across])
        action.channels = {starts[own.begin], starts[own.end]};
    }
  }
  return tasks;
}

// All but the kernel.
Step describe(const Context& context, Layers layers) {
  Step step{.output = layers.back()->id()};
  const Node& last = context.node(step.output);
  step.work.bytes = last.bytes();
  for (const auto& layer : layers) {
    const Node& node = context.node(layer->id());
    step.description += (step.description.empty() ? "" : " > ") + layer->traits().description;
    step.work.multiplies += node.shape[0] * layer->traits().multiplies;
    if (layer->traits().is_integer) step.work.integer_multiplies += node.shape[0] * layer->traits().multiplies;
    for (int operand = 0; operand < std::ssize(node.inputs); ++operand) {
      const NodeId input = node.inputs[operand];
      if (producer_in(context, layers, input) >= 0) continue;
      if (std::ranges::count(step.reads, input) == 0) step.work.bytes += context.node(input).bytes();
      if (operand == 1 && layer->traits().holds_weights) continue;
      step.reads.push_back(input);
      if (&node == &last && (layer->traits().is_pointwise || layer->epilogue().only_adds(operand)))
        step.overwritable.push_back(input);
    }
  }
  return step;
}

}  // namespace

int producer_in(const Context& context, Layers layers, NodeId value) {
  if (layers.empty() || value < layers[0]->id()) return -1;
  const Node& node = context.node(value);
  if (const View* view = node.as<View>()) {
    const Dims& whole = context.node(node.inputs[0]).shape;
    const bool keeps_rows =
        node.shape.rank() == 4 && whole.rank() == 4 && whole[0] == node.shape[0] && whole[1] == node.shape[1];
    if (keeps_rows && whole.count() == node.shape.count() && view->layout.is_dense()) value = node.inputs[0];
  }
  const auto found = std::ranges::find(layers, value, &Layer::id);
  return found == layers.end() ? -1 : static_cast<int>(found - layers.begin());
}

RowRanges rows_needed(const Context& context, Layers layers, Range rows,
                      const std::array<int64_t, longest_chain>& done) {
  RowRanges needed;
  needed.fill({std::numeric_limits<int64_t>::max(), 0});
  needed[layers.size() - 1] = rows;
  for (size_t index = layers.size(); index-- > 0;) {
    const Layer& layer = *layers[index];
    const Node& node = context.node(layer.id());
    const int64_t next = std::max(done[index], needed[index].begin);
    const bool has_fresh = needed[index].end > next;
    if (has_fresh && index + 1 < layers.size()) {
      needed[index].end =
          std::min(node.shape[1], next + round_up(needed[index].end - next, layer.traits().row_granule));
    }
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const int producer = producer_in(context, layers.first(index), node.inputs[operand]);
      if (producer < 0) continue;
      const auto read = [&](int64_t row) { return operand == 0 ? layer.input_rows(row) : Range{row, row + 1}; };
      needed[producer].begin = std::min(needed[producer].begin, read(std::min(next, node.shape[1] - 1)).begin);
      if (has_fresh) needed[producer].end = std::max(needed[producer].end, read(needed[index].end - 1).end);
    }
  }
  return needed;
}

int64_t band_pixel_stride(const Context& context, Layers layers, NodeId value) {
  const Node& node = context.node(value);
  const int64_t channels = node.shape[3];
  const int64_t padded = round_up(channels, context.kernels.lanes);
  // Whole vectors suit windows, but an elementwise step would rather see a row as one line.
  if (!node.integer_sum() || node.type != DType::float32 || channels <= context.kernels.lanes || padded == channels)
    return channels;
  const bool is_viewed = std::ranges::any_of(layers, [&](const auto& layer) {
    return std::ranges::any_of(context.node(layer->id()).inputs, [&](NodeId input) {
      return context.node(input).as<View>() && context.node(input).inputs[0] == value;
    });
  });
  return is_viewed ? channels : padded;
}

Step make_chain_step(const Context& context, Layers layers, const Sharing& sharing, int64_t band_rows) {
  Step step = describe(context, layers);
  const Dims& shape = context.node(step.output).shape;
  double cycles = 0;
  for (const auto& layer : layers) cycles += layer->traits().cycles * static_cast<double>(shape[0]);
  const int64_t total = context.task_count(cycles, std::numeric_limits<int64_t>::max());
  const int threads = static_cast<int>(std::min<int64_t>(total, context.threads));
  std::vector<Task> tasks = tasks_of(context, layers, sharing, band_rows);
  const bool may_be_taped = std::ranges::all_of(layers, [](const auto& layer) { return layer->traits().may_be_taped; });
  auto kernel = std::make_unique<ChainKernel>(context, layers, std::move(tasks), threads);
  step.scratch_bytes = kernel->scratch_bytes();
  step.kernel = std::move(kernel);
  return may_be_taped ? context.shortened(std::move(step), cycles, total) : std::move(step);
}

}  // namespace tercel::cpu
