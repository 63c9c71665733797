#include "backends/opencl/weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "backends/opencl/context.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

enum class Form : uint8_t { plain, halves, words, depthwise, tensor, winograd };

// As [matrices, groups, rows, columns, depth, outputs of a group]. Those of a Depthwise stay as they are.
Strided ordered_layout(const Task& task) {
  if (task.node.as<Depthwise>()) return task.input_layout(1);
  const int64_t groups = task.node.as<Dot>()->groups;
  Strided layout = task.input_layout(1);
  if (layout.strides[0] == 0) layout.shape[0] = 1;
  layout.shape[1] /= groups;
  layout.shape.insert(1, groups);
  layout.strides.insert(1, layout.strides[1] * layout.shape[2]);
  return layout.transposed({0, 1, 3, 4, 5, 2});
}

// `fill` gets the weights in the order of `weights_shape`, and zeros to write over. It gives whether they fit.
template <class From, class To, class Fill>
Operand packed(const Task& task, Form form, DType type, const Dims& shape, const Fill& fill) {
  const Strided layout = ordered_layout(task);
  std::vector<int64_t> packing{static_cast<int64_t>(form), shape.count(), task.node.integer_sum()->weight_zero,
                               layout.offset};
  for (const Dims& numbers : {layout.shape, layout.strides})
    packing.insert(packing.end(), numbers.begin(), numbers.end());
  const auto pack = [&]() -> Constant::Elements {
    const Constant& constant = *task.input_constant(1);
    const Constant::Elements elements = constant.elements();
    std::vector<From> ordered(layout.shape.count() * size_of(constant.type()) / sizeof(From));
    copy_elements({constant.type(), layout, const_cast<std::byte*>(elements.get())},
                  {constant.type(), Strided::dense(layout.shape), reinterpret_cast<std::byte*>(ordered.data())});
    const int64_t bytes = shape.count() * size_of(type);
    std::vector<To> result(bytes / sizeof(To));
    return fill(ordered, result) ? task.target.context.constant(result.data(), bytes) : nullptr;
  };
  return {.type = type, .layout = Strided::dense(shape), .constant = task.packed(1, std::move(packing), pack)};
}

int32_t less_zero(const Task& task, uint8_t byte) {
  return (task.input_node(1).type == DType::int8 ? static_cast<int8_t>(byte) : byte) -
         task.node.integer_sum()->weight_zero;
}

bool fit_halves(std::span<const float> weights) {
  return std::ranges::none_of(weights, [](float x) { return std::abs(x) > largest_half; });
}

}  // namespace

Dims weights_shape(const Task& task) {
  const Dims shape = ordered_layout(task).shape;
  return {shape[0], shape[1], shape.slice(2, 5).count(), shape[5]};
}

Operand plain_weights(const Task& task) {
  const Dims shape = weights_shape(task);
  const Constant* constant = task.input_constant(1);
  if (!constant) {
    const Strided layout = ordered_layout(task);
    Operand weights = task.input(1);
    weights.layout = {shape,
                      {layout.strides[0], layout.strides[1], task.input_layout(1).is_dense() ? 1 : layout.strides[4],
                       layout.strides[5]},
                      layout.offset};
    return weights;
  }
  if (task.target.precision == Precision::fast && constant->type() == DType::float32) {
    Operand halves = packed<float, Half>(task, Form::halves, DType::float16, shape, [](const auto& from, auto& to) {
      std::ranges::transform(from, to.begin(), [](float x) { return static_cast<Half>(x); });
      return fit_halves(from);
    });
    if (halves.constant) return halves;
  }
  return packed<std::byte, std::byte>(task, Form::plain, constant->type(), shape, [](auto& from, auto& to) {
    to.swap(from);
    return true;
  });
}

Operand word_weights(const Task& task) {
  const Dims shape = weights_shape(task);
  const int64_t length = shape[2];
  const int64_t outputs = shape[3];
  const auto fill = [&](const auto& bytes, auto& words) {
    for (int64_t row = 0; row < shape[0] * shape[1] * length; ++row) {
      const int64_t k = row % length;
      uint32_t* matrix = &words[row / length * (length / 4 + 1) * outputs];
      for (int64_t output = 0; output < outputs; ++output) {
        const uint8_t byte = bytes[row * outputs + output];
        matrix[k / 4 * outputs + output] |= uint32_t{byte} << static_cast<uint32_t>(k % 4 * 8);
        matrix[length / 4 * outputs + output] += less_zero(task, byte);
      }
    }
    return true;
  };
  return packed<uint8_t, uint32_t>(task, Form::words, DType::uint32, {shape[0], shape[1], length / 4 + 1, outputs},
                                   fill);
}

Operand depthwise_word_weights(const Task& task) {
  const Dims& shape = task.input_node(1).shape;
  const auto zero = static_cast<uint8_t>(task.node.integer_sum()->weight_zero);
  const auto fill = [&](const auto& bytes, auto& words) {
    for (int64_t i = 0; i < shape.count(); ++i) {
      words[i] = zero * 0x01010101U ^ (uint32_t{zero} ^ bytes[i]) << static_cast<uint32_t>(i % 4 * 8);
      words[shape.count() + i % shape[2]] += less_zero(task, bytes[i]);
    }
    return true;
  };
  return packed<uint8_t, uint32_t>(task, Form::depthwise, DType::uint32, {shape[0] + 1, shape[1], shape[2]}, fill);
}

Operand tensor_weights(const Task& task) {
  const Dims shape = weights_shape(task);
  const int64_t length = shape[2];
  const int64_t outputs = shape[3];
  const int64_t panels = ceil_div(outputs, 16);
  const int64_t steps = ceil_div(length, tensor_step);
  const auto fill = [&](const auto& from, auto& to) {
    for (int64_t row = 0; row < shape[0] * shape[1] * length; ++row) {
      const int64_t k = row % length;
      for (int64_t output = 0; output < outputs; ++output) {
        // An item's operands have two neighbouring outputs as their rows, and four of its eight terms each.
        const int64_t step = (row / length * panels + output / 16) * steps + k / tensor_step;
        const int64_t item = output % 16 / 2 * 4 + k % tensor_step / 8;
        to[((step * 2 + k % 8 / 4) * 32 + item) * 8 + k % 4 / 2 * 4 + output % 2 * 2 + k % 2] =
            static_cast<Half>(from[row * outputs + output]);
      }
    }
    return fit_halves(from);
  };
  return packed<float, Half>(task, Form::tensor, DType::uint32, {shape[0], shape[1], panels, steps, 256}, fill);
}

Operand winograd_weights(const Task& task, int64_t tile) {
  using Row = std::array<double, 3>;
  const std::vector<Row> matrix = tile == 2 ? std::vector<Row>{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}
                                            : std::vector<Row>{{0.25, 0, 0},
                                                               {-1. / 6, -1. / 6, -1. / 6},
                                                               {-1. / 6, 1. / 6, -1. / 6},
                                                               {1. / 24, 1. / 12, 1. / 6},
                                                               {1. / 24, -1. / 12, 1. / 6},
                                                               {0, 0, 1}};
  const Dims shape{(tile + 2) * (tile + 2), 1, weights_shape(task)[2] / 9, weights_shape(task)[3]};
  const int64_t count = shape[2] * shape[3];
  return packed<float, float>(task, Form::winograd, DType::float32, shape, [&](const auto& from, auto& to) {
    for (int64_t point = 0; point < shape[0]; ++point) {
      for (int64_t tap = 0; tap < 9; ++tap) {
        const auto factor =
            static_cast<float>(matrix[point / (tile + 2)][tap / 3] * matrix[point % (tile + 2)][tap % 3]);
        for (int64_t i = 0; i < count && factor != 0; ++i) to[point * count + i] += factor * from[tap * count + i];
      }
    }
    return true;
  });
}

}  // namespace tercel::opencl
