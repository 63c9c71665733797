#include "backends/cpu/dot_layer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/cpu/sharing.hpp"
#include "base/arithmetic.hpp"
#include "base/budget.hpp"

namespace tercel::cpu {
namespace {

// Pixels are taken in blocks whose inputs and outputs stay in the first-level cache: multiples of most tile sizes.
constexpr int64_t near_pixels = 48;
constexpr int64_t near_bytes = 24 << 10;
constexpr int64_t least_completed = 4096;

}  // namespace

DotLayer::Axis::Axis(const WindowAxis& window, int64_t outputs)
    : stride(window.stride),
      spread(window.spread),
      first(ceil_div(-window.before, spread)),
      reach(std::max<int64_t>(1, floor_div(spread - 1 + window.reach() - 1 - window.before, spread) + 1 - first)) {
  BudgetScope::take_heap(std::min(spread, outputs), sizeof(AxisPhase));
  for (int64_t index = 0; index < std::min(spread, outputs); ++index) {
    AxisPhase& phase = phases.emplace_back();
    phase.outputs = ceil_div(outputs - index, spread);
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const int64_t position = index + tap * window.dilation - window.before;
      if (position % spread != 0) continue;
      phase.taps.push_back(tap);
      phase.positions.push_back(position / spread);
    }
  }
}

DotLayer::DotLayer(const Context& context, NodeId id, const Form& form)
    : Layer(context, id),
      dot_(*context.node(id).as<Dot>()),
      depth_(in_[3] / dot_.groups),
      form_(form),
      input_count_(context.node(id).inputs.size()),
      weight_layout_(context.layout(context.node(id).inputs[1])),
      weight_type_(context.node(context.node(id).inputs[1]).type),
      vertical_(dot_.window[0], out_[1]),
      horizontal_(dot_.window[1], out_[2]) {
  const WindowAxis& across = dot_.window[1];
  const int64_t taps = dot_.window[0].size * across.size;
  const int64_t terms = ceil_div(taps, vertical_.spread * horizontal_.spread) * depth_;
  run_ = run_of(dot_, depth_);
  traits_.holds_weights = context.node(context.node(id).inputs[1]).as<Known>() && weight_layout_.shape[0] == 1;
  panels_ = make_panels(kernels_, out_[3], dot_.groups, form.terms, traits_.holds_weights && form.may_pair ? run_ : 0,
                        panel_multiple(context, context.node(id)));
  traits_.description = text(form.terms.is_integer ? "integer dot " : "dot ", dot_.window[0].size, 'x', across.size);
  traits_.multiplies = out_[1] * out_[2] * out_[3] * terms;
  traits_.is_integer = form.terms.is_integer;
  traits_.may_be_taped = traits_.holds_weights;
  traits_.weight_bytes = taps * depth_ * total_width(panels_) * form.terms.bytes;
  const int64_t run = panels_[0].is_lone ? 2 * terms + 4 * kernels_.lanes : run_;
  const double each =
      product_cycles(kernels_, form.terms, panels_[0].is_lone ? 1 : ceil_div(terms, run_), run, total_width(panels_));
  traits_.product_cycles =
      static_cast<double>(out_[1] * out_[2]) * each / tile_gain(form.terms, run_, out_[1] * out_[2]);
  traits_.cycles += with_streaming(traits_.product_cycles, traits_.weight_bytes);
  traits_.row_granule = vertical_.spread;
  traits_.channel_starts = channel_starts(panels_);
  // Large weights pass through the cache once for each block of pixels, so there the blocks are as large as can be.
  streams_ = traits_.weight_bytes > context.cache_bytes / 4;
  const int64_t part = form.longest_sum > 0 ? ceil_div(terms, ceil_div(terms, form.longest_sum)) : terms;
  const int64_t held = (form.terms.is_factored() || taps * dot_.groups == 1 ? part : in_[3]) * form.terms.bytes;
  block_pixels_ = streams_ ? std::max(near_pixels, context.cache_bytes / (form.terms.is_factored() ? 6 : 3) / held)
                           : near_pixels * std::clamp<int64_t>(
                                               near_bytes / near_pixels / (held + out_[3] * form.terms.bytes), 1, 16);
}

void DotLayer::prepare(Context& context) {
  plan_band(context);
  const int64_t bytes = plan_phases();
  const int64_t largest_block = std::min(2 * block_pixels_ + near_pixels, out_[1] * out_[2]);
  for (const Phase& phase : phases_) {
    const int64_t room = round_up(phase.terms.staged_count(largest_block) * int64_t{sizeof(float)}, cache_line);
    weights_position_ = std::max(weights_position_, block_position_ + room);
  }
  traits_.scratch_bytes = weights_position_ + (traits_.holds_weights ? 0 : bytes);
  if (!traits_.holds_weights) return;
  std::vector<int64_t> packing{kernels_.lanes, form_.terms.key(), form_.variant,
                               run_,           dot_.groups,       std::ssize(panels_)};
  for (const Axis* axis : {&vertical_, &horizontal_}) {
    for (const AxisPhase& phase : axis->phases) {
      packing.insert(packing.end(), phase.taps.begin(), phase.taps.end());
      packing.push_back(axis == &vertical_ ? -1 : -2);
    }
  }
  const Constant& constant = *context.node(context.node(id_).inputs[1]).as<Known>()->constant;
  packed_ = constant.packed(packing, [&] {
    const auto memory = context.pages.allocate(bytes);
    const auto [base, layout] = constant.as_view();
    const Constant::Elements elements = base->unaligned_elements();
    pack_all({weight_type_, layout, const_cast<std::byte*>(elements.get())}, memory.get(), {0, out_[3]});
    for (const Phase& phase : phases_) {
      const auto packed = [&](size_t panel) { return memory.get() + phase.positions[panel]; };
      phase.terms.balance(kernels_, panels_, packed, memory.get() + phase.balances);
    }
    return memory;
  });
}

void DotLayer::plan_band(const Context& context) {
  const auto is_inside = [](const Axis& axis, int64_t size) {
    return axis.reach == 1 && axis.first == 0 && axis.span(axis.steps()) <= size;
  };
  const bool is_planar = in_[3] > 1 && context.layout(context.node(id_).inputs[0]).strides[3] != 1;
  band_steps_ = vertical_.steps();
  if (form_.is_native && run_ >= form_.terms.per_offset() && !is_planar && is_inside(vertical_, in_[1]) &&
      is_inside(horizontal_, in_[2]))
    return;

  band_row_terms_ = checked_multiply(horizontal_.span(horizontal_.steps()), in_[3]);
  const int64_t fitting = context.cache_bytes / 16 / form_.terms.bytes / band_row_terms_ / vertical_.stride;
  band_steps_ =
      std::min(band_steps_, std::max({fitting, ceil_div(block_pixels_, horizontal_.steps()), vertical_.reach / 2}));
  const int64_t terms = checked_multiply(vertical_.span(band_steps_), band_row_terms_);
  if (terms > std::numeric_limits<int32_t>::max()) {
    unsupported("one window of a convolution on ", in_, " spans more than 2^31 elements");
  }
  // A group may reach past a short run, with weights of zero.
  block_position_ = round_up((terms + form_.terms.per_offset()) * form_.terms.bytes, cache_line);
}

std::vector<int32_t> DotLayer::run_starts(const AxisPhase& down, const AxisPhase& across) const {
  std::vector<int32_t> starts;
  for (const int64_t y : down.positions) {
    for (int64_t tap = 0; tap < std::ssize(across.positions); tap += run_ / depth_) {
      starts.push_back(static_cast<int32_t>((y - vertical_.first) * band_row_terms_ +
                                            (across.positions[tap] - horizontal_.first) * in_[3]));
    }
  }
  return starts;
}

// A sum is cut between its runs, or within the only one.
void DotLayer::add_phases(int64_t row, int64_t column, std::span<const Panel> served) {
  constexpr int64_t depth_granule = 48;
  const std::vector<int32_t> starts = run_starts(vertical_.phases[row], horizontal_.phases[column]);
  const int64_t runs = std::ssize(starts);
  const int64_t taps = run_ / depth_;
  const int64_t wanted = form_.longest_sum > 0 ? ceil_div(runs * run_, form_.longest_sum) : 1;
  const int64_t parts = runs * taps == 1 ? wanted : std::max<int64_t>(std::min(wanted, runs), 1);
  for (int64_t part = 0; part < parts; ++part) {
    const bool is_sliced = parts > 1 && runs == 1;
    const Range own = is_sliced || parts == 1 ? Range{0, runs} : part_of({0, runs}, part, parts);
    const Range depth = is_sliced ? part_of({0, depth_}, part, parts, depth_granule) : Range{0, depth_};
    std::vector<int32_t> own_starts(starts.begin() + own.begin, starts.begin() + own.end);
    if (is_sliced) own_starts[0] += static_cast<int32_t>(depth.begin);
    phases_.push_back({row,
                       column,
                       {own.begin * taps, own.end * taps},
                       depth,
                       part == 0,
                       part + 1 == parts,
                       Terms(own_starts, taps * depth.size(), served)});
  }
}

// Returns the size of the packed weights.
int64_t DotLayer::plan_phases() {
  // The integers' corrections for each pixel take a panel of one channel.
  std::vector<Panel> served = panels_;
  if (form_.terms.is_integer) served.push_back(make_panels(kernels_, 1, 1, form_.terms, run_)[0]);
  BudgetScope::take_heap(std::ssize(vertical_.phases) * std::ssize(horizontal_.phases),
                         2 * int64_t{sizeof(Phase)} + std::ssize(panels_) * int64_t{sizeof(int64_t)});
  for (int64_t row = 0; row < std::ssize(vertical_.phases); ++row) {
    for (int64_t column = 0; column < std::ssize(horizontal_.phases); ++column) add_phases(row, column, served);
  }
  int64_t position = 0;
  for (Phase& phase : phases_) {
    phase.balances = std::exchange(position, position + phase.terms.staged_stride() * int64_t{sizeof(float)});
    phase.positions.reserve(panels_.size());
    for (const Panel& panel : panels_) {
      phase.positions.push_back(std::exchange(position, position + packed_bytes(phase.terms, panel)));
    }
  }
  return position;
}

void DotLayer::pack_all(const Array& weights, std::byte* packed, Range channels) const {
  std::vector<float> room;
  for (size_t index = 0; index < panels_.size(); ++index) {
    const Panel& panel = panels_[index];
    if (!panel.is_within(channels)) continue;
    // A run allocates nothing.
    const auto [type, layout, data] = traits_.holds_weights ? weights_for(kernels_, panel, weights, room) : weights;
    for (const Phase& phase : phases_) {
      const std::vector<int64_t>& down = vertical_.phases[phase.row].taps;
      const std::vector<int64_t>& across = horizontal_.phases[phase.column].taps;
      std::byte* own = packed + phase.positions[index];
      if (!traits_.holds_weights) std::fill_n(own, packed_bytes(phase.terms, panel), std::byte{});
      for (int64_t tap = phase.taps.begin, term = 0; tap < phase.taps.end; ++tap, term += phase.depth.size()) {
        const int64_t corner = layout.position(
            {0, panel.channels.begin, down[tap / across.size()], across[tap % across.size()], phase.depth.begin});
        pack(phase.terms, panel, matrix_at(data + corner * size_of(type), layout.strides[4], layout.strides[1]),
             {term, term + phase.depth.size()}, own);
      }
    }
  }
}

// Stages what `steps` read in `memory`, with zeros wherever the image or its `present` rows end.
Image DotLayer::fill_band(const Image& image, Range steps, Range present, std::byte* memory) const {
  const int64_t channels = in_[3];
  const int64_t top = vertical_.first + steps.begin * vertical_.stride;
  const int64_t width = band_row_terms_ / channels;
  const int64_t left = std::clamp<int64_t>(-horizontal_.first, 0, width);
  const int64_t right = std::clamp<int64_t>(in_[2] - horizontal_.first, left, width);
  const Image band{memory - steps.begin * vertical_.stride * band_row_terms_ * form_.terms.bytes, band_row_terms_,
                   channels, 1, form_.terms.bytes};
  const auto stage_from = [&](int64_t y, int64_t pixel_stride, int64_t pixels) {
    stage(matrix_at(image.at<std::byte>(y, left + horizontal_.first, 0), pixel_stride,
                    channels > 1 ? image.channel_stride : 1),
          pixels, band.at<std::byte>(y - vertical_.first, left, 0));
  };
  const int64_t bottom = top + vertical_.span(steps.size());
  const int64_t pixel_stride = width == 1 ? image.row_stride : image.pixel_stride;
  if (right - left == width && image.row_stride == width * pixel_stride && top >= present.begin &&
      bottom <= present.end) {
    stage_from(top, pixel_stride, (bottom - top) * width);
    return band;
  }
  for (int64_t y = top; y < bottom; ++y) {
    const int64_t end = y >= present.begin && y < present.end ? right : left;
    fill(band.at<std::byte>(y - vertical_.first, 0, 0), left * channels);
    fill(band.at<std::byte>(y - vertical_.first, end, 0), (width - end) * channels);
    if (end > left) stage_from(y, image.pixel_stride, end - left);
  }
  return band;
}

void DotLayer::run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const {
  if (!packed_) {
    const Array given{weight_type_, {weight_layout_.shape, weight_layout_.strides}, operands.inputs[1].data};
    pack_all(given, scratch + weights_position_, channels);
  }
  const std::byte* weights = packed_ ? packed_.get() : scratch + weights_position_;
  const Range present{input_rows(rows.begin).begin, input_rows(rows.end - 1).end};
  const Range steps{rows.begin / vertical_.spread, ceil_div(rows.end, vertical_.spread)};
  const int64_t bands = ceil_div(steps.size(), band_steps_);
  for (int64_t index = 0; index < bands; ++index) {
    const Range band = part_of(steps, index, bands);
    const Image& image = operands.inputs[0];
    const Image input = band_row_terms_ > 0 ? fill_band(image, band, present, scratch) : image;
    for (const Phase& phase : phases_) {
      const Range own{std::max(band.begin, ceil_div(rows.begin - phase.row, vertical_.spread)),
                      std::min(band.end, ceil_div(rows.end - phase.row, vertical_.spread))};
      if (own.size() > 0) run_phase(operands, input, phase, own, channels, weights, scratch + block_position_);
    }
  }
}

// `rows` count the phase's own.
void DotLayer::run_phase(const Operands& whole, const Image& input, const Phase& phase, Range rows, Range channels,
                         const std::byte* weights, std::byte* scratch) const {
  const int64_t width = horizontal_.phases[phase.column].outputs;
  Operands operands;
  const auto own_pixels = [&](const Image& image) {
    const int64_t row_stride = image.row_stride * vertical_.spread;
    return Image{image.at<std::byte>(phase.row, phase.column, 0), row_stride,
                 width == 1 ? row_stride : image.pixel_stride * horizontal_.spread, image.channel_stride,
                 image.element_bytes};
  };
  operands.output = own_pixels(whole.output);
  // A bias and scales have no strides, so they stay as they are.
  std::transform(whole.inputs.begin() + 2, whole.inputs.begin() + input_count_, operands.inputs.begin() + 2,
                 own_pixels);

  const Image steps{input.data, input.row_stride * vertical_.stride, input.pixel_stride * horizontal_.stride, 1,
                    input.element_bytes};
  DotArgs args{.pixel_stride = width == 1 ? steps.row_stride : steps.pixel_stride, .width = width};
  args.straight = phase.terms.straight();
  args.stretch = phase.terms.stretch();
  args.row_skip = steps.row_stride - width * args.pixel_stride;
  const int64_t rows_at_once = epilogue_.is_flat(operands, width) ? rows.size() : 1;
  const int64_t blocks = std::max<int64_t>(rows_at_once * width / block_pixels_, 1);
  for (int64_t row = rows.begin; row < rows.end; row += rows_at_once) {
    for (int64_t index = 0; index < blocks; ++index) {
      const Range pixels = part_of({0, rows_at_once * width}, index, blocks, near_pixels / 2);
      const int64_t y = row + pixels.begin / width;
      const int64_t x = pixels.begin % width;
      args.input = nullptr;
      args.pixels = pixels.size();
      args.left_in_row = args.row_skip == 0 ? args.pixels + 1 : width - x;
      int64_t completed = channels.begin;
      for (size_t number = 0; number < panels_.size(); ++number) {
        const Panel& panel = panels_[number];
        if (!panel.is_within(channels)) continue;
        const void* last_input = std::exchange(args.input, steps.at<std::byte>(y, x, panel.group * depth_));
        args.offsets = phase.terms.offsets(panel).data();
        args.depth = std::ssize(phase.terms.offsets(panel));
        args.weights = weights + phase.positions[number];
        // What follows some channels' last panel is another thread's.
        args.prefetch = (streams_ || index == 0) && (panel.channels.end < channels.end || channels.size() == out_[3]);
        args.paired = panel.paired;
        args.is_lone = panel.is_lone;
        args.channels = panel.channels.size();
        multiply(args, {operands, y, x, phase, panel, args.input != last_input, scratch, weights + phase.balances});
        // The rest of the expression waits for as many panels as stay in the first-level cache.
        const Range fresh{completed, panel.channels.end};
        if (!phase.is_last || (fresh.end < channels.end && args.pixels * fresh.size() < least_completed)) continue;
        epilogue_.complete(operands, y, x, args.pixels, fresh);
        completed = fresh.end;
      }
    }
  }
}

}  // namespace tercel::cpu
