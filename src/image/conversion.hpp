// From a frame to a model's input, in the graph's primitives.
#pragma once

#include <span>
#include <vector>

#include "graph/builder.hpp"
#include "tercel/image.hpp"

namespace tercel {

class FrameConversion {
 public:
  // Throws unless the port is one picture that the options fit.
  FrameConversion(Port port, ImageOptions options);

  // The frame's, and then its plane of colour's if that comes apart.
  std::vector<Port> frame_ports() const;
  // The original port, with its shape as far as it is known.
  const Port& target() const { return port_; }
  FrameMapping mapping(int64_t height, int64_t width) const;
  // From a value for each of `frame_ports`.
  Value lower(std::span<const Value> frame) const;

 private:
  void settle_shape();
  void settle_scaling();
  // Both take [1, height, width, channels]: pixels from 0 to 255, and what those were scaled to.
  Value scaled(Value pixels) const;
  Value with_borders(Value picture, const FrameMapping& place) const;

  Port port_;
  ImageOptions options_;
  bool is_channels_last_ = false;
  int64_t channels_ = 0;
  // -1 for the frame's own.
  int64_t height_ = 0;
  int64_t width_ = 0;
  // From a pixel less its mean to the input's value, or to steps from its zero point.
  std::vector<double> factors_;
  int64_t zero_point_ = 0;
};

}  // namespace tercel
