#pragma once

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/context.hpp"
#include "backends/cpu/map_program.hpp"

namespace tercel::cpu {

// One image of a batch. `data` is row 0, which need not exist: a band buffer holds only some rows. A stride is 0 along
// an axis of size 1. Weights and biases have only their `data`.
struct Image {
  std::byte* data;
  // In elements.
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t channel_stride;
  int64_t element_bytes;

  template <class T = float>
  T* at(int64_t row, int64_t column, int64_t channel) const {
    return reinterpret_cast<T*>(data +
                                (row * row_stride + column * pixel_stride + channel * channel_stride) * element_bytes);
  }
};

struct Operands {
  // The node's, in its order.
  std::array<Image, most_operands> inputs;
  Image output;
};

// A node's expression, shared between the kernels' tail and, for what that cannot do, a pass over the fresh output.
class Epilogue {
 public:
  // If it `flips`, an int8 result is stored as a uint8, 128 higher.
  Epilogue(const Context& context, const Node& node, bool flips);

  // Whether only the tail reads input number `operand`.
  bool only_adds(int operand) const;
  double cycles_per_vector() const { return 1 + rest_.cycles_per_vector(); }

  // For an integer window, whose tail does nothing else.
  const Quantizer& quantizer() const { return quantizer_; }
  const BytePacking& packing() const { return packing_; }
  // For outputs from this one on.
  RowSink sink(const Operands& operands, int64_t row, int64_t column, int64_t channel) const;
  // Whether, in the output and in all that the expression reads, each row follows the last as one more pixel would.
  bool is_flat(const Operands& operands, int64_t width) const;
  // Completes `pixels` outputs that went through the sink.
  void complete(const Operands& operands, int64_t row, int64_t column, int64_t pixels, Range channels) const;
  void complete(const Operands& operands, Range rows, int64_t width, Range channels) const;

 private:
  const Kernels& kernels_;
  MapProgram rest_;
  Quantizer quantizer_;
  BytePacking packing_;
  size_t first_operand_;
  size_t operand_count_;
  // The input that the tail adds, or -1.
  int residual_ = -1;
  Activation activation_;
  int slopes_ = -1;
  std::vector<float> same_slopes_;
};

inline Taps taps_of(const WindowAxis& axis, int64_t first_output) {
  return {axis.size, first_output * axis.stride - axis.before, axis.stride, axis.dilation};
}

// A spatial node. It computes any range of rows and channels, in memory with any row and pixel strides, and says which
// rows it reads; so threads can share it, and chains of layers can run a band at a time.
class Layer {
 public:
  struct Traits {
    std::string description;
    // For one image.
    double cycles = 0;
    // Of those, the products' own, without any wait for weights; and what is spent again on each range of channels.
    double product_cycles = 0;
    double input_cycles = 0;
    int64_t multiplies = 0;
    // What it reads again for each range of rows.
    int64_t weight_bytes = 0;
    int64_t scratch_bytes = 0;
    // Rows are cheapest in multiples of this.
    int64_t row_granule = 1;
    // Ranges of channels must begin at one of these. The last is the channel count.
    std::vector<int64_t> channel_starts;
    // Whether it has its own copy of input 1, and so does not read it.
    bool holds_weights = false;
    bool is_integer = false;
    // Whether each output needs only the inputs at its own coordinates.
    bool is_pointwise = false;
    // Whether each channel needs only the same one of the inputs, and a range of them may begin at any vector.
    bool is_channelwise = false;
    // Whether it touches its operands and its scratch memory only through `call`.
    bool may_be_taped = false;
  };

  Layer(const Context& context, NodeId id);
  virtual ~Layer() = default;

  NodeId id() const { return id_; }
  const Traits& traits() const { return traits_; }
  const Epilogue& epilogue() const { return epilogue_; }
  // The rows of input 0 that output `row` reads, within the image. Neither end moves back as `row` grows.
  virtual Range input_rows(int64_t row) const = 0;
  virtual void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const = 0;

  // Has `count` floats of `value` follow each pixel of the output, which then never lies in a band buffer.
  void set_padding(int64_t count, float value) { padding_ = {count, value}; }
  // Writes those, if `channels` are the last.
  void pad(const Image& output, Range rows, Range channels) const;

 protected:
  Range window_rows(const WindowAxis& axis, int64_t row) const;
  Source source(const Operands& operands) const;

  const Kernels& kernels_;
  NodeId id_;
  // [batch, height, width, channels]
  Dims in_;
  Dims out_;
  Epilogue epilogue_;
  Traits traits_;

 private:
  std::pair<int64_t, float> padding_;
};

// The layer of least estimated cost for a Dot.
std::unique_ptr<Layer> make_float_dot_layer(Context& context, NodeId id);
std::unique_ptr<Layer> make_integer_dot_layer(Context& context, NodeId id);
std::unique_ptr<Layer> make_integer_depthwise_layer(Context& context, NodeId id);
std::unique_ptr<Layer> make_map_layer(const Context& context, NodeId id);
// Null unless the Dot suits Winograd's algorithm and is estimated to take under `cycles_to_beat` with it, as
// `shared_cycles` counts.
std::unique_ptr<Layer> make_float_winograd_layer(Context& context, NodeId id, const HalfKernels* halves,
                                                 bool may_factor, double cycles_to_beat);
std::unique_ptr<Layer> make_integer_winograd_layer(Context& context, NodeId id, double cycles_to_beat);
// For a Depthwise or a Pool on floats.
std::unique_ptr<Layer> make_window_layer(Context& context, NodeId id);
std::unique_ptr<Layer> make_resize_layer(const Context& context, NodeId id);

}  // namespace tercel::cpu
