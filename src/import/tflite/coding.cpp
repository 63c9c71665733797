#include "import/tflite/coding.hpp"

#include <algorithm>

#include "import/tflite/tensor.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// A scalar if all `numbers` are equal, and otherwise a list along `axis`.
template <class T>
ConstantPtr parameter(const std::vector<T>& numbers, DType type, int rank, int axis) {
  const bool is_uniform = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  Dims shape = Dims::filled(is_uniform ? 0 : rank, 1);
  if (!is_uniform) shape[axis] = std::ssize(numbers);
  return with_element_type(type, [&]<class Element>(std::type_identity<Element>) {
    std::vector<Element> elements(shape.count());
    std::transform(numbers.begin(), numbers.begin() + shape.count(), elements.begin(),
                   [](T value) { return static_cast<Element>(value); });
    return Constant::stored(type, shape, copy_bytes(std::as_bytes(std::span(elements))));
  });
}

}  // namespace

Coding::Coding(const Table& tensor) : Coding(read_quantization(tensor), tensor_type(tensor), tensor_rank(tensor)) {}

Coding::Coding(const Quantization& quantization, DType type, int rank) {
  if (quantization.scales.empty()) return;
  scale_ = parameter(quantization.scales, DType::float32, rank, quantization.axis);
  zero_ = parameter(quantization.zero_points, type, rank, quantization.axis);
}

void Coding::require() const {
  if (!*this) invalid_model("an operand or the result has no scale, where a quantized tensor is expected");
}

bool Coding::is_per_tensor() const { return !*this || scale_->shape().rank() + zero_->shape().rank() == 0; }

Grid Coding::grid(Builder& builder) const {
  return *this ? Grid{builder.constant(scale_), builder.constant(zero_)} : Grid{};
}

Codings::operator bool() const {
  const auto has_grid = [](const Coding& coding) { return static_cast<bool>(coding); };
  return std::ranges::any_of(inputs, has_grid) || std::ranges::any_of(outputs, has_grid);
}

Codings Codings::required(std::initializer_list<size_t> indices) const {
  for (const size_t index : indices) inputs[index].require();
  outputs[0].require();
  return *this;
}

Quantized rearranged(Quantized x, const std::function<Value(Value)>& move) {
  x.integers = move(x.integers);
  for (Value* parameter : {&x.grid.scale, &x.grid.zero}) {
    if (*parameter && parameter->rank() > 0) *parameter = move(*parameter);
  }
  return x;
}

}  // namespace tercel::tflite
