#include "backends/cpu/integer_form.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include "backends/cpu/constant_keys.hpp"
#include "backends/cpu/tape.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

// The largest sum of |element - zero| over the elements whose number, divided by `inner`, leaves one remainder modulo
// `outputs`.
double largest_sum(const Constant& constant, int32_t zero, int64_t outputs, int64_t inner) {
  return kept_answer<double>(constant, {key_of(Kept::largest_sum), zero, outputs, inner}, [&] {
    std::vector<double> sums(outputs);
    const Constant::Elements elements = constant.elements();
    with_element_type(constant.type(), [&]<class T>(std::type_identity<T>) {
      for (int64_t i = 0, count = constant.shape().count(); i < count; ++i) {
        sums[i / inner % outputs] +=
            std::abs(static_cast<double>(reinterpret_cast<const T*>(elements.get())[i]) - zero);
      }
    });
    return std::ranges::max(sums);
  });
}

// Whether no scaled sum of the node, whose image is of bytes, can pass an int32.
bool scales_within_int32(const Context& context, const Node& node) {
  const Known* known_scales = context.node(node.inputs[3]).as<Known>();
  const Known* known_bias = context.node(node.inputs[2]).as<Known>();
  if (!known_scales) return false;
  const auto all_channels = [&](const auto& holds) {
    const Constant::Elements scales = known_scales->constant->elements();
    return std::ranges::all_of(std::views::iota(int64_t{0}, node.shape[3]), [&](int64_t channel) {
      return holds(channel, std::abs(reinterpret_cast<const float*>(scales.get())[channel]));
    });
  };
  const auto are_below_one = [&] { return all_channels([](int64_t /*channel*/, float scale) { return scale < 1; }); };
  if (kept_answer<bool>(*known_scales->constant, {key_of(Kept::is_below_one)}, are_below_one)) return true;
  if (!known_bias) return false;
  // A channel that is all but dead may have a large scale.
  const Node& weights = context.node(node.inputs[1]);
  const auto products = static_cast<double>(weights.shape.count()) / static_cast<double>(node.shape[3]) * 255 * 255;
  const Constant::Elements bias = known_bias->constant->elements();
  return all_channels([&](int64_t channel, float scale) {
    const double start = reinterpret_cast<const int32_t*>(bias.get())[channel];
    return scale < 1 || scale * (products + std::abs(start)) < 0x1p30;
  });
}

}  // namespace

bool has_integer_kernel(const Graph& graph, const Node& node) {
  const Known* weights = graph[node.inputs[1]].as<Known>();
  if (graph[node.inputs[0]].type != DType::int16) return weights != nullptr || node.as<Dot>() != nullptr;
  const Known* bias = graph[node.inputs[2]].as<Known>();
  const IntegerSum& sum = *node.integer_sum();
  if (!weights || !bias || !sum.is_scaled) return false;
  const int64_t outputs = node.shape[3];
  const int64_t inner = node.as<Dot>() ? weights->constant->shape().slice(2, 5).count() : 1;
  return largest_sum(*weights->constant, sum.weight_zero, outputs, inner) * (32768 + std::abs(sum.image_zero)) +
             largest_sum(*bias->constant, 0, outputs, 1) <=
         std::numeric_limits<int32_t>::max();
}

void fill_integers(std::byte* data, int64_t count, int64_t bytes, int32_t value) {
  if (bytes == 1 || value == 0) {
    std::fill_n(data, count * bytes, static_cast<std::byte>(value));
    return;
  }
  // Doubling what is there lets the C library's vectors do the work.
  auto* words = reinterpret_cast<int16_t*>(data);
  std::fill_n(words, std::min<int64_t>(count, 16), static_cast<int16_t>(value));
  for (int64_t done = 16; done < count; done *= 2) std::copy_n(words, std::min(done, count - done), words + done);
}

IntegerForm::IntegerForm(const Context& context, const Node& node)
    : kernels_(context.node(node.inputs[0]).type == DType::int16 ? *context.kernels.words : *context.kernels.integers),
      sum_(*node.integer_sum()),
      image_type_(context.node(node.inputs[0]).type),
      has_signed_weights_(context.node(node.inputs[1]).type == DType::int8) {
  packs_bytes_ =
      sum_.is_scaled && size_of(node.type) == 1 && image_type_ != DType::int16 && scales_within_int32(context, node);
  if (image_type_ != DType::int16) return;
  const Constant& bias = *context.node(node.inputs[2]).as<Known>()->constant;
  narrow_bias_ = bias.packed({key_of(Kept::narrow_bias)}, [&] {
    const auto memory = allocate_bytes(node.shape[3] * int64_t{sizeof(int32_t)});
    std::copy_n(reinterpret_cast<const int64_t*>(bias.elements().get()), node.shape[3],
                reinterpret_cast<int32_t*>(memory.get()));
    return memory;
  });
}

void IntegerForm::fill_terms(std::byte* terms, int64_t count) const {
  if (count > 0) call(fill_integers, terms, count, term_bytes(), zero_term());
}

IntegerSink IntegerForm::sink(const Epilogue& epilogue, const Operands& operands, int64_t row, int64_t column,
                              int64_t channel) const {
  const std::byte* bias = narrow_bias_ ? narrow_bias_.get() : operands.inputs[2].data;
  return {.data = operands.output.at<std::byte>(row, column, channel),
          .pixel_stride = operands.output.pixel_stride,
          .bias = reinterpret_cast<const int32_t*>(bias) + channel,
          .scales = sum_.is_scaled ? operands.inputs[3].at(0, 0, 0) + channel : nullptr,
          .quantizer = sum_.is_scaled ? epilogue.quantizer() : Quantizer{Element::int32},
          .packing = packs_bytes_ ? byte_packing(epilogue.quantizer()) : BytePacking{}};
}

}  // namespace tercel::cpu
