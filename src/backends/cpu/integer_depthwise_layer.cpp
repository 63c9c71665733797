// A weight that does not fit a signed byte is split into parts that do, which meet the same inputs.
#include <algorithm>
#include <limits>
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
        // Weights span -128 - shift to 127 - shift.
        parts_(std::max(ceil_div(127 - form_.weight_shift(), 127), ceil_div(128 + form_.weight_shift(), 128))),
        width_(round_up(out_[3], kernels_.lanes)) {
    const NodeId image = context.node(id).inputs[0];
    const int64_t element_bytes = size_of(context.node(image).type);
    const int64_t pixel_stride = context.layout(image).strides[2];
    const int64_t before = (in_[2] - 1) * std::max<int64_t>(-pixel_stride, 0);
    const int64_t row = before + (in_[2] - 1) * std::max(in_[3], pixel_stride) + in_[3];
    zero_row_start_ = before * element_bytes;
    zero_row_.resize(row * element_bytes);
    fill_integers(zero_row_.data(), row, element_bytes, context.node(id).integer_sum()->image_zero);

    const int64_t groups = ceil_div(window_[0].size, form_.group());
    const int64_t products = groups * parts_ * window_[1].size;
    traits_.description = text("integer depthwise ", window_[0].size, 'x', window_[1].size);
    traits_.multiplies = out_[1] * out_[2] * out_[3] * window_[0].size * window_[1].size;
    traits_.is_integer = traits_.holds_weights = traits_.may_be_taped = true;
    traits_.weight_bytes = (1 + products) * width_ * int64_t{sizeof(int32_t)};
    traits_.scratch_bytes = window_[0].size * form_.group() * int64_t{sizeof(void*)};
    const int64_t vector_cycles = 1 + products / 2 + groups * window_[1].stride;
    traits_.cycles += static_cast<double>(out_[1] * out_[2] * context.vectors(out_[3]) * vector_cycles);
    const Constant& weights = *context.node(context.node(id).inputs[1]).as<Known>()->constant;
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
          .zeros = zero_row_.data() + zero_row_start_,
          .scratch = scratch,
          .zero_term = form_.zero_term(),
          .element = form_.image_element()},
         sink);
    epilogue_.complete(operands, rows, out_[2], channels);
  }

 private:
  // The corrections, and then the weights.
  void pack(const std::byte* weights, std::byte* packed) const {
    auto* corrections = reinterpret_cast<int32_t*>(packed);
    const int64_t columns = window_[1].size;
    const int32_t limit = form_.group() == 4 ? 127 : std::numeric_limits<int16_t>::max();
    for (int64_t tap = 0; tap < window_[0].size * columns; ++tap) {
      const int64_t y = tap / columns;
      const int64_t first_row = 1 + y / form_.group() * parts_ * columns + tap % columns;
      for (int64_t c = 0; c < out_[3]; ++c) {
        int32_t weight = form_.weight(weights, tap * out_[3] + c);
        form_.correct(corrections[c], weight);
        for (int64_t row = first_row; weight != 0; row += columns) {
          const int32_t part = std::clamp(weight, -limit - 1, limit);
          form_.set_term(packed, (row * width_ + c) * form_.group() + y % form_.group(), part);
          weight -= part;
        }
      }
    }
  }

  IntegerForm form_;
  Window window_;
  int64_t parts_;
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
