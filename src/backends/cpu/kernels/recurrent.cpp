// A tile is one vector of units, with all its gates, for a few rows of the batch. The state lies in whole vectors, so
// that the next step's loads can be served from this one's stores.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <int Gates, int Rows>
HWY_INLINE void add_state(Vec (&sums)[Rows][Gates], const float* h, int64_t row_stride, const float* weights) {
  TERCEL_UNROLL
  for (int gate = 0; gate < Gates; ++gate) {
    const Vec weight = Whole::load(weights + gate * lanes);
    TERCEL_UNROLL
    for (int row = 0; row < Rows; ++row)
      sums[row][gate] = hn::MulAdd(splat(h[row * row_stride]), weight, sums[row][gate]);
  }
}

template <int Gates, int Rows>
HWY_INLINE void recur_tile(const RecurrentArgs& args, int64_t step, int64_t first_row, int64_t vector) {
  const int64_t units = args.units;
  const int64_t stride = vectors_in(units) * lanes;
  const int64_t unit = vector * lanes;
  const Part used(least(lanes, units - unit));
  const auto state = [&](int64_t part) { return args.state + (part * args.batch + first_row) * stride; };
  const float* h = state(step & 1);
  const float* gates = args.gates.data + step * args.gates.row_stride + first_row * args.gates.column_stride + unit;
  const auto gate_input = [&](int row, int gate) TERCEL_INLINE_LAMBDA {
    return used.load(gates + row * args.gates.column_stride + gate * units);
  };

  // A lone row takes its terms in turn on two sets of sums, since the next step waits for them.
  constexpr int sets = Rows == 1 ? 2 : 1;
  Vec sums[sets][Rows][Gates];
  TERCEL_UNROLL
  for (int i = 0; i < Rows * Gates; ++i) {
    sums[sets - 1][i / Gates][i % Gates] = zero();
    sums[0][i / Gates][i % Gates] =
        Gates == 3 && i % Gates == 2 ? used.load(args.bias + unit) : gate_input(i / Gates, i % Gates);
  }
  const float* weights = args.weights + unit * units * Gates;
  int64_t k = 0;
  for (; k + sets <= units; k += sets) {
    TERCEL_UNROLL
    for (int set = 0; set < sets; ++set) add_state(sums[set], h + k + set, stride, weights + (k + set) * Gates * lanes);
  }
  if (k < units) add_state(sums[0], h + k, stride, weights + k * Gates * lanes);

  TERCEL_UNROLL
  for (int row = 0; row < Rows; ++row) {
    const auto sum = [&](int gate) TERCEL_INLINE_LAMBDA {
      return sets == 1 ? sums[0][row][gate % Gates] : sums[0][row][gate % Gates] + sums[sets - 1][row][gate % Gates];
    };
    const int64_t at = row * stride + unit;
    Vec result;
    if constexpr (Gates == 1) {
      result = tanh(sum(0));
    } else if constexpr (Gates == 3) {
      const Vec fresh = tanh(gate_input(row, 2) + sum(2) / sigmoid_denominator(sum(1)));
      result = hn::MulAdd(sigmoid(sum(0)), Whole::load(h + at) - fresh, fresh);
    } else {
      const Vec unbounded =
          hn::MulAdd(sigmoid(sum(0)), tanh(sum(2)), Whole::load(state(2) + at) / sigmoid_denominator(sum(1)));
      const Vec c = clamp(unbounded, splat(-args.limit), splat(args.limit));
      Whole::store(c, state(2) + at);
      result = sigmoid(sum(3)) * tanh(c);
    }
    Whole::store(result, state(~step & 1) + at);
    used.store(result,
               args.output.data + step * args.output.row_stride + (first_row + row) * args.output.column_stride + unit);
  }
}

template <int Gates>
void recur_steps(RecurrentArgs args) {
  constexpr int rows = registers / 8;
  for (int64_t step = args.first_step; step < args.last_step; ++step) {
    for (int64_t vector = args.first_vector; vector < args.last_vector; ++vector) {
      int64_t row = args.first_row;
      for (; row + rows <= args.last_row; row += rows) recur_tile<Gates, rows>(args, step, row, vector);
      for (; row < args.last_row; ++row) recur_tile<Gates, 1>(args, step, row, vector);
    }
  }
}

}  // namespace

void recur(const RecurrentArgs& args) {
  (args.gate_count == 1 ? recur_steps<1> : args.gate_count == 3 ? recur_steps<3> : recur_steps<4>)(args);
}

}  // namespace tercel::cpu::TERCEL_ISA
