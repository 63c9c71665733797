#include "backends/cpu/winograd_layer.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/sharing.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

constexpr int64_t lane_bytes = sizeof(float);

}  // namespace

WinogradLayer::Kind WinogradLayer::kind_of(const Context& context, NodeId id) {
  const Node& node = context.node(id);
  const Dot& dot = *node.as<Dot>();
  const Node& weights = context.node(node.inputs[1]);
  if (node.shape[3] <= context.kernels.lanes / 4) return Kind::unsuited;  // as lone channels would be
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.spread == 1;
  };
  if (!weights.as<Known>() || weights.shape[0] > 1 || dot.groups > 1 ||
      context.layout(node.inputs[0]).strides[3] != 1) {
    return Kind::unsuited;
  }
  if (std::ranges::all_of(dot.window, is_plain)) return Kind::square;
  const auto& [down, across] = dot.window;
  const bool is_line = across.dilation == 1 && across.spread == 1 &&
                       (down.dilation == 1 || (across == WindowAxis{} && node.shape[2] == 1)) && down.stride == 1 &&
                       down.spread == 1 && (down.size == 3 || down.size == 5 || down.size == 7);
  return is_line ? Kind::line : Kind::unsuited;
}

WinogradLayer::WinogradLayer(const Context& context, NodeId id, int size, const TermForm& form)
    : Layer(context, id),
      window_(context.node(id).as<Dot>()->window),
      size_(size),
      is_line_(kind_of(context, id) == Kind::line),
      depth_(in_[3] * (is_line_ ? window_[1].size : 1)),
      positions_(is_line_ ? 8 : int64_t{size + 2} * (size + 2)),
      panels_(make_panels(kernels_, out_[3], 1, form, depth_, panel_multiple(context, context.node(id)))),
      terms_(std::array{0}, depth_, panels_),
      form_(form),
      per_row_(is_line_ ? window_[0].dilation * out_[2] : ceil_div(out_[2], size)),
      input_lanes_(std::max(terms_.staged_stride(),
                            round_up(ceil_div(depth_, form.is_integer ? form.group : 1), kernels_.lanes))),
      product_lanes_(round_up(std::ranges::max(panels_, {}, &Panel::width).width, kernels_.lanes)) {
  constexpr int64_t least_tiles = 12;
  constexpr int64_t least_streaming_tiles = 32;
  traits_.row_granule = size * window_[0].dilation;
  const int64_t tiles = ceil_div(out_[1], traits_.row_granule) * per_row_;
  const int64_t weight_lanes = ceil_div(depth_, form.speed()) * total_width(panels_);
  traits_.description = text(form.is_integer ? "integer winograd" : "winograd", size, ' ', window_[0].size, 'x',
                             window_[1].size, form.is_factored() ? " factored" : "");
  traits_.multiplies = tiles * positions_ * depth_ * out_[3];
  traits_.is_integer = form.is_integer;
  traits_.weight_bytes = positions_ * weight_lanes * lane_bytes;
  traits_.channel_starts = channel_starts(panels_);
  traits_.holds_weights = true;
  // Small weights stay in the cache beside a small block. Large ones pass through it once for each block.
  const bool streams = traits_.weight_bytes > context.cache_bytes / 2;
  const int64_t tile_bytes = positions_ * (input_lanes_ + product_lanes_) * lane_bytes;
  block_tiles_ = std::min(tiles, std::max(streams ? least_streaming_tiles : least_tiles,
                                          context.cache_bytes / (streams ? 2 : 4) / tile_bytes));
  traits_.scratch_bytes = positions_ * (position_stride(input_lanes_) + position_stride(product_lanes_)) * lane_bytes;

  const double transform_cycles = is_line_ ? 2 : 1.5 + 0.3 * size;  // for a vector at a position
  const auto vectors = static_cast<double>(tiles * positions_) / static_cast<double>(kernels_.lanes);
  const double starved = std::max(1.0, 4.0 / static_cast<double>(tiles));  // too few tiles to hide the latency
  const int64_t passes = streams ? ceil_div(tiles, block_tiles_) : 1;
  const int64_t transformed = round_up(ceil_div(depth_, form.is_integer ? form.group : 1), kernels_.lanes);
  traits_.input_cycles = vectors * static_cast<double>(transformed) * transform_cycles;
  traits_.product_cycles = starved * static_cast<double>(tiles * positions_) *
                           product_cycles(kernels_, form, 1, depth_, total_width(panels_)) /
                           tile_gain(form, depth_, tiles);
  traits_.cycles +=
      traits_.input_cycles + vectors * static_cast<double>(total_width(panels_)) * transform_cycles +
      with_streaming(traits_.product_cycles, traits_.weight_bytes + (passes - 1) * traits_.weight_bytes / 2);
}

void WinogradLayer::prepare(Context& context) {
  const Constant& weights = *context.node(context.node(id_).inputs[1]).as<Known>()->constant;
  packed_ = weights.packed({kernels_.lanes, size_, form_.key(), variant_, std::ssize(panels_)}, [&] {
    std::vector<int64_t> starts{positions_ * balance_bytes()};
    for (const Panel& panel : panels_) starts.push_back(starts.back() + positions_ * packed_bytes(panel));
    const auto memory = context.pages.allocate(starts.back());
    const auto [base, layout] = weights.as_view();
    const Constant::Elements elements = base->unaligned_elements();
    const Array source{weights.type(), layout, const_cast<std::byte*>(elements.get())};
    std::vector<float> room;
    for (size_t index = 0; index < panels_.size(); ++index)
      pack(weights_for(kernels_, panels_[index], source, room), panels_[index], memory.get() + starts[index]);
    for (int64_t position = 0; position < positions_; ++position) {
      const auto packed = [&](size_t index) {
        return memory.get() + starts[index] + position * packed_bytes(panels_[index]);
      };
      terms_.balance(kernels_, panels_, packed, memory.get() + position * balance_bytes());
    }
    return memory;
  });
}

int64_t WinogradLayer::position_stride(int64_t tile_lanes) const {
  return round_up(form_.is_factored() ? block_tiles_ * (tile_lanes + 2) + 6 : block_tiles_ * tile_lanes, 32) + 16;
}

WinogradTiles WinogradLayer::multiply_positions(const WinogradTiles& inputs, const Panel& panel,
                                                const std::byte* weights, bool is_first) const {
  WinogradTiles products = inputs;
  products.channels = panel.channels.size();
  products.transformed += positions_ * inputs.position_stride;
  products.position_stride = position_stride(product_lanes_);
  products.tile_stride = round_up(panel.width, kernels_.lanes);
  DotArgs args{.pixel_stride = input_lanes_ * (form_.is_integer ? form_.group : 1),
               .left_in_row = inputs.count + 1,
               .offsets = terms_.offsets(panel).data(),
               .depth = std::ssize(terms_.offsets(panel)),
               .paired = panel.paired,
               .prefetch = true,
               .straight = terms_.straight(),
               .stretch = terms_.stretch(),
               .pixels = inputs.count,
               .channels = panel.width};
  const int64_t weight_stride = packed_bytes(panel);
  for (int64_t position = 0; position < positions_; ++position) {
    float* input = inputs.transformed + position * inputs.position_stride;
    args.input = input;
    if (form_.is_factored() && is_first)
      terms_.stage(kernels_, args, reinterpret_cast<const float*>(packed_.get() + position * balance_bytes()), input,
                   true);
    args.weights = weights + position * weight_stride;
    multiply(args, products.transformed + position * products.position_stride, products.tile_stride);
  }
  return products;
}

void WinogradLayer::run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const {
  Source input = source(operands);
  input.height = input_rows(rows.end - 1).end;  // a last tile may hang over rows that nobody has computed
  const int64_t tiles = ceil_div(rows.size(), traits_.row_granule) * per_row_;
  const int64_t blocks = ceil_div(tiles, block_tiles_);
  int64_t completed = 0;
  for (int64_t index = 0; index < blocks; ++index) {
    const Range block = part_of({0, tiles}, index, blocks);
    const WinogradTiles inputs{.size = size_,
                               .first = block.begin,
                               .count = block.size(),
                               .per_row = per_row_,
                               .channels = in_[3],
                               .transformed = reinterpret_cast<float*>(scratch),
                               .position_stride = position_stride(input_lanes_),
                               .tile_stride = input_lanes_};
    transform_inputs(inputs, input, rows.begin - window_[0].before, -window_[1].before);
    const std::byte* next_weights = packed_.get() + positions_ * balance_bytes();
    for (const Panel& panel : panels_) {
      const std::byte* weights = std::exchange(next_weights, next_weights + positions_ * packed_bytes(panel));
      if (panel.is_within(channels))
        transform_outputs(multiply_positions(inputs, panel, weights, panel.channels.begin == channels.begin), operands,
                          rows, panel.channels.begin);
    }
    const int64_t whole_rows = std::min(rows.size(), block.end / per_row_ * traits_.row_granule);
    const Range fresh{rows.begin + std::exchange(completed, whole_rows), rows.begin + whole_rows};
    if (fresh.size() > 0) epilogue_.complete(operands, fresh, out_[2], channels);
  }
}

}  // namespace tercel::cpu
