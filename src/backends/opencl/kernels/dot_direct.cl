// Each item reads its own operands from global memory.
#define ADD_TERM(t, lane)                                                              \
  FOR_VECTORS {                                                                        \
    const sums_t weight = WEIGHT_TERM(WEIGHTS(k + t, id % across + j * across));       \
    FOR_PIXELS sums[i][j] = MULTIPLY_ADD((sums_t)(terms[i] lane), weight, sums[i][j]); \
  }

int images[PIXELS], rows[PIXELS], columns[PIXELS];
FOR_PIXELS {
  PIXEL_COORDINATES(own_pixel + i * down)
  images[i] = c0, rows[i] = c1, columns[i] = c2;
}
const bool is_even = depth % (parts * TERMS) == 0;
const int steps = (depth + parts * TERMS - 1) / (parts * TERMS);
for (int row_tap = 0; row_tap < row_taps; ++row_tap) {
  for (int column_tap = 0; column_tap < column_taps; ++column_tap) {
    int starts[PIXELS];
    bool is_inside[PIXELS];
    FOR_PIXELS {
      const int r = TAP(row, rows[i], row_tap), c = TAP(column, columns[i], column_tap);
      is_inside[i] = IS_INSIDE(row, r) && IS_INSIDE(column, c);
      starts[i] = PIXEL_AT(images[i], r, c, group * depth);
    }
    const int passed = (row_tap * column_taps + column_tap) * depth;
    const int turn = is_even ? part : (part - passed / TERMS) & (parts - 1);
    _Pragma("unroll 4") for (int step = 0; step < steps; ++step) {
      const int d = (step * parts + turn) * TERMS, k = passed + d;
      if (!is_even && d >= depth) continue;
      TERMS_T terms[PIXELS];
      FOR_PIXELS terms[i] = is_inside[i] ? PIXEL_TERM(TERMS_T, x_load(starts[i] + d * x_3)) : (TERMS_T)0;
#if TERMS == 4
      FOUR_TERMS(ADD_TERM)
#else
      ADD_TERM(0, )
#endif
    }
  }
}
