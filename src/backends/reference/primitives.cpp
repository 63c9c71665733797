#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backends/reference/arithmetic.hpp"
#include "backends/reference/compute.hpp"
#include "backends/reference/expression.hpp"
#include "base/error.hpp"
#include "tensor/element.hpp"

namespace tercel::reference {
namespace {

// The value that no element of `type` lies beyond.
template <class T>
T bound(DType type, bool upper) {
  if constexpr (std::is_integral_v<T>) {
    return !upper ? std::numeric_limits<T>::min() : type == DType::boolean ? 1 : std::numeric_limits<T>::max();
  } else {
    return static_cast<T>((upper ? 1 : -1) * std::numeric_limits<double>::infinity());
  }
}

void compute(const Reduce& reduce, Inputs in, const Array& out) {
  const Lines lines(in[0].shape(), reduce.first, reduce.last);
  with_element_type(in[0].type, [&]<class T>(std::type_identity<T>) {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;  // integers wrap
    for (int64_t line = 0; line < lines.count(); ++line) {
      Wide total = reduce.kind == Reduction::product ? 1 : 0;
      T extreme = bound<T>(out.type, reduce.kind == Reduction::min);
      for (int64_t i = 0; i < lines.length; ++i) {
        const T x = in[0].origin<T>()[lines.position(line, i)];
        total = reduce.kind == Reduction::product ? total * static_cast<Wide>(x) : total + static_cast<Wide>(x);
        if (std::isnan(static_cast<double>(x)) || (reduce.kind == Reduction::min ? x < extreme : x > extreme))
          extreme = x;
      }
      if (reduce.kind == Reduction::mean) total /= static_cast<Wide>(lines.length);
      if (out.type != in[0].type) {
        out.origin<float>()[line] = static_cast<float>(static_cast<int64_t>(total));
      } else {
        out.origin<T>()[line] = reduce.kind >= Reduction::min ? extreme : static_cast<T>(total);
      }
    }
  });
}

void compute(const ArgExtreme& extreme, Inputs in, const Array& out) {
  const Lines lines(in[0].shape(), extreme.axis, extreme.axis + 1);
  with_element_type(in[0].type, [&]<class T>(std::type_identity<T>) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      int64_t best = 0;
      for (int64_t i = 1; i < lines.length; ++i) {
        const T x = in[0].origin<T>()[lines.position(line, i)];
        const T leader = in[0].origin<T>()[lines.position(line, best)];
        if ((extreme.largest ? x > leader : x < leader) || (extreme.last_of_equals && x == leader)) best = i;
      }
      out.origin<int64_t>()[line] = best;
    }
  });
}

void compute(const Softmax& softmax, Inputs in, const Array& out) {
  const Lines lines(out.shape(), softmax.axis, softmax.axis + 1);
  for (int64_t line = 0; line < lines.count(); ++line) {
    const auto x = [&](int64_t i) -> double { return in[0].origin<float>()[lines.position(line, i)]; };
    double largest = x(0);
    double sum = 0;
    for (int64_t i = 0; i < lines.length; ++i) largest = std::max(largest, x(i));
    for (int64_t i = 0; i < lines.length; ++i) sum += std::exp(x(i) - largest);
    for (int64_t i = 0; i < lines.length; ++i) {
      out.origin<float>()[lines.position(line, i)] = static_cast<float>(std::exp(x(i) - largest) / sum);
    }
  }
}

void copy_into(const Array& piece, const Array& whole, const Dims& origin) {
  copy_elements(piece, {whole.type, {piece.shape(), whole.layout.strides, whole.layout.position(origin)}, whole.data});
}

void compute(const Pad& pad, Inputs in, const Array& out) {
  copy_elements({out.type, {out.shape(), Dims::filled(out.layout.rank(), 0), in[1].layout.offset}, in[1].data}, out);
  copy_into(in[0], out, pad.before);
}

void compute(const Concat& concat, Inputs in, const Array& out) {
  Dims origin = Dims::filled(out.layout.rank(), 0);
  for (const Array& piece : in) {
    copy_into(piece, out, origin);
    origin[concat.axis] += piece.shape()[concat.axis];
  }
}

void compute(const RunningSum& sum, Inputs in, const Array& out) {
  const Lines lines(out.shape(), sum.axis, sum.axis + 1);
  const int64_t inner = lines.inner;
  const int64_t size = lines.length * inner;
  with_element_type(out.type, [&]<class T>(std::type_identity<T>) {
    const auto add = [](Term<T> a, Term<T> b) { return static_cast<T>(a + b); };
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      const T* x = in[0].origin<T>() + outer * size;
      T* y = out.origin<T>() + outer * size;
      if (inner == 1) {
        std::partial_sum(x, x + size, y, add);
        continue;
      }
      std::copy_n(x, inner, y);
      for (int64_t at = inner; at < size; at += inner) {
#pragma omp simd
        for (int64_t i = at; i < at + inner; ++i) y[i] = add(y[i - inner], x[i]);
      }
    }
  });
}

// SplitMix64, whose numbers can each be had without those before it.
void compute(const Random& /*random*/, Inputs in, const Array& out) {
  const auto number = [](uint64_t seed, uint64_t index) {
    uint64_t x = seed + (index + 1) * 0x9E3779B97F4A7C15U;
    x = (x ^ x >> 30U) * 0xBF58476D1CE4E5B9U;
    x = (x ^ x >> 27U) * 0x94D049BB133111EBU;
    return x ^ x >> 31U;
  };
  const uint64_t seed = number(0, *in[0].origin<uint64_t>());
  for (int64_t i = 0, count = out.shape().count(); i < count; ++i) {
    out.origin<float>()[i] = static_cast<float>(static_cast<int32_t>(number(seed, i) >> 40U | 1U)) * 0x1p-24F;
  }
}

void compute(const Lookup& /*lookup*/, Inputs in, const Array& out) {
  with_element_type(out.type, [&]<class T>(std::type_identity<T>) {
    std::transform(in[0].origin<uint8_t>(), in[0].origin<uint8_t>() + out.shape().count(), out.origin<T>(),
                   [&](uint8_t bits) { return in[1].origin<T>()[bits]; });
  });
}

void compute(const Custom& custom, Inputs in, const Array& out) { (*custom.function)(in, out); }

void compute(const Copy& /*copy*/, Inputs in, const Array& out) { copy_elements(in[0], out); }

// Inputs, constants and views hold no work, and a Map only that of its expression.
template <class P>
  requires std::is_same_v<P, Input> || std::is_same_v<P, Known> || std::is_same_v<P, View> || std::is_same_v<P, Map>
void compute(const P& /*primitive*/, Inputs /*in*/, const Array& /*out*/) {}

}  // namespace

void evaluate_through(const Node& node, Inputs inputs, const Array& result, const Array& output) {
  std::visit([&](const auto& primitive) { compute(primitive, inputs, result); }, node.primitive);
  if (!node.expression.empty()) evaluate_expression(node.expression, inputs, result, output);
}

}  // namespace tercel::reference
