// Each item reads its own operands from global memory.
#define ADD_TERM(t, lane)                                                       \
  FOR_VECTORS {                                                                 \
    const sums_t weight = WEIGHT_TERM(WEIGHTS(k + t, own_vector + j * across)); \
    FOR_PIXELS sums[i][j] = MULTIPLY_ADD(terms[i] lane, weight, sums[i][j]);    \
  }

OWN_PIXELS(own_pixel)
const bool is_even = depth % (parts * TERMS) == 0;
const int steps = (depth + parts * TERMS - 1) / (parts * TERMS);
for (int row_tap = 0; row_tap < row_taps; ++row_tap) {
  for (int column_tap = 0; column_tap < column_taps; ++column_tap) {
    const int passed = (row_tap * column_taps + column_tap) * depth;
    const int turn = is_even ? part : (part - passed / TERMS) & (parts - 1);
    _Pragma("unroll 4") for (int step = 0; step < steps; ++step) {
      const int d = (step * parts + turn) * TERMS, k = passed + d;
      if (!is_even && d >= depth) continue;
      TERMS_T terms[PIXELS];
      FOR_PIXELS terms[i] = PIXEL_TERM(TERMS_T, TERMS_OF(true, images[i], rows[i], columns[i], row_tap, column_tap, d));
#if TERMS == 4
      FOUR_TERMS(ADD_TERM)
#else
      ADD_TERM(0, )
#endif
    }
  }
}
