// How an integer Dot or Depthwise meets the kernels, whose sums are of plain terms and weights, and wrap at 32 bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/layer.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {

// Whether the kernels can compute the node. For an int16 image, its constants must prove that no sum passes 32 bits.
bool has_integer_kernel(const Graph& graph, const Node& node);

// Whether the node's constant weights prove that no sum of products reaches `limit` in magnitude.
bool has_sums_below(const Graph& graph, const Node& node, double limit);

// Writes `value` to `count` integers of 1 or 2 `bytes`.
void fill_integers(std::byte* data, int64_t count, int64_t bytes, int32_t value);

// A weight that, less its zero point, does not fit a signed byte. A range that spans a tensor's extremes has only a
// few.
struct Outlier {
  int64_t index;
  int32_t weight;
};

// The most of `weight` that a signed byte holds, which is then taken out of it.
inline int32_t take_byte(int32_t& weight) {
  const int32_t part = std::clamp(weight, -128, 127);
  weight -= part;
  return part;
}

// How many signed bytes add up to `weight`.
inline int64_t bytes_for(int32_t weight) { return std::max(ceil_div(weight, 127), ceil_div(-weight, 128)); }

class IntegerForm {
 public:
  IntegerForm(const Context& context, const Node& node, bool takes_words = false);

  const IntegerKernels& kernels() const { return kernels_; }
  int64_t group() const { return kernels_.group; }
  int64_t term_bytes() const { return int64_t{sizeof(int32_t)} / group(); }
  Element image_element() const { return element_of(image_type_); }
  int32_t image_zero() const { return sum_.image_zero; }
  // Whether the image's elements are terms as they are.
  bool is_native() const { return image_element() == kernels_.term; }
  // The term that stands for zero.
  int32_t zero_term() const {
    if (group() == 2 || is_native()) return sum_.image_zero;
    return sum_.image_zero + (image_type_ == DType::int8 ? 128 : -128);
  }
  // Tells packings apart.
  int64_t variant() const { return int64_t{zero_term()} * 1024 + sum_.weight_zero; }

  bool has_signed_weights() const { return has_signed_weights_; }
  // Weight number `index`, less its zero point.
  int32_t weight(const void* weights, int64_t index) const {
    return (has_signed_weights_ ? int32_t{static_cast<const int8_t*>(weights)[index]}
                                : static_cast<const uint8_t*>(weights)[index]) -
           sum_.weight_zero;
  }
  // What must be added to any such weight for it to fit a signed term.
  int32_t weight_shift() const { return group() == 2 ? 0 : sum_.weight_zero - (has_signed_weights_ ? 0 : 128); }
  // In magnitude, of any that the weights' type holds.
  int32_t largest_weight() const;
  // Those of `weights`, in order, if they are few. There are none for words.
  std::optional<std::vector<Outlier>> outliers(const Constant& weights) const;
  void set_term(std::byte* terms, int64_t index, int32_t value) const {
    if (group() == 4) {
      terms[index] = static_cast<std::byte>(value);
    } else {
      reinterpret_cast<int16_t*>(terms)[index] = static_cast<int16_t>(value);
    }
  }
  // Writes `count` times the term that stands for zero.
  void fill_terms(std::byte* terms, int64_t count) const;
  // Takes a weight's product with the zero point out of a correction.
  void correct(int32_t& correction, int32_t weight) const {
    correction = static_cast<int32_t>(static_cast<uint32_t>(correction) - static_cast<uint32_t>(weight * zero_term()));
  }

  // For outputs from this one on, without the corrections.
  IntegerSink sink(const Epilogue& epilogue, const Operands& operands, int64_t row, int64_t column,
                   int64_t channel) const;

 private:
  const IntegerKernels& kernels_;
  IntegerSum sum_;
  DType image_type_;
  bool has_signed_weights_;
  bool packs_bytes_ = false;
  // The int64 bias of an int16 image, as int32.
  Constant::Elements narrow_bias_;
};

}  // namespace tercel::cpu
