// A sum of an input and a weight loses the smaller one's last bits, so all are first brought to one size: each term
// and each channel of the weights when they are packed, and each pixel of the input when it is staged.
#include "backends/cpu/kernels/dot_loops.hpp"
#include "backends/cpu/kernels/factored/scaling.hpp"
#include "backends/cpu/kernels/folds.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Calls `work(weights, row, place)` for one vector of channels in each row, whose term is staged at `place`.
template <class Work>
HWY_INLINE void for_each_term(const FactoredPanel& panel, int64_t channel, const int32_t* offsets, int64_t depth,
                              const Work& work) {
  float* weights = panel.data + factored_header_rows * panel.width + channel;
  for (int64_t offset = 0; offset < depth; ++offset) {
    TERCEL_UNROLL
    for (int third = 0; third < 3; ++third, weights += panel.width)
      work(weights, third, offsets[offset] + third * lanes);
  }
}

// Leaves each channel's size in the panel's scales, and raises each term's in `sizes` to its largest share of those.
void measure(const FactoredPanel& panel, const int32_t* offsets, int64_t depth, float* sizes) {
  float* scales = panel.data + panel.width;
  for (int64_t channel = 0; channel < panel.width; channel += lanes) {
    Vec largest[]{zero(), zero(), zero()};
    for_each_term(panel, channel, offsets, depth,
                  [&](const float* weights, int third, int64_t /*place*/) TERCEL_INLINE_LAMBDA {
                    largest[third] = hn::Max(hn::Abs(Whole::load(weights)), largest[third]);
                  });
    Whole::store(power_below(hn::Max(largest[0], hn::Max(largest[1], largest[2]))), scales + channel);
  }
  for_each_term(panel, 0, offsets, depth, [&](const float* weights, int /*third*/, int64_t place) TERCEL_INLINE_LAMBDA {
    Vec largest = splat(sizes[place]);
    for (int64_t channel = 0; channel < panel.width; channel += lanes)
      largest = hn::Max(hn::Abs(Whole::load(weights + channel)) * reciprocal(Whole::load(scales + channel)), largest);
    sizes[place] = hn::ReduceMax(floats, largest);
  });
}

// `factors` are for each term. A channel's weights end with a root mean square like that of a staged pixel.
void rescale(const FactoredPanel& panel, int64_t channel, const int32_t* offsets, int64_t depth, const float* factors) {
  float* scales = panel.data + panel.width + channel;
  const Vec first = reciprocal(Whole::load(scales));
  const auto balanced = [&](const float* weights, int64_t place)
                            TERCEL_INLINE_LAMBDA { return Whole::load(weights) * first * splat(factors[place]); };
  Vec squares[]{zero(), zero(), zero()};
  for_each_term(panel, channel, offsets, depth,
                [&](const float* weights, int third, int64_t place) TERCEL_INLINE_LAMBDA {
                  const Vec weight = balanced(weights, place);
                  squares[third] = hn::MulAdd(weight, weight, squares[third]);
                });
  const Vec mean = (squares[0] + squares[1] + squares[2]) / splat(static_cast<float>(3 * depth));
  const Vec size = power_below(hn::Sqrt(mean) * splat(4));
  Vec last = zero();
  Vec start = zero();
  for_each_term(panel, channel, offsets, depth, [&](float* weights, int third, int64_t place) TERCEL_INLINE_LAMBDA {
    const Vec weight = balanced(weights, place) * reciprocal(size);
    Whole::store(weight, weights);
    if (third == 1) start = hn::NegMulAdd(last, weight, start);
    last = weight;
  });
  Whole::store(start, panel.data + channel);
  Whole::store(Whole::load(scales) * size, scales);
}

constexpr int staged_at_once = 4;

// Calls `work(terms, place)` with the balanced thirds of each block of four pixels.
template <class Work>
HWY_INLINE void for_each_block(const DotArgs& args, const float* (&inputs)[staged_at_once], const Work& work) {
  const auto* balances = static_cast<const float*>(args.weights);
  const int64_t left = args.channels % (3 * lanes);
  const int64_t third = (left + 2) / 3;
  const Part parts[]{Part(third), Part(least(third, left - third)), Part(most(left - 2 * third, 0))};
  const Whole wholes[3];
  int64_t place = 0;
  const auto visit = [&](int64_t at, int64_t step, const auto& used) TERCEL_INLINE_LAMBDA {
    Vec terms[staged_at_once][3];
    TERCEL_UNROLL
    for (int t = 0; t < 3; ++t, at += step) {
      const Vec balance = Whole::load(balances + place + t * lanes);
      TERCEL_UNROLL
      for (int p = 0; p < staged_at_once; ++p) {
        terms[p][t] = used[t].load(inputs[p] + at) * balance;
      }
    }
    work(terms, place);
    place += 3 * lanes;
  };
  for (int64_t run = 0; run < args.depth; ++run) {
    const int64_t end = args.offsets[run] + args.channels - left;
    for (int64_t at = args.offsets[run]; at < end; at += 3 * lanes) visit(at, lanes, wholes);
    if (left > 0) visit(end, third, parts);
  }
}

}  // namespace

void balance(const FactoredPanel* panels, int64_t count, const int32_t* offsets, int64_t depth, float* balances) {
  for (int64_t index = 0; index < count; ++index) measure(panels[index], offsets, depth, balances);
  const int64_t places = offsets[depth - 1] / (3 * lanes) * 3 * lanes + 3 * lanes;
  // Every other first term changes sign, so that the products of inputs with each other, which the sums carry until
  // the end, do not pile up.
  const auto sign_at = [](int64_t place) { return hn::OddEven(splat(place % (3 * lanes) == 0 ? -0.0F : 0), zero()); };
  for (int64_t at = 0; at < places; at += lanes)
    Whole::store(reciprocal(power_below(at_most(Whole::load(balances + at), splat(1)))) ^ sign_at(at), balances + at);
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t channel = 0; channel < panels[index].width; channel += lanes)
      rescale(panels[index], channel, offsets, depth, balances);
  }
  for (int64_t at = 0; at < places; at += lanes)
    Whole::store(reciprocal(hn::Abs(Whole::load(balances + at))) ^ sign_at(at), balances + at);
}

void stage_factors(const DotArgs& shared_args, float* staged, int64_t stride) {
  const DotArgs args = shared_args;  // a copy, which the stores cannot alias
  using Terms = Vec[staged_at_once][3];
  const auto max = [](Vec a, Vec b) TERCEL_INLINE_LAMBDA { return hn::Max(a, b); };
  Cursor cursor{args.input, args.left_in_row, 0, nullptr, 0};
  for (int64_t pixel = 0; pixel < args.pixels; pixel += staged_at_once) {
    const float* inputs[staged_at_once];
    float* rows[staged_at_once];
    next_pixels(args, cursor, inputs);
    TERCEL_UNROLL
    for (int p = 0; p < staged_at_once; ++p) {
      const bool exists = pixel + p < args.pixels;
      inputs[p] = exists ? inputs[p] : inputs[0];
      rows[p] = staged + (exists ? pixel + p : pixel) * stride;
    }
    Vec largest[]{zero(), zero(), zero(), zero()};
    for_each_block(args, inputs, [&](const Terms& terms, int64_t /*place*/) TERCEL_INLINE_LAMBDA {
      TERCEL_UNROLL
      for (int p = 0; p < staged_at_once; ++p)
        largest[p] = max(max(hn::Abs(terms[p][0]), hn::Abs(terms[p][1])), max(hn::Abs(terms[p][2]), largest[p]));
    });
    const Vec sizes = power_below(fold_four(largest, max));
    Vec factors[staged_at_once];
    spread_four(reciprocal(sizes), factors);
    Vec crossed[]{zero(), zero(), zero(), zero()};
    for_each_block(args, inputs, [&](Terms& terms, int64_t place) TERCEL_INLINE_LAMBDA {
      TERCEL_UNROLL
      for (int p = 0; p < staged_at_once; ++p) {
        TERCEL_UNROLL
        for (int t = 0; t < 3; ++t) Whole::store(terms[p][t] *= factors[p], rows[p] + place + t * lanes);
        crossed[p] = hn::NegMulAdd(terms[p][0], terms[p][1], crossed[p]);
      }
    });
    const Vec shifts = fold_four(crossed, [](Vec a, Vec b) TERCEL_INLINE_LAMBDA { return a + b; }) * sizes;
    const hn::Full128<float> four;
    hn::StoreInterleaved2(hn::ResizeBitCast(four, sizes), hn::ResizeBitCast(four, shifts), four,
                          staged + args.pixels * stride + 2 * pixel);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
