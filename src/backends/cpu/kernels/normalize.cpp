// Layer norm and RMS norm. The mean is taken out before anything is squared, so a large one costs no accuracy.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/folds.hpp"

namespace tercel::cpu::TERCEL_ISA {

void normalize(const NormalizeArgs& shared_args) {
  const NormalizeArgs args = shared_args;  // a copy, which the stores cannot alias
  const Vec length = splat(static_cast<float>(args.length));
  for (int64_t row = 0; row < args.rows; ++row) {
    const float* input = args.input.data + row * args.input.row_stride;
    float* output = args.output.data + row * args.output.row_stride;
    Vec mean = zero();
    const auto centred = [&](int64_t at, const auto& used)
                             TERCEL_INLINE_LAMBDA { return used.load(input + at) - mean; };
    if (args.centres) {
      mean = splat(*input);  // so that a row of equal values has exactly that mean
      mean += fold_line<Fold::sum>(args.length, centred) / length;
    }
    const Vec squares = fold_line<Fold::sum>(args.length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      return centred(at, used) * centred(at, used);
    });
    const Vec factor = splat(1) / hn::Sqrt(squares / length + splat(args.epsilon));
    for_each_vector(args.length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      used.store(hn::MulAdd(centred(at, used) * factor, used.load(args.scale + at), used.load(args.shift + at)),
                 output + at);
    });
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
