// A weight that does not fit a signed byte is split into parts that do, which meet the same inputs. The last
// row of taps is repeated to fill its group, so that one has room for parts already, and any row can be made the last.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

class IntegerDepthwiseLayer final : public Layer {
 public:
  IntegerDepthwiseLayer(Context& context, NodeId id)
      : Layer(context, id),
        form_(context, context.node(id)),
        window_(context.node(id).as<Depthwise>()->window),
        width_(round_up(out_[3], kernels_.lanes)) {
    const NodeId image = context.node(id).inputs[0];
    const int64_t element_bytes = size_of(context.node(image).type);
    const int64_t pixel_stride = context.layout(image).strides[2];
    const int64_t before = (in_[2] - 1) * std::max<int64_t>(-pixel_stride, 0);
    const int64_t row = before + (in_[2] - 1) * std::max(in_[3], pixel_stride) + in_[3];
    zero_row_start_ = before * element_bytes;
    zero_row_.resize(row * element_bytes);
    fill_integers(zero_row_.data(), row, element_bytes, form_.image_zero());

    const Constant& weights = *context.node(context.node(id).inputs[1]).as<Known>()->constant;
    make_room(form_.outliers(weights));
    const int64_t groups = ceil_div(window_[0].size, form_.group());
    const int64_t products = groups * parts_ * window_[1].size;
    traits_.description = text("integer depthwise ", window_[0].size, 'x', window_[1].size);
    traits_.multiplies = out_[1] * out_[2] * out_[3] * window_[0].size * window_[1].size;
    traits_.is_integer = traits_.holds_weights = traits_.may_be_taped = true;
    traits_.weight_bytes = (1 + products) * width_ * int64_t{sizeof(int32_t)};
    traits_.scratch_bytes = window_[0].size * form_.group() * int64_t{sizeof(void*)};
    const int64_t vector_cycles = 1 + products / 2 + groups * window_[1].stride;
    traits_.cycles += static_cast<double>(out_[1] * out_[2] * context.vectors(out_[3]) * vector_cycles);
    packed_ = weights.packed({kernels_.lanes, form_.group(), form_.variant()}, [&] {
      const auto memory = context.pages.allocate(traits_.weight_bytes);
      pack(weights.elements().get(), memory.get());
      return memory;
    });
  }

  Range input_rows(int64_t row) const override { return window_rows(window_[0], row); }

  void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const override {
    IntegerSink sink = form_.sink(epilogue_, operands, rows.begin, 0, 0);
    sink.corrections = reinterpret_cast<const int32_t*>(packed_.get());
    call(form_.kernels().depthwise,
         {.input = source(operands),
          .vertical = taps_of(window_[0], rows.begin),
          .horizontal = taps_of(window_[1], 0),
          .rows = rows.size(),
          .columns = out_[2],
          .channels = out_[3],
          .row_stride = operands.output.row_stride,
          .weights = sink.corrections + width_,
          .weight_stride = width_,
          .parts = parts_,
          .first_tap_row = first_tap_row_,
          .zeros = zero_row_.data() + zero_row_start_,
          .scratch = scratch,
          .zero_term = form_.zero_term(),
          .element = form_.image_element()},
         sink);
    epilogue_.complete(operands, rows, out_[2], channels);
  }

 private:
  // How often the kernel meets row `y` of the taps, as it counts them, in each part.
  int64_t repeats(int64_t y) const { return y + 1 < window_[0].size ? 1 : round_up(y + 1, form_.group()) - y; }
  int64_t turned_row(int64_t tap) const {
    return (tap / window_[1].size + window_[0].size - first_tap_row_) % window_[0].size;
  }

  void make_room(const std::optional<std::vector<Outlier>>& outliers) {
    if (!outliers) {
      // Weights span -128 - shift to 127 - shift.
      parts_ = std::max(bytes_for(127 - form_.weight_shift()), bytes_for(-128 - form_.weight_shift()));
      return;
    }
    if (!outliers->empty())
      first_tap_row_ = (outliers->front().index / out_[3] / window_[1].size + 1) % window_[0].size;
    for (const auto& [index, weight] : *outliers)
      parts_ = std::max(parts_, ceil_div(bytes_for(weight), repeats(turned_row(index / out_[3]))));
  }

  // The corrections, and then the weights.
  void pack(const std::byte* weights, std::byte* packed) const {
    auto* corrections = reinterpret_cast<int32_t*>(packed);
    const int64_t columns = window_[1].size;
    const int64_t group = form_.group();
    for (int64_t tap = 0; tap < window_[0].size * columns; ++tap) {
      const int64_t y = turned_row(tap);
      const int64_t first_row = 1 + y / group * parts_ * columns + tap % columns;
      const int64_t copies = repeats(y);
      for (int64_t c = 0; c < out_[3]; ++c) {
        int32_t weight = form_.weight(weights, tap * out_[3] + c);
        form_.correct(corrections[c], weight);
        for (int64_t row = first_row; weight != 0; row += columns) {
          for (int64_t copy = 0; copy < copies; ++copy) {
            form_.set_term(packed, (row * width_ + c) * group + y % group + copy,
                           group == 4 ? take_byte(weight) : std::exchange(weight, 0));
          }
        }
      }
    }
  }

  IntegerForm form_;
  Window window_;
  int64_t parts_ = 1;
  int64_t first_tap_row_ = 0;
  // The channels, in whole vectors.
  int64_t width_;
  std::vector<std::byte> zero_row_;
  // Where its first pixel is, which is not at the front if the image's pixels run backwards.
  int64_t zero_row_start_ = 0;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_depthwise_layer(Context& context, NodeId id) {
  return std::make_unique<IntegerDepthwiseLayer>(context, id);
}

}  // namespace tercel::cpu
