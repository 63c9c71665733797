COORDINATES
sums_t sum = 0;
for (int row_tap = 0; row_tap < row_taps; ++row_tap) {
  for (int column_tap = 0; column_tap < column_taps; ++column_tap) {
    const int r = TAP(row, c1, row_tap), c = TAP(column, c2, column_tap);
    const bool is_inside = IS_INSIDE(row, r) && IS_INSIDE(column, c);
    const sums_t pixel = is_inside ? PIXEL_TERM(WIDE(SUM), x_load(x_at(c0, r, c, c3))) : (sums_t)0;
    sum = MULTIPLY_ADD(pixel, WEIGHT_TERM(weights_load(weights_at(row_tap, column_tap, c3))), sum);
  }
}
FINISH_SUM(sum)
