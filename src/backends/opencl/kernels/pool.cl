COORDINATES
WIDE(float) largest = -INFINITY;
WIDE(SUM) sum = 0;
int taps = 0;
for (int row_tap = 0; row_tap < row_taps; ++row_tap) {
  for (int column_tap = 0; column_tap < column_taps; ++column_tap) {
    const int r = TAP(row, c1, row_tap), c = TAP(column, c2, column_tap);
    const bool is_inside = IS_INSIDE(row, r) && IS_INSIDE(column, c);
    taps += COUNTS_PADDING ? r < row_count + row_after && c < column_count + column_after : is_inside;
    if (!is_inside) continue;
    const x_t pixel = x_load(x_at(c0, r, c, c3));
    largest = fmax(largest, CONVERT(WIDE(float), pixel));
    sum += CONVERT(WIDE(SUM), pixel);
  }
}
FINISH(IS_MAX ? largest : CONVERT(WIDE(float), sum) * exact_quotient(1, max(taps, 1)))
