#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Enough independent sums to keep every pipe busy.
constexpr int chains = registers - 4;

template <class Next>
HWY_INLINE float accumulate(int64_t count, const Next& next) {
  Vec sums[chains];
  TERCEL_UNROLL
  for (int i = 0; i < chains; ++i) sums[i] = splat(static_cast<float>(i));
  for (int64_t done = 0; done + chains * lanes <= count; done += chains * lanes) {
    TERCEL_UNROLL
    for (int i = 0; i < chains; ++i) sums[i] = next(sums[i], done + i * lanes);
  }
  TERCEL_UNROLL
  for (int i = 1; i < chains; ++i) sums[0] = sums[0] + sums[i];
  return hn::GetLane(sums[0]);
}

float multiply_at_peak(int64_t count) {
  return accumulate(count, [](Vec sum, int64_t /*at*/) { return hn::MulAdd(sum, splat(0.5F), splat(1)); });
}

float read_at_peak(const float* data, int64_t count) {
  return accumulate(count, [&](Vec sum, int64_t at) { return sum + Whole::load(data + at); });
}

}  // namespace

extern const IntegerKernels integer_kernels;
extern const Kernels kernels;
const Kernels kernels{.name = HWY_STR(TERCEL_ISA),
                      .lanes = lanes,
                      .panel_vectors = panel_vectors,
                      .has_pairs = has_pairs,
                      .has_halves = has_halves,
                      .reading = plain_reading,
                      .integers = &integer_kernels,
                      .words = &integer_kernels,
                      .has_fast_words = true,
                      .dot = dot,
                      .wide_dot = wide_dot,
                      .depthwise = depthwise,
                      .pool = pool,
                      .winograd_input = winograd_input,
                      .winograd_output = winograd_output,
                      .line_input = line_input,
                      .line_output = line_output,
                      .resample = resample,
                      .resample_bytes = resample_bytes,
                      .blend = blend,
                      .map = map,
                      .combine_bytes = combine_bytes,
                      .widen = widen,
                      .narrow = narrow,
                      .look_up = look_up,
                      .copy = copy,
                      .reduce = reduce,
                      .softmax = softmax,
                      .arg_max = arg_max,
                      .normalize = normalize,
                      .soften = soften,
                      .divide_sums = divide_sums,
                      .matrix_by_vector = matrix_by_vector,
                      .vector_by_matrix = vector_by_matrix,
                      .recur = recur,
                      .multiply_at_peak = multiply_at_peak,
                      .read_at_peak = read_at_peak};

}  // namespace tercel::cpu::TERCEL_ISA
