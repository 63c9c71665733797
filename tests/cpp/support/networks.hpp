// Graphs with the shape of real networks, for tests of plans rather than of numbers. Images are NHWC, of any size.
#pragma once

#include "support/sketch.hpp"

namespace tercel::test {

// A square convolution that keeps the image's size over its stride, with a bias and a ReLU.
Slot conv(Sketch& sketch, Slot x, int64_t outputs, int64_t size, int64_t stride = 1, int64_t groups = 1);

using Network = Slot (*)(Sketch& sketch, Slot image);
// Inverted residuals, then pooling, a matrix product and a softmax.
Slot mobile_net(Sketch& sketch, Slot image);
// Residual blocks of 3x3 convolutions.
Slot res_net(Sketch& sketch, Slot image);
// Down by pooling, up by transposed convolution, with long skips.
Slot u_net(Sketch& sketch, Slot image);

}  // namespace tercel::test
