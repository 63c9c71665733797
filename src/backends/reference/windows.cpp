// The primitives that move a window over an image.
#include <algorithm>
#include <array>
#include <limits>

#include "backends/reference/compute.hpp"
#include "tensor/element.hpp"

namespace tercel::reference {
namespace {

int64_t tap_position(const WindowAxis& axis, int64_t output, int64_t tap) {
  return output * axis.stride + tap * axis.dilation - axis.before;
}

// Calls `visit(tap row, tap column, pixel)` for the taps of the output at `at` that fall on a pixel of `image`.
template <class T, class Visit>
void for_each_tap(const Window& window, const Array& image, const Dims& at, const Visit& visit) {
  const auto source = [&](int i, int64_t tap) {
    const int64_t position = tap_position(window[i], at[i + 1], tap);
    const int64_t index = position / window[i].spread;
    return position >= 0 && position % window[i].spread == 0 && index < image.shape()[i + 1] ? index : -1;
  };
  for (int64_t row = 0; row < window[0].size; ++row) {
    for (int64_t column = 0; column < window[1].size; ++column) {
      const int64_t y = source(0, row);
      const int64_t x = source(1, column);
      if (y >= 0 && x >= 0) visit(row, column, &element<T>(image, {at[0], y, x, 0}));
    }
  }
}

// A Dot or a Depthwise. Output o reads `depth` channels from o / outputs_per_group * depth on, and as many weights.
struct Product {
  Window window;
  IntegerSum integer;
  int64_t depth;
  int64_t outputs_per_group;
  // Between the weights of neighbours.
  int64_t batch_stride, output_stride, row_stride, column_stride;
};

template <class Pixel, class Weight>
auto sum_over_channels(const Product& product, const Pixel* pixel, const Weight* weights) {
  std::conditional_t<std::is_integral_v<Pixel>, int64_t, double> sum = 0;
  for (int64_t c = 0; c < product.depth; ++c) {
    if constexpr (std::is_integral_v<Pixel>) {
      sum += (pixel[c] - product.integer.image_zero) * (weights[c] - product.integer.weight_zero);
    } else {
      sum += double{pixel[c]} * weights[c];
    }
  }
  return sum;
}

template <class Pixel, class Weight, class Bias>
void multiply(const Product& product, Inputs in, const Array& out) {
  // Outputs are taken a block at a time, so that finding a tap is paid once a block.
  constexpr int64_t block = 64;
  std::array<std::conditional_t<std::is_integral_v<Bias>, uint64_t, double>, block> sums{};  // integers wrap
  const Dims& shape = out.shape();
  for_each_position({shape[0], shape[1], shape[2], (shape[3] + block - 1) / block}, [&](const Dims& at) {
    const int64_t first = at[3] * block;
    const int64_t count = std::min(block, shape[3] - first);
    std::copy_n(in[2].origin<Bias>() + first, count, sums.begin());
    for_each_tap<Pixel>(product.window, in[0], at, [&](int64_t row, int64_t column, const Pixel* pixel) {
      const Weight* weights = in[1].origin<Weight>() + at[0] * product.batch_stride + row * product.row_stride +
                              column * product.column_stride;
      for (int64_t o = first; o < first + count; ++o) {
        sums[o - first] += sum_over_channels(product, pixel + o / product.outputs_per_group * product.depth,
                                             weights + o * product.output_stride);
      }
    });
    const int64_t position = out.layout.position({at[0], at[1], at[2], first}) - out.layout.offset;
    for (int64_t i = 0; i < count; ++i) {
      const auto sum = static_cast<Bias>(sums[i]);
      if (product.integer.is_scaled) {
        out.origin<float>()[position + i] = static_cast<float>(sum) * in[3].origin<float>()[first + i];
      } else {
        out.origin<Bias>()[position + i] = sum;
      }
    }
  });
}

template <class Weight>
void multiply_integers(const Product& product, Inputs in, const Array& out) {
  if (in[0].type == DType::int16) return multiply<int16_t, Weight, int64_t>(product, in, out);
  if (in[0].type == DType::int8) return multiply<int8_t, Weight, int32_t>(product, in, out);
  multiply<uint8_t, Weight, int32_t>(product, in, out);
}

void compute(const Product& product, Inputs in, const Array& out) {
  if (in[1].type == DType::int8) return multiply_integers<int8_t>(product, in, out);
  if (in[1].type == DType::uint8) return multiply_integers<uint8_t>(product, in, out);
  if (in[1].type == DType::float64) return multiply<double, double, double>(product, in, out);
  multiply<float, float, float>(product, in, out);
}

// The taps of the output at `at` that do not pass the end of the padding.
double padded_taps(const Window& window, const Dims& image, const Dims& at) {
  std::array<double, 2> counts{};
  for (int i = 0; i < 2; ++i) {
    for (int64_t tap = 0; tap < window[i].size; ++tap) {
      if (tap_position(window[i], at[i + 1], tap) < image[i + 1] + window[i].after) ++counts[i];
    }
  }
  return counts[0] * counts[1];
}

// One output of `table`, from the elements that `input(index)` gives.
template <class Read>
float resample(const Resampling& table, int64_t output, const Read& input) {
  if (table.taps == 1) return static_cast<float>(input(table.first[output]));
  float sum = 0;
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    sum += table.weights[output * table.taps + tap] * static_cast<float>(input(table.first[output] + tap));
  }
  return sum;
}

}  // namespace

void compute(const Dot& dot, Inputs in, const Array& out) {
  const Dims& shape = in[1].shape();
  const Dims strides = Strided::dense(shape).strides;
  compute(Product{dot.window, dot.integer, shape[4], shape[1] / dot.groups, shape[0] > 1 ? strides[0] : 0, strides[1],
                  strides[2], strides[3]},
          in, out);
}

void compute(const Depthwise& depthwise, Inputs in, const Array& out) {
  const Dims strides = Strided::dense(in[1].shape()).strides;
  compute(Product{depthwise.window, depthwise.integer, 1, 1, 0, 1, strides[0], strides[1]}, in, out);
}

void compute(const Pool& pool, Inputs in, const Array& out) {
  with_element_type(in[0].type, [&]<class T>(std::type_identity<T>) {
    for_each_position(out.shape(), [&](const Dims& at) {
      double largest = -std::numeric_limits<double>::infinity();
      double sum = 0;
      double taps = 0;
      for_each_tap<T>(pool.window, in[0], at, [&](int64_t /*row*/, int64_t /*column*/, const T* pixel) {
        largest = std::max(largest, static_cast<double>(pixel[at[3]]));
        sum += static_cast<double>(pixel[at[3]]);
        ++taps;
      });
      taps = std::max(pool.kind == Pooling::padded_average ? padded_taps(pool.window, in[0].shape(), at) : taps, 1.0);
      // As for integers, of which a float image may be an exact copy.
      const double average = static_cast<float>(sum) * (1 / static_cast<float>(taps));
      element<float>(out, at) = static_cast<float>(pool.kind == Pooling::max ? largest : average);
    });
  });
}

void compute(const Resize& resize, Inputs in, const Array& out) {
  with_element_type(in[0].type, [&]<class T>(std::type_identity<T>) {
    for_each_position(out.shape(), [&](const Dims& at) {
      const auto pixel = [&](int64_t y, int64_t x) { return element<T>(in[0], {at[0], y, x, at[3]}); };
      const auto row = [&](int64_t y) {
        return resample(resize.columns, at[2], [&](int64_t x) { return pixel(y, x); });
      };
      if (resize.rows.taps * resize.columns.taps == 1) {
        element<T>(out, at) = pixel(resize.rows.first[at[1]], resize.columns.first[at[2]]);
      } else {
        element<float>(out, at) = resample(resize.rows, at[1], row);
      }
    });
  });
}

}  // namespace tercel::reference
