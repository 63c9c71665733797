#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/factored/scaling.hpp"
#include "backends/cpu/kernels/float_tile.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <int Vectors>
class FactoredMath : public FloatTile<Vectors> {
 public:
  using Input = float;
  using Weight = float;
  static constexpr Reading reading = Reading::factored;

  HWY_INLINE FactoredMath(const DotArgs& args, const Sink& sink)
      : FloatTile<Vectors>(args, sink),
        header_(static_cast<const float*>(args.weights) - factored_header_rows * Vectors * lanes),
        sizes_(static_cast<const float*>(args.input) + args.pixels * args.pixel_stride) {}

  template <int Pixels>
  HWY_INLINE void start(Vec (&sums)[Pixels][Vectors], int64_t /*pixel*/) const {
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i)
      sums[i / Vectors][i % Vectors] = Whole::load(header_ + i % Vectors * lanes);
  }

  template <int Pixels>
  HWY_INLINE void finish(Vec (&sums)[Pixels][Vectors], int64_t pixel) const {
    const float* sizes = sizes_ + 2 * pixel;
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      const int p = i / Vectors;
      const int v = i % Vectors;
      const Vec sum = hn::MulAdd(sums[p][v], splat(sizes[2 * p]), splat(sizes[2 * p + 1]));
      sums[p][v] = hn::MulAdd(sum, Whole::load(header_ + (Vectors + v) * lanes), this->bias_[v]);
    }
    FloatTile<Vectors>::finish(sums, pixel);
  }

 private:
  const float* header_;
  const float* sizes_;
};

void factored_dot(const DotArgs& args, const Sink& sink) {
  DotArgs rows = args;
  const int64_t vectors = vectors_in(args.channels);
  rows.weights = static_cast<const float*>(args.weights) + factored_header_rows * vectors * lanes;
  dot_panel<FactoredMath, false, panel_vectors>(vectors, rows, sink);
}

}  // namespace

extern const FactoredKernels factored_kernels;
const FactoredKernels factored_kernels{
    .balance = balance, .stage = stage_factors, .dot = factored_dot, .triple_cycles = 1.1, .block_cycles = 12};

}  // namespace tercel::cpu::TERCEL_ISA
