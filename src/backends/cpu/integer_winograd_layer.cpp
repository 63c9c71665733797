// Where the CPU multiplies words rather than bytes, F(2, 3) fits them with room to spare. Its weights are taken times
// four, which makes them whole, so the sums are exact and a shift gives the plain ones back.
#include <array>
#include <limits>

#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/sharing.hpp"
#include "backends/cpu/winograd_layer.hpp"

namespace tercel::cpu {
namespace {

// Four times the largest sum of this many channels still fits 32 bits.
constexpr int64_t most_channels = std::numeric_limits<int32_t>::max() / (4 * 9 * 255 * 255);

constexpr std::array<int32_t, 4> doubled_transform(int32_t a, int32_t b, int32_t c) {
  return {2 * a, a + b + c, a - b + c, 2 * c};
}

class IntegerWinogradLayer final : public WinogradLayer {
 public:
  IntegerWinogradLayer(const Context& context, NodeId id, const IntegerForm& form)
      : WinogradLayer(context, id, 2, TermForm::of(form.kernels())),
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
    const int64_t depth = in_[3];
    const int64_t position_terms = terms_.packed_count(panel);
    const Dims& strides = weights.layout.strides;
    for (int64_t term = 0; term < depth; ++term) {
      const int64_t first = weights.layout.offset + term * strides[4];
      auto* target = reinterpret_cast<int16_t*>(packed) + terms_.position(panel, term);
      for (int64_t c = panel.channels.begin; c < panel.channels.end; ++c, target += panel.terms) {
        const auto tap = [&](int64_t y, int64_t x) {
          return form_.weight(weights.data, first + c * strides[1] + y * strides[2] + x * strides[3]);
        };
        const auto column = [&](int64_t x) { return doubled_transform(tap(0, x), tap(1, x), tap(2, x)); };
        const std::array columns{column(0), column(1), column(2)};
        for (int64_t i = 0; i < 4; ++i) {
          const auto row = doubled_transform(columns[0][i], columns[1][i], columns[2][i]);
          for (int64_t j = 0; j < 4; ++j) target[(j * 4 + i) * position_terms] = static_cast<int16_t>(row[j]);
        }
      }
    }
  }

  IntegerForm form_;
  std::vector<uint8_t> zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_winograd_layer(Context& context, NodeId id, double cycles_to_beat) {
  const Node& image = context.node(context.node(id).inputs[0]);
  const IntegerForm form(context, context.node(id));
  if (form.group() != 2 || size_of(image.type) != 1 || image.shape[3] > most_channels ||
      WinogradLayer::kind_of(context, id) != WinogradLayer::Kind::square)
    return nullptr;
  auto layer = std::make_unique<IntegerWinogradLayer>(context, id, form);
  if (shared_cycles(context, *layer) >= cycles_to_beat) return nullptr;
  layer->prepare(context);
  return layer;
}

}  // namespace tercel::cpu
