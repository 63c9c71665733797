#include "import/tflite/blocks.hpp"

#include <cstring>
#include <numbers>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "import/formulas.hpp"
#include "import/rearrange.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// In GGML's types and in the microscaling ones.
constexpr int64_t block_size = 32;

std::vector<float> as_floats(const Constant& constant) {
  const Constant::Elements elements = constant.elements();
  return with_element_type(constant.type(), [&]<class T>(std::type_identity<T>) {
    const auto* first = reinterpret_cast<const T*>(elements.get());
    return std::vector<float>(first, first + constant.shape().count());
  });
}

int64_t block_count(const Dims& shape, int64_t size) {
  if (shape.rank() == 0 || size < 1 || shape.back() % size != 0) {
    invalid_model("the rows of ", shape, " do not divide into blocks of ", size);
  }
  return shape.count() / size;
}

float half_at(const std::byte* bytes) {
  Half value = 0;
  std::memcpy(&value, bytes, sizeof(value));
  return static_cast<float>(value);
}

// A block is a float16 scale; for Q4_1 a float16 offset and for Q8_1 a float16 sum; and its integers. Of 4-bit ones,
// the first 16 are the low halves of the bytes.
struct GgmlBlock {
  Ggml kind;

  bool has_nibbles() const { return kind == Ggml::q4_0 || kind == Ggml::q4_1; }
  int64_t header() const { return kind == Ggml::q4_1 || kind == Ggml::q8_1 ? 4 : 2; }
  int64_t bytes() const { return header() + (has_nibbles() ? block_size / 2 : block_size); }

  void decode(const std::byte* block, float* result) const {
    const float scale = half_at(block);
    const float offset = kind == Ggml::q4_1 ? half_at(block + 2) : kind == Ggml::q4_0 ? -8 * scale : 0;
    const std::byte* integers = block + header();
    for (int i = 0; i < block_size; ++i) {
      const int level = has_nibbles() ? std::to_integer<int>(integers[i % 16] >> (i / 16 * 4)) & 15
                                      : int{std::to_integer<int8_t>(integers[i])};
      result[i] = static_cast<float>(level) * scale + offset;
    }
  }
};

// The largest power of two that positive x reaches, but at least 2^-100. The logarithm only has to come close.
Value power_below(Value x) {
  const Value bounded = max(x, 0x1p-100);
  const Value near =
      cast(apply(Op::power, 2.0, apply(Op::round, log(cast(bounded, DType::float64)) * std::numbers::log2e)), x.type());
  return select(less(bounded, near), near * 0.5, near);
}

}  // namespace

ConstantPtr from_blocks(ConstantPtr integers, ConstantPtr scales, ConstantPtr zeros, int64_t size) {
  const Dims shape = integers->shape();
  const int64_t blocks = block_count(shape, size);
  if (scales->shape().count() != blocks || (zeros && zeros->shape().count() != blocks)) {
    invalid_model("the scales or zero points do not fit the ", blocks, " blocks of ", shape);
  }
  return Constant::encoded(
      DType::float32, shape,
      [integers = std::move(integers), scales = std::move(scales), zeros = std::move(zeros),
       size](std::byte* elements) {
        const std::vector<float> levels = as_floats(*integers);
        const std::vector<float> steps = as_floats(*scales);
        const std::vector<float> origins = zeros ? as_floats(*zeros) : std::vector<float>(steps.size());
        for (int64_t i = 0; i < std::ssize(levels); ++i) {
          reinterpret_cast<float*>(elements)[i] = (levels[i] - origins[i / size]) * steps[i / size];
        }
      });
}

ConstantPtr from_ggml(Ggml kind, const Dims& shape, const SharedBytes& data) {
  const GgmlBlock block{kind};
  const int64_t blocks = block_count(shape, block_size);
  if (const int64_t bytes = checked_multiply(blocks, block.bytes()); bytes != std::ssize(data.bytes)) {
    invalid_model("the blocks of ", shape, " need ", bytes, " bytes, but have ", data.bytes.size());
  }
  return Constant::encoded(DType::float32, shape, [block, blocks, data](std::byte* elements) {
    for (int64_t i = 0; i < blocks; ++i) {
      block.decode(&data.bytes[i * block.bytes()], reinterpret_cast<float*>(elements) + i * block_size);
    }
  });
}

Value Microscaling::operator()(Value x) const {
  const Value lines = around_axis(x, axis);
  const int64_t length = lines.size(1);
  const Value padded = pad(lines, {0, 0, 0}, {0, round_up(length, block_size) - length, 0}, 0.0);
  const Value blocks = windows(padded, 1, block_size, block_size);
  // An MXFP4 is 0, 0.5, 1, 1.5, 2, 3, 4 or 6 times the scale, and an MXINT8 up to 127 / 64 times.
  const Value scale = power_below(reduce(abs(blocks), Reduction::max, {2})) * (is_fp4 ? 0.25 : 1);
  const Value step = is_fp4 ? max(power_below(abs(blocks)), scale) * 0.5 : scale / 64;
  const Value limit = scale * (is_fp4 ? 6 : 127.0 / 64);
  const Value rounded = clamp(apply(Op::round, blocks / step) * step, -limit, limit);
  return reshape(slice(reshape(rounded, padded.shape()), 1, 0, length), x.shape());
}

}  // namespace tercel::tflite
