// Convolutions and matrix products, straight from the definition. The dot kernel finds each term through a table of
// offsets, so there is no im2col; where a window hangs over the border, it reads from a band of rows with a zero halo.
#include <algorithm>
#include <cstring>
#include <limits>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// A longer sum is taken in parts, so that a panel of weights stays in the cache.
constexpr int64_t longest_sum = 1280;
// Few enough for their inputs and outputs to stay in the first-level cache, and a multiple of most tile sizes.
constexpr int64_t near_pixels = 48;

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
  std::vector<int32_t> offsets;
  // The sum of the depths of the phases before it.
  int64_t start;
};

class DotLayer final : public Layer {
 public:
  DotLayer(const Context& context, NodeId id)
      : Layer(context, id),
        dot_(*context.node(id).as<Dot>()),
        weight_layout_(context.layout(context.node(id).inputs[1])),
        depth_(in_[3] / dot_.groups),
        vertical_(dot_.window[0], out_[1]),
        horizontal_(dot_.window[1], out_[2]),
        panels_(make_panels(kernels_, out_[3], dot_.groups)) {
    const int64_t taps = dot_.window[0].size * dot_.window[1].size;
    const int64_t terms = ceil_div(taps, vertical_.spread * horizontal_.spread) * depth_;
    traits_.description = text("dot ", dot_.window[0].size, 'x', dot_.window[1].size);
    traits_.multiplies = out_[1] * out_[2] * out_[3] * terms;
    traits_.weight_bytes = taps * depth_ * total_width(panels_) * int64_t{sizeof(float)};
    traits_.cycles +=
        with_streaming(static_cast<double>(out_[1] * out_[2] * terms * total_width(panels_) / kernels_.lanes) / 2,
                       traits_.weight_bytes);
    traits_.row_granule = vertical_.spread;
    traits_.channel_starts = channel_starts(panels_);
    // Large weights pass through the cache once for each block of pixels, so there the blocks are as large as can be.
    streams_ = traits_.weight_bytes > context.cache_bytes / 4;
    block_pixels_ =
        streams_ ? std::max(near_pixels, context.cache_bytes / 3 / (in_[3] * int64_t{sizeof(float)})) : near_pixels;
    plan_band(context);
    plan_phases();
  }

  void take_weights(Context& context) {
    const Known* known = context.node(context.node(id_).inputs[1]).as<Known>();
    traits_.holds_weights = known != nullptr && weight_layout_.shape[0] == 1;
    if (!traits_.holds_weights) {
      traits_.scratch_floats += traits_.weight_bytes / int64_t{sizeof(float)};
      return;
    }
    const auto phasing = [](const WindowAxis& axis) {
      return axis.spread == 1 ? 0 : (axis.spread << 26) + axis.dilation % axis.spread;
    };
    const Dims packing{0,
                       kernels_.lanes,
                       dot_.groups,
                       phasing(dot_.window[0]),
                       phasing(dot_.window[1]),
                       dot_.window[0].before % vertical_.spread,
                       dot_.window[1].before % horizontal_.spread,
                       std::ssize(vertical_.phases) << 26 | std::ssize(horizontal_.phases)};
    packed_ = known->constant->packed(packing, [&] {
      const auto memory = context.pages.allocate(traits_.weight_bytes);
      const Constant::Elements weights = known->constant->elements();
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
    const Strided& input = context.layout(context.node(id_).inputs[0]);
    const auto is_inside = [](const Axis& axis, int64_t size) {
      return axis.reach == 1 && axis.first == 0 && axis.span(axis.steps()) <= size;
    };
    band_.channel_stride = in_[3] > 1 ? input.strides[3] : 1;
    band_steps_ = vertical_.steps();
    if (is_inside(vertical_, in_[1]) && is_inside(horizontal_, in_[2])) return;

    const int64_t width = horizontal_.span(horizontal_.steps());
    const int64_t row_floats = checked_multiply(width, in_[3]);
    const int64_t fitting = context.cache_bytes / 16 / int64_t{sizeof(float)} / row_floats / vertical_.stride;
    band_steps_ =
        std::min(band_steps_, std::max({fitting, ceil_div(block_pixels_, horizontal_.steps()), vertical_.reach / 2}));
    const int64_t height = vertical_.span(band_steps_);
    const bool is_planar = band_.channel_stride != 1;
    band_ = is_planar ? Image{nullptr, width, 1, height * width} : Image{nullptr, row_floats, in_[3], 1};
    traits_.scratch_floats = band_floats_ = round_up(checked_multiply(height, row_floats), kernels_.lanes);
  }

  void plan_phases() {
    if (std::max(band_floats_, std::abs(band_.channel_stride) * in_[3]) > std::numeric_limits<int32_t>::max()) {
      unsupported("one window of a convolution on ", in_, " spans more than 2^31 elements");
    }
    int64_t start = 0;
    for (int64_t row = 0; row < std::ssize(vertical_.phases); ++row) {
      for (int64_t column = 0; column < std::ssize(horizontal_.phases); ++column) {
        std::vector<int32_t>& offsets = phases_.emplace_back(Phase{row, column, {}, start}).offsets;
        for (const int64_t y : vertical_.phases[row].positions) {
          for (const int64_t x : horizontal_.phases[column].positions) {
            for (int64_t c = 0; c < depth_; ++c) {
              offsets.push_back(
                  static_cast<int32_t>(y * band_.row_stride + x * band_.pixel_stride + c * band_.channel_stride));
            }
          }
        }
        start += std::ssize(offsets);
      }
    }
  }

  int64_t packed_position(const Phase& phase, const Panel& panel) const {
    return phase.start * total_width(panels_) + panel.start * std::ssize(phase.offsets);
  }

  void pack(const float* weights, float* packed, Range channels) const {
    const Dims& strides = weight_layout_.strides;
    for (const Panel& panel : panels_) {
      for (size_t i = 0; is_within(panel, channels) && i < phases_.size(); ++i) {
        float* target = packed + packed_position(phases_[i], panel);
        // Spare lanes are never stored, but denormals there would be slow.
        if (panel.width > panel.channels.size()) std::fill_n(target, phases_[i].offsets.size() * panel.width, 0.0F);
        for (const int64_t y : vertical_.phases[phases_[i].row].taps) {
          for (const int64_t x : horizontal_.phases[phases_[i].column].taps) {
            const float* source = weights + panel.channels.begin * strides[1] + y * strides[2] + x * strides[3];
            kernels_.copy({const_cast<float*>(source), strides[4], strides[1]}, {target, panel.width, 1}, depth_,
                          panel.channels.size());
            target += depth_ * panel.width;
          }
        }
      }
    }
  }

  // Copies what `steps` read into `memory`, with zeros wherever the image or its `present` rows end.
  Image fill_band(const Image& image, Range steps, Range present, float* memory) const {
    const int64_t top = vertical_.first + steps.begin * vertical_.stride;
    const int64_t width = horizontal_.span(horizontal_.steps());
    const int64_t left = std::clamp<int64_t>(-horizontal_.first, 0, width);
    const int64_t right = std::clamp<int64_t>(in_[2] - horizontal_.first, left, width);
    const bool is_planar = band_.channel_stride != 1;
    const int64_t pixel = band_.pixel_stride;
    for (int64_t plane = 0; plane < (is_planar ? in_[3] : 1); ++plane) {
      float* line = memory + plane * band_.channel_stride;
      for (int64_t y = top; y < top + vertical_.span(steps.size()); ++y, line += band_.row_stride) {
        const int64_t end = y >= present.begin && y < present.end ? right : left;
        std::fill(line, line + left * pixel, 0.0F);
        std::fill(line + end * pixel, line + width * pixel, 0.0F);
        float* source = image.at(y, left + horizontal_.first, plane);
        if (image.pixel_stride == pixel) {
          kernels_.copy({source, 0, 1}, {line + left * pixel, 0, 1}, 1, (end - left) * pixel);
        } else {
          kernels_.copy({source, image.pixel_stride, 1}, {line + left * pixel, pixel, 1}, end - left, pixel);
        }
      }
    }
    Image band = band_;
    band.data = memory - top * band.row_stride - horizontal_.first * pixel;
    return band;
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
    const int64_t blocks = ceil_div(rows_at_once * width, block_pixels_);
    for (int64_t row = rows.begin; row < rows.end; row += rows_at_once) {
      for (int64_t index = 0; index < blocks; ++index) {
        const Range pixels = part_of({0, rows_at_once * width}, index, blocks, near_pixels / 2);
        const int64_t y = row + pixels.begin / width;
        const int64_t x = pixels.begin % width;
        args.pixels = pixels.size();
        args.left_in_row = args.row_skip == 0 ? args.pixels + 1 : width - x;
        args.prefetch = streams_ || index == 0;
        for (const Panel& panel : panels_) {
          if (!is_within(panel, channels)) continue;
          args.input = input.data + y * row_step + x * args.pixel_stride + panel.group * depth_ * input.channel_stride;
          args.channels = panel.channels.size();
          sum_in_parts(args, epilogue_.sink(operands, y, x, panel.channels.begin), phase, panel, weights);
          epilogue_.complete(operands, y, x, args.pixels, panel.channels);
        }
      }
    }
  }

  // Each part but the first takes the sums so far as its residual, and only the last applies the activation.
  void sum_in_parts(DotArgs& args, const Sink& sink, const Phase& phase, const Panel& panel,
                    const float* weights) const {
    const int64_t depth = std::ssize(phase.offsets);
    const int64_t parts = depth <= longest_sum ? 1 : ceil_div(depth, longest_sum);
    args.sink = sink;
    for (int64_t index = 0; index < parts; ++index) {
      const Range part = parts == 1 ? Range{0, depth} : part_of({0, depth}, index, parts);
      args.offsets = phase.offsets.data() + part.begin;
      args.depth = part.size();
      args.weights = weights + packed_position(phase, panel) + part.begin * panel.width;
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
  // The strides of the band. Without one, `band_floats_` is 0 and only the channel stride counts.
  Image band_{};
  int64_t band_floats_ = 0;
  int64_t band_steps_ = 0;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_dot_layer(Context& context, NodeId id) {
  auto direct = std::make_unique<DotLayer>(context, id);
  if (auto winograd = make_winograd_layer(context, id, direct->traits().cycles)) return winograd;
  direct->take_weights(context);
  return direct;
}

}  // namespace tercel::cpu
