// A backend that takes softmax along the last axis, and leaves all else to the next device.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tercel/backend.hpp>

namespace {

void softmax(std::span<const float> x, float* y) {
  const float largest = std::ranges::max(x);
  std::ranges::transform(x, y, [&](float value) { return std::exp(value - largest); });
  const float sum = std::reduce(y, y + x.size());
  std::transform(y, y + x.size(), y, [&](float value) { return value / sum; });
}

class SoftmaxBackend final : public tercel::CustomBackend {
 public:
  std::string name() const override { return "example"; }

  std::string refusal(const tercel::BackendNode& node) const override {
    if (node.primitive != "softmax") return "it has only softmax";
    if (node.output.type != tercel::DType::float32) return "it has only float32";
    if (!node.expression.empty()) return "it cannot apply an expression";
    if (std::get<int64_t>(node.attributes.at("axis")) + 1 != std::ssize(node.output.shape)) {
      return "it has only the last axis";
    }
    return {};
  }

  Kernel compile(const tercel::BackendNode& node) const override {
    const std::vector<int64_t>& shape = node.output.shape;
    const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    return [count, length = shape.back()](std::span<const void* const> inputs, void* output) {
      const std::span x(static_cast<const float*>(inputs[0]), count);
      for (int64_t first = 0; first < count; first += length) {
        softmax(x.subspan(first, length), static_cast<float*>(output) + first);
      }
    };
  }
};

}  // namespace

const tercel::CustomBackend* tercel_backend_v1() {
  static const SoftmaxBackend backend;
  return &backend;
}
