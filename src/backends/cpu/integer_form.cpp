#include "backends/cpu/integer_form.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <vector>

#include "backends/cpu/constant_keys.hpp"
#include "backends/cpu/tape.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

constexpr int64_t most_outliers = 256;

// The largest sum of |element - zero| along the first and last axes of [any, outputs, inner].
double largest_sum(const Constant& constant, int32_t zero, int64_t outputs, int64_t inner) {
  return kept_answer<double>(constant, {key_of(Kept::largest_sum), zero, outputs, inner}, [&] {
    std::vector<double> sums(outputs);
    const Constant::Elements elements = constant.elements();
    with_element_type(constant.type(), [&]<class T>(std::type_identity<T>) {
      const auto* line = reinterpret_cast<const T*>(elements.get());
      for (int64_t index = 0; index < constant.shape().count() / inner; ++index, line += inner) {
        sums[index % outputs] += std::transform_reduce(line, line + inner, 0.0, std::plus(),
                                                       [&](T x) { return std::abs(static_cast<double>(x) - zero); });
      }
    });
    return std::ranges::max(sums);
  });
}

// The largest distance of an integer of `type` from `zero`.
int32_t reach_of(DType type, int32_t zero) {
  const auto [lowest, highest] = integer_range(type);
  return static_cast<int32_t>(std::max(zero - lowest, highest - zero));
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
  return has_sums_below(graph, node, 0x1p31 - largest_sum(*bias->constant, 0, node.shape[3], 1));
}

bool has_sums_below(const Graph& graph, const Node& node, double limit) {
  const Constant& weights = *graph[node.inputs[1]].as<Known>()->constant;
  const IntegerSum& sum = *node.integer_sum();
  const int64_t outputs = node.shape[3];
  const int64_t terms = weights.shape().count() / outputs;
  limit /= reach_of(graph[node.inputs[0]].type, sum.image_zero);
  return static_cast<double>(terms) * reach_of(weights.type(), sum.weight_zero) < limit ||
         largest_sum(weights, sum.weight_zero, outputs, node.as<Dot>() ? weights.shape().slice(2, 5).count() : 1) <
             limit;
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

IntegerForm::IntegerForm(const Context& context, const Node& node, bool takes_words)
    : kernels_(takes_words || context.node(node.inputs[0]).type == DType::int16 ? *context.kernels.words
                                                                                : *context.kernels.integers),
      sum_(*node.integer_sum()),
      image_type_(context.node(node.inputs[0]).type),
      has_signed_weights_(context.node(node.inputs[1]).type == DType::int8) {
  if (context.flipped[node.inputs[0]]) {
    image_type_ = DType::uint8;
    sum_.image_zero += 128;
  }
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

int32_t IntegerForm::largest_weight() const {
  return reach_of(has_signed_weights_ ? DType::int8 : DType::uint8, sum_.weight_zero);
}

std::optional<std::vector<Outlier>> IntegerForm::outliers(const Constant& weights) const {
  using Answer = std::optional<std::vector<Outlier>>;
  if (weight_shift() == 0) return Answer(std::in_place);
  return kept_answer<Answer>(weights, {key_of(Kept::outliers), sum_.weight_zero}, [&]() -> Answer {
    constexpr int64_t block = 64;
    const Constant::Elements elements = weights.elements();
    const auto* bytes = reinterpret_cast<const uint8_t*>(elements.get());
    const int64_t count = weights.shape().count();
    // Wrapping arithmetic takes the bytes that do fit to 0 .. 255 - |shift|, in a loop that the compiler vectorises.
    const auto first_fitting = static_cast<uint8_t>(sum_.weight_zero - 128 - std::min(weight_shift(), 0));
    const auto is_beyond = [&, span = static_cast<uint8_t>(255 - std::abs(weight_shift()))](uint8_t byte) {
      return static_cast<uint8_t>(byte - first_fitting) > span;
    };
    std::vector<Outlier> found;
    for (int64_t first = 0; first < count; first += block) {
      uint8_t any = first + block > count ? 1 : 0;
      if (any == 0) {
        for (int64_t i = 0; i < block; ++i) any |= is_beyond(bytes[first + i]) ? 1 : 0;
      }
      for (int64_t index = first; any != 0 && index < std::min(first + block, count); ++index) {
        if (is_beyond(bytes[index])) found.push_back({index, weight(bytes, index)});
      }
      if (std::ssize(found) > most_outliers) return std::nullopt;
    }
    return found;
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
          .packing = packs_bytes_ ? epilogue.packing() : BytePacking{}};
}

}  // namespace tercel::cpu
