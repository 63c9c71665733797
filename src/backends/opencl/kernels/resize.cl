COORDINATES
#if ONLY_PICKS
FINISH(x_load(x_at(c0, row_firsts[c1], column_firsts[c2], c3)))
#else
WIDE(float) sum = 0;
for (int r = 0; r < row_taps; ++r) {
  WIDE(float) row = 0;
  for (int c = 0; c < column_taps; ++c) {
    const WIDE(float) pixel = CONVERT(WIDE(float), x_load(x_at(c0, row_firsts[c1] + r, column_firsts[c2] + c, c3)));
    row += column_taps == 1 ? pixel : column_weights[c2 * column_taps + c] * pixel;
  }
  sum += row_taps == 1 ? row : row_weights[c1 * row_taps + r] * row;
}
FINISH(sum)
#endif
