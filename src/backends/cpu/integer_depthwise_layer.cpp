// For each output row, the input rows under the window are interleaved in groups, with a halo on either side. Each
// group and column of the window is then one offset for the kernel. A weight that does not fit a signed byte is split
// into parts that do, which read the same offset.
#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// Of the interleaved rows, so that they stay in the first-level cache.
constexpr int64_t near_bytes = 16 << 10;
// What `interleave` may write past its end, and the kernel may read.
constexpr int64_t slack_lanes = 64;

class IntegerDepthwiseLayer final : public Layer {
 public:
  IntegerDepthwiseLayer(Context& context, NodeId id)
      : Layer(context, id),
        form_(context, context.node(id)),
        window_(context.node(id).as<Depthwise>()->window),
        groups_(ceil_div(window_[0].size, form_.group())),
        // Weights span -128 - shift to 127 - shift.
        parts_(std::max(ceil_div(127 - form_.weight_shift(), 127), ceil_div(128 + form_.weight_shift(), 128))),
        width_(round_up(out_[3], kernels_.lanes)) {
    const int64_t fitting = near_bytes / int64_t{sizeof(int32_t)} / groups_ / in_[3] / window_[1].stride;
    chunk_pixels_ = out_[2] < 16 ? out_[2] : std::min(out_[2], std::max<int64_t>(8, fitting / 8 * 8));
    group_lanes_ = round_up(checked_multiply(span(chunk_pixels_), in_[3]), kernels_.lanes) + slack_lanes;
    if (checked_multiply(groups_, group_lanes_) > std::numeric_limits<int32_t>::max()) {
      unsupported("one window of a convolution on ", in_, " spans more than 2^31 elements");
    }
    for (int64_t i = 0; i < groups_ * window_[1].size * parts_; ++i) {
      const int64_t column = i / parts_ % window_[1].size;
      offsets_.push_back(
          static_cast<int32_t>(i / parts_ / window_[1].size * group_lanes_ + column * window_[1].dilation * in_[3]));
    }
    const Node& image = context.node(context.node(id).inputs[0]);
    zero_row_.resize(in_[2] * in_[3] * size_of(image.type));
    fill_integers(zero_row_.data(), in_[2] * in_[3], size_of(image.type), context.node(id).integer_sum()->image_zero);

    traits_.description = text("integer depthwise ", window_[0].size, 'x', window_[1].size);
    traits_.multiplies = out_[1] * out_[2] * out_[3] * window_[0].size * window_[1].size;
    traits_.is_integer = traits_.holds_weights = traits_.may_be_taped = true;
    traits_.weight_bytes = (1 + std::ssize(offsets_)) * width_ * int64_t{sizeof(int32_t)};
    traits_.scratch_bytes = groups_ * group_lanes_ * int64_t{sizeof(int32_t)};
    const int64_t vector_cycles = 2 + std::ssize(offsets_) / 2 + groups_ * window_[1].stride;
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
    auto* grouped = reinterpret_cast<int32_t*>(scratch);
    const auto* corrections = reinterpret_cast<const int32_t*>(packed_.get());
    GroupedWindow window{
        grouped, window_[1].stride * in_[3], offsets_.data(), std::ssize(offsets_), corrections + width_, 0, out_[3]};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = 0; column < out_[2]; column += chunk_pixels_) {
        window.pixels = std::min(chunk_pixels_, out_[2] - column);
        for (int64_t group = 0; group < groups_; ++group) {
          interleave(operands.inputs[0], row, group, column, window.pixels, grouped + group * group_lanes_);
        }
        IntegerSink sink = form_.sink(epilogue_, operands, row, column, 0);
        sink.corrections = corrections;
        call(form_.kernels().depthwise, window, sink);
      }
      epilogue_.complete(operands, row, 0, out_[2], channels);
    }
  }

 private:
  int64_t span(int64_t pixels) const { return (pixels - 1) * window_[1].stride + window_[1].reach(); }

  // The corrections, and then for each vector of channels the weights for each offset.
  void pack(const std::byte* weights, std::byte* packed) const {
    auto* corrections = reinterpret_cast<int32_t*>(packed);
    const int64_t lanes = kernels_.lanes;
    const int32_t limit = form_.group() == 4 ? 127 : std::numeric_limits<int16_t>::max();
    for (int64_t tap = 0; tap < window_[0].size * window_[1].size; ++tap) {
      const int64_t y = tap / window_[1].size;
      const int64_t first_offset = (y / form_.group() * window_[1].size + tap % window_[1].size) * parts_;
      for (int64_t c = 0; c < out_[3]; ++c) {
        int32_t weight = form_.weight(weights, tap * out_[3] + c);
        form_.correct(corrections[c], weight);
        for (int64_t offset = first_offset; weight != 0; ++offset) {
          const int32_t part = std::clamp(weight, -limit - 1, limit);
          const int64_t lane = width_ + (c / lanes * std::ssize(offsets_) + offset) * lanes + c % lanes;
          form_.set_term(packed, lane * form_.group() + y % form_.group(), part);
          weight -= part;
        }
      }
    }
  }

  // One group of rows, for `pixels` outputs from (row, column) on.
  void interleave(const Image& image, int64_t row, int64_t group, int64_t column, int64_t pixels,
                  int32_t* lanes) const {
    const int64_t channels = in_[3];
    const int64_t first = column * window_[1].stride - window_[1].before;
    const int64_t left = std::clamp<int64_t>(-first, 0, span(pixels));
    const int64_t right = std::clamp<int64_t>(in_[2] - first, left, span(pixels));
    const bool is_dense = image.pixel_stride == channels;
    form_.fill_terms(reinterpret_cast<std::byte*>(lanes), left * channels * form_.group());
    for (int64_t x = left; x < right; x = is_dense ? right : x + 1) {
      RowGroup sources{};
      for (int64_t i = 0; i < form_.group(); ++i) {
        const int64_t tap = std::min(group * form_.group() + i, window_[0].size - 1);
        const int64_t y = row * window_[0].stride - window_[0].before + tap * window_[0].dilation;
        sources.rows[i] = y >= 0 && y < in_[1] ? image.at<std::byte>(y, first + x, 0) : zero_row_.data();
      }
      call(form_.kernels().interleave, form_.image_element(), sources, (is_dense ? right - left : 1) * channels,
           lanes + x * channels);
    }
    form_.fill_terms(reinterpret_cast<std::byte*>(lanes + right * channels),
                     (span(pixels) - right) * channels * form_.group());
  }

  IntegerForm form_;
  Window window_;
  int64_t groups_;
  int64_t parts_;
  // The channels, in whole vectors.
  int64_t width_;
  int64_t chunk_pixels_ = 0;
  int64_t group_lanes_ = 0;
  std::vector<int32_t> offsets_;
  std::vector<std::byte> zero_row_;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_depthwise_layer(Context& context, NodeId id) {
  return std::make_unique<IntegerDepthwiseLayer>(context, id);
}

}  // namespace tercel::cpu
