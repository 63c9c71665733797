// Winograd's transforms of bytes fit words. The weights are scaled to be whole, so the sums are exact multiples of the
// plain ones, as far as 32 bits can tell.
#include <array>
#include <limits>

#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/sharing.hpp"
#include "backends/cpu/winograd_layer.hpp"

namespace tercel::cpu {
namespace {

// Whether the transformed weights fit words, and the sums the bits that the scaling leaves them.
bool is_exact(const Context& context, const Node& node, const IntegerForm& form, int size) {
  const int32_t gain = size == 2 ? 3 * 3 : 12 * 12;
  return form.largest_weight() * gain <= std::numeric_limits<int16_t>::max() &&
         has_sums_below(context.placed.graph, node, size == 2 ? 0x1p29 : 0x1p25);
}

// `count` is a multiple of 8. The loop over so many is for the compiler to vectorise.
void blend(const std::array<const int16_t*, 3>& taps, std::span<const int8_t, 3> factors, int64_t count, int16_t* to) {
  std::array<int16_t, 8> block;
  for (int64_t at = 0; at < count; at += std::ssize(block)) {
    for (int64_t i = 0; i < std::ssize(block); ++i) {
      block[i] = static_cast<int16_t>(taps[0][at + i] * factors[0] + taps[1][at + i] * factors[1] +
                                      taps[2][at + i] * factors[2]);
    }
    std::ranges::copy(block, to + at);
  }
}

class IntegerWinogradLayer final : public WinogradLayer {
 public:
  IntegerWinogradLayer(const Context& context, NodeId id, int size, const IntegerForm& form)
      : WinogradLayer(context, id, size, TermForm::of(form.kernels())),
        form_(form),
        zeros_(in_[3], static_cast<uint8_t>(form.zero_term())) {
    variant_ = form.variant();
  }

 private:
  void transform_inputs(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left) const override {
    form_.kernels().winograd_input(form_.image_element(), tiles, input, top, left, zeros_.data());
  }

  void multiply(const DotArgs& args, float* products, int64_t tile_stride) const override {
    form_.kernels().dot(args, {.data = products, .pixel_stride = tile_stride, .quantizer = {Element::int32}});
  }

  void transform_outputs(const WinogradTiles& tiles, const Operands& operands, Range rows,
                         int64_t channel) const override {
    form_.kernels().winograd_output(tiles, rows.size(), out_[2], operands.output.row_stride,
                                    form_.sink(epilogue_, operands, rows.begin, 0, channel));
  }

  void pack(const Array& weights, const Panel& panel, std::byte* packed) const override {
    const auto& filter = winograd_filter[size_ / 4];
    const int span = size_ + 2;
    const int64_t count = terms_.packed_count(panel);
    const Dims& strides = weights.layout.strides;
    // Each tap lies as a position does, and then three more of them are transformed down the columns.
    std::vector<int16_t> taps(12 * count);
    const auto tap = [&](int64_t index) { return taps.data() + index * count; };
    for (int64_t term = 0; term < in_[3]; ++term) {
      const int64_t place = terms_.position(panel, term);
      for (int64_t i = 0; i < 9; ++i) {
        const int64_t first = weights.layout.position({0, panel.channels.begin, i / 3, i % 3, term});
        for (int64_t c = 0; c < panel.channels.size(); ++c)
          tap(i)[place + c * panel.terms] = static_cast<int16_t>(form_.weight(weights.data, first + c * strides[1]));
      }
    }
    for (int i = 0; i < span; ++i) {
      for (int x = 0; x < 3; ++x) blend({tap(x), tap(3 + x), tap(6 + x)}, filter[i], count, tap(9 + x));
      for (int j = 0; j < span; ++j)
        blend({tap(9), tap(10), tap(11)}, filter[j], count,
              reinterpret_cast<int16_t*>(packed) + (j * span + i) * count);
    }
  }

  IntegerForm form_;
  std::vector<uint8_t> zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_winograd_layer(Context& context, NodeId id, double cycles_to_beat) {
  const Node& node = context.node(id);
  if (!context.kernels.has_fast_words || size_of(context.node(node.inputs[0]).type) != 1 ||
      WinogradLayer::kind_of(context, id) != WinogradLayer::Kind::square)
    return nullptr;
  const IntegerForm form(context, node, true);
  std::unique_ptr<WinogradLayer> best;
  for (const int size : {4, 2}) {
    auto layer = std::make_unique<IntegerWinogradLayer>(context, id, size, form);
    const double cycles = shared_cycles(context, *layer);
    // Larger weights gain a few percent, for several times the memory and the time to load.
    constexpr int64_t most_bytes = 2 << 20;
    if (size == 4 && layer->traits().weight_bytes > most_bytes) continue;
    if (cycles >= cycles_to_beat || !is_exact(context, node, form, size)) continue;
    cycles_to_beat = cycles;
    best = std::move(layer);
  }
  if (best) best->prepare(context);
  return best;
}

}  // namespace tercel::cpu
