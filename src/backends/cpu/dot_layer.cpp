// Convolutions and matrix products, straight from the definition. The dot kernel finds each term through a table of
// offsets, so there is no im2col; where a window hangs over the border, it reads from a band of rows with a zero halo.
#include <algorithm>
#include <limits>
#include <utility>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// A longer sum is taken in parts, so that a panel of weights stays in the cache.
constexpr int64_t longest_sum = 1280;
// Pixels are taken in blocks whose inputs and outputs stay in the first-level cache: multiples of most tile sizes.
constexpr int64_t near_pixels = 48;
constexpr int64_t near_floats = 6144;

// A transposed convolution is an ordinary one for each phase: the outputs that lie `spread` apart. Others have one
// phase.
struct AxisPhase {
  std::vector<int64_t> taps;
  // Where each tap reads for the phase's first output.
  std::vector<int64_t> positions;
  int64_t outputs = 0;
};

struct Axis {
  Axis(const WindowAxis& window, int64_t outputs) : stride(window.stride), spread(window.spread) {
    for (int64_t index = 0; index < std::min(spread, outputs); ++index) {
      AxisPhase& phase = phases.emplace_back(AxisPhase{.outputs = ceil_div(outputs - index, spread)});
      for (int64_t tap = 0; tap < window.size; ++tap) {
        const int64_t position = index + tap * window.dilation - window.before;
        if (position % spread != 0) continue;
        phase.taps.push_back(tap);
        phase.positions.push_back(position / spread);
      }
    }
    first = ceil_div(-window.before, spread);
    reach = std::max<int64_t>(1, floor_div(spread - 1 + window.reach() - 1 - window.before, spread) + 1 - first);
  }
  // The inputs that `count` outputs of every phase read.
  int64_t span(int64_t count) const { return (count - 1) * stride + reach; }
  int64_t steps() const { return phases[0].outputs; }

  int64_t stride;
  int64_t spread;
  std::vector<AxisPhase> phases;
  int64_t first;
  int64_t reach;
};

struct Phase {
  int64_t row;
  int64_t column;
  Terms terms;
  // Where each panel's weights begin in the packed form.
  std::vector<int64_t> positions;
};

class DotLayer final : public Layer {
 public:
  DotLayer(const Context& context, NodeId id)
      : Layer(context, id),
        dot_(*context.node(id).as<Dot>()),
        weight_layout_(context.layout(context.node(id).inputs[1])),
        depth_(in_[3] / dot_.groups),
        vertical_(dot_.window[0], out_[1]),
        horizontal_(dot_.window[1], out_[2]) {
    const WindowAxis& across = dot_.window[1];
    const int64_t taps = dot_.window[0].size * across.size;
    const int64_t terms = ceil_div(taps, vertical_.spread * horizontal_.spread) * depth_;
    run_ = depth_ * (dot_.groups == 1 && across.dilation == 1 && across.spread == 1 ? across.size : 1);
    traits_.holds_weights = context.node(context.node(id).inputs[1]).as<Known>() && weight_layout_.shape[0] == 1;
    panels_ = make_panels(kernels_, out_[3], dot_.groups, traits_.holds_weights && Terms::pair_well(run_));
    traits_.description = text("dot ", dot_.window[0].size, 'x', across.size);
    traits_.multiplies = out_[1] * out_[2] * out_[3] * terms;
    traits_.weight_bytes = taps * depth_ * total_width(panels_) * int64_t{sizeof(float)};
    const auto executed = static_cast<double>(out_[1] * out_[2] * terms * total_width(panels_));
    traits_.cycles += with_streaming(executed / static_cast<double>(2 * kernels_.lanes), traits_.weight_bytes);
    traits_.row_granule = vertical_.spread;
    traits_.channel_starts = channel_starts(panels_);
    // Large weights pass through the cache once for each block of pixels, so there the blocks are as large as can be.
    streams_ = traits_.weight_bytes > context.cache_bytes / 4;
    block_pixels_ = streams_ ? std::max(near_pixels, context.cache_bytes / 3 / (in_[3] * int64_t{sizeof(float)}))
                             : near_pixels * std::clamp<int64_t>(near_floats / near_pixels / (in_[3] + out_[3]), 1, 8);
  }

  // Does all that only the chosen layer needs.
  void prepare(Context& context) {
    plan_band(context);
    const int64_t packed_floats = plan_phases();
    if (!traits_.holds_weights) {
      traits_.scratch_floats += packed_floats;
      return;
    }
    // Besides the constant's shape, these fix each weight's phase and place.
    const auto phasing = [](const WindowAxis& axis) {
      return axis.spread == 1 ? 0 : (axis.spread << 26) + axis.dilation % axis.spread;
    };
    const Dims packing{run_,
                       kernels_.lanes,
                       dot_.groups,
                       phasing(dot_.window[0]),
                       phasing(dot_.window[1]),
                       dot_.window[0].before % vertical_.spread,
                       dot_.window[1].before % horizontal_.spread,
                       std::ssize(vertical_.phases) << 26 | std::ssize(horizontal_.phases)};
    const Constant& constant = *context.node(context.node(id_).inputs[1]).as<Known>()->constant;
    packed_ = constant.packed(packing, [&] {
      const auto memory = context.pages.allocate(packed_floats * int64_t{sizeof(float)});
      const Constant::Elements weights = constant.elements();
      pack(reinterpret_cast<const float*>(weights.get()), reinterpret_cast<float*>(memory.get()), {0, out_[3]});
      return memory;
    });
  }

  Range input_rows(int64_t row) const override { return window_rows(dot_.window[0], row); }

  void run(const Operands& operands, Range rows, Range channels, float* scratch) const override {
    const auto* weights = reinterpret_cast<const float*>(packed_.get());
    if (!weights) {
      weights = scratch + band_floats_;
      pack(operands.inputs[1].data, scratch + band_floats_, channels);
    }
    const Range present{input_rows(rows.begin).begin, input_rows(rows.end - 1).end};
    const Range steps{rows.begin / vertical_.spread, ceil_div(rows.end, vertical_.spread)};
    const int64_t bands = ceil_div(steps.size(), band_steps_);
    for (int64_t index = 0; index < bands; ++index) {
      const Range band = part_of(steps, index, bands);
      const Image input = band_floats_ > 0 ? fill_band(operands.inputs[0], band, present, scratch) : operands.inputs[0];
      for (const Phase& phase : phases_) {
        const Range own{std::max(band.begin, ceil_div(rows.begin - phase.row, vertical_.spread)),
                        std::min(band.end, ceil_div(rows.end - phase.row, vertical_.spread))};
        run_phase(operands, input, phase, own, channels, weights);
      }
    }
  }

 private:
  void plan_band(const Context& context) {
    const auto is_inside = [](const Axis& axis, int64_t size) {
      return axis.reach == 1 && axis.first == 0 && axis.span(axis.steps()) <= size;
    };
    const bool is_planar = in_[3] > 1 && context.layout(context.node(id_).inputs[0]).strides[3] != 1;
    band_steps_ = vertical_.steps();
    if (!is_planar && is_inside(vertical_, in_[1]) && is_inside(horizontal_, in_[2])) return;

    band_row_floats_ = checked_multiply(horizontal_.span(horizontal_.steps()), in_[3]);
    const int64_t fitting = context.cache_bytes / 16 / int64_t{sizeof(float)} / band_row_floats_ / vertical_.stride;
    band_steps_ =
        std::min(band_steps_, std::max({fitting, ceil_div(block_pixels_, horizontal_.steps()), vertical_.reach / 2}));
    band_floats_ = round_up(checked_multiply(vertical_.span(band_steps_), band_row_floats_), kernels_.lanes);
    if (band_floats_ > std::numeric_limits<int32_t>::max()) {
      unsupported("one window of a convolution on ", in_, " spans more than 2^31 elements");
    }
    traits_.scratch_floats = band_floats_;
  }

  std::vector<int32_t> offsets(const AxisPhase& down, const AxisPhase& across) const {
    std::vector<int32_t> result;
    result.reserve(down.taps.size() * across.taps.size() * depth_);
    for (const int64_t y : down.positions) {
      for (const int64_t x : across.positions) {
        const int64_t pixel = (y - vertical_.first) * band_row_floats_ + (x - horizontal_.first) * in_[3];
        for (int64_t c = 0; c < depth_; ++c) result.push_back(static_cast<int32_t>(pixel + c));
      }
    }
    return result;
  }

  // Returns the size of the packed weights.
  int64_t plan_phases() {
    int64_t position = 0;
    for (int64_t row = 0; row < std::ssize(vertical_.phases); ++row) {
      for (int64_t column = 0; column < std::ssize(horizontal_.phases); ++column) {
        Phase& phase = phases_.emplace_back(
            Phase{row, column, {offsets(vertical_.phases[row], horizontal_.phases[column]), run_}});
        for (const Panel& panel : panels_)
          phase.positions.push_back(std::exchange(position, position + phase.terms.packed_floats(panel)));
      }
    }
    return position;
  }

  void pack(const float* weights, float* packed, Range channels) const {
    const Dims& strides = weight_layout_.strides;
    for (const Phase& phase : phases_) {
      for (size_t index = 0; index < panels_.size(); ++index) {
        const Panel& panel = panels_[index];
        if (!panel.is_within(channels)) continue;
        float* target = packed + phase.positions[index];
        int64_t term = 0;
        for (const int64_t y : vertical_.phases[phase.row].taps) {
          for (const int64_t x : horizontal_.phases[phase.column].taps) {
            const float* source = weights + panel.channels.begin * strides[1] + y * strides[2] + x * strides[3];
            phase.terms.pack(kernels_, panel, {const_cast<float*>(source), strides[4], strides[1]}, term, depth_,
                             target);
            term += depth_;
          }
        }
      }
    }
  }

  // Copies what `steps` read into `memory`, with zeros wherever the image or its `present` rows end.
  Image fill_band(const Image& image, Range steps, Range present, float* memory) const {
    const int64_t pixel = in_[3];
    const int64_t top = vertical_.first + steps.begin * vertical_.stride;
    const int64_t width = band_row_floats_ / pixel;
    const int64_t left = std::clamp<int64_t>(-horizontal_.first, 0, width);
    const int64_t right = std::clamp<int64_t>(in_[2] - horizontal_.first, left, width);
    float* line = memory;
    for (int64_t y = top; y < top + vertical_.span(steps.size()); ++y, line += band_row_floats_) {
      const int64_t end = y >= present.begin && y < present.end ? right : left;
      std::fill(line, line + left * pixel, 0.0F);
      std::fill(line + end * pixel, line + band_row_floats_, 0.0F);
      kernels_.copy(
          {image.at(y, left + horizontal_.first, 0), image.pixel_stride, pixel > 1 ? image.channel_stride : 1},
          {line + left * pixel, pixel, 1}, end - left, pixel);
    }
    return {memory - steps.begin * vertical_.stride * band_row_floats_, band_row_floats_, pixel, 1};
  }

  // `rows` count the phase's own.
  void run_phase(const Operands& whole, const Image& input, const Phase& phase, Range rows, Range channels,
                 const float* weights) const {
    const int64_t width = horizontal_.phases[phase.column].outputs;
    Operands operands;
    const auto own_pixels = [&](const Image& image) {
      const int64_t row_stride = image.row_stride * vertical_.spread;
      return Image{image.at(phase.row, phase.column, 0), row_stride,
                   width == 1 ? row_stride : image.pixel_stride * horizontal_.spread, image.channel_stride};
    };
    operands.output = own_pixels(whole.output);
    operands.inputs[2] = whole.inputs[2];
    std::transform(whole.inputs.begin() + 3, whole.inputs.begin() + operand_count_, operands.inputs.begin() + 3,
                   own_pixels);

    const int64_t row_step = input.row_stride * vertical_.stride;
    DotArgs args{.pixel_stride = width == 1 ? row_step : input.pixel_stride * horizontal_.stride, .width = width};
    args.row_skip = row_step - width * args.pixel_stride;
    const int64_t rows_at_once = epilogue_.is_flat(operands, width) ? rows.size() : 1;
    const int64_t blocks = std::max<int64_t>(rows_at_once * width / block_pixels_, rows_at_once * width > 0 ? 1 : 0);
    for (int64_t row = rows.begin; row < rows.end; row += rows_at_once) {
      for (int64_t index = 0; index < blocks; ++index) {
        const Range pixels = part_of({0, rows_at_once * width}, index, blocks, near_pixels / 2);
        const int64_t y = row + pixels.begin / width;
        const int64_t x = pixels.begin % width;
        args.pixels = pixels.size();
        args.left_in_row = args.row_skip == 0 ? args.pixels + 1 : width - x;
        args.prefetch = streams_ || index == 0;
        for (size_t number = 0; number < panels_.size(); ++number) {
          const Panel& panel = panels_[number];
          if (!panel.is_within(channels)) continue;
          args.input = input.data + y * row_step + x * args.pixel_stride + panel.group * depth_;
          args.channels = panel.channels.size();
          sum_in_parts(args, epilogue_.sink(operands, y, x, panel.channels.begin), phase.terms, panel,
                       weights + phase.positions[number]);
          epilogue_.complete(operands, y, x, args.pixels, panel.channels);
        }
      }
    }
  }

  // Each part but the first takes the sums so far as its residual, and only the last applies the activation.
  void sum_in_parts(DotArgs& args, const Sink& sink, const Terms& terms, const Panel& panel,
                    const float* weights) const {
    const int64_t depth = std::ssize(terms.offsets(panel));
    args.paired = panel.paired;
    const int64_t parts = depth <= longest_sum ? 1 : ceil_div(depth, longest_sum);
    args.sink = sink;
    for (int64_t index = 0; index < parts; ++index) {
      const Range part = parts == 1 ? Range{0, depth} : part_of({0, depth}, index, parts);
      args.offsets = terms.offsets(panel).data() + part.begin;
      args.depth = part.size();
      args.weights = weights + part.begin * panel.row_floats();
      args.sink.activation.kind = index + 1 == parts ? sink.activation.kind : Activation::Kind::none;
      kernels_.dot(args);
      args.sink.bias = nullptr;
      args.sink.residual = sink.data;
      args.sink.residual_stride = sink.pixel_stride;
    }
  }

  Dot dot_;
  Strided weight_layout_;
  int64_t depth_;
  Axis vertical_;
  Axis horizontal_;
  std::vector<Panel> panels_;
  std::vector<Phase> phases_;
  bool streams_ = false;
  int64_t block_pixels_ = 0;
  // Terms that lie side by side in the input.
  int64_t run_ = 0;
  // Both are 0 if the input is read where it lies.
  int64_t band_row_floats_ = 0;
  int64_t band_floats_ = 0;
  int64_t band_steps_ = 0;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_dot_layer(Context& context, NodeId id) {
  auto direct = std::make_unique<DotLayer>(context, id);
  if (auto winograd = make_winograd_layer(context, id, direct->traits().cycles)) return winograd;
  direct->prepare(context);
  return direct;
}

}  // namespace tercel::cpu
