// The attributes that place a window. Images are [batch, channels, spatial axes...] here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "import/onnx/node.hpp"

namespace tercel::onnx {

inline Value channels_last(Value x) { return move_axis(x, 1, -1); }
inline Value channels_first(Value x) { return move_axis(x, -1, 1); }
inline Dims spatial_sizes(Value x) { return x.shape().slice(std::min(x.rank(), 2), x.rank()); }

// An attribute with `per_axis` numbers for each spatial axis, or with none.
class AxisList {
 public:
  AxisList(Node& node, std::string_view name, int64_t least, size_t per_axis = 1);

  bool empty() const { return numbers_.empty(); }
  bool all_zero() const { return std::ranges::count(numbers_, 0) == std::ssize(numbers_); }
  Dims for_axes(int axes, int64_t otherwise) const;

 private:
  std::string_view name_;
  size_t per_axis_;
  std::vector<int64_t> numbers_;
};

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };

struct Geometry {
  explicit Geometry(Node& node);
  // For an operator without weights.
  static Geometry with_kernel(Node& node);

  bool is_same() const { return auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower; }
  // With the explicit padding only.
  std::vector<WindowAxis> stated_window(const Dims& sizes) const;
  std::vector<WindowAxis> stated_window(Value x, Value weights) const;
  std::vector<WindowAxis> window(Value x, Value weights = {}) const;

  AxisList kernel;
  AxisList strides;
  AxisList dilations;
  AxisList pads;
  AutoPad auto_pad;
};

int64_t read_groups(Node& node);

// `window`, padded so that it covers x in `counts` whole steps.
std::vector<WindowAxis> fitted(std::vector<WindowAxis> window, Value x, const Dims& counts);
// [batch, channels, the window's places..., taps], with `fill` outside x.
Value patches(Value x, std::span<const WindowAxis> window, double fill);
// [1, 1, sizes...]: the elements' int64 positions.
Value positions_in(Builder& builder, const Dims& sizes);

}  // namespace tercel::onnx
