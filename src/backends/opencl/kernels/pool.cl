COORDINATES
WIDE(float) largest = -INFINITY;
WIDE(SUM) sum = 0;
int taps = 0;
FOR_TAPS(row) {
  FOR_TAPS(column) {
    const int r = TAP(row, c1, row_tap), c = TAP(column, c2, column_tap);
    const bool is_inside = IS_INSIDE(row, r) && IS_INSIDE(column, c);
    taps += COUNTS_PADDING ? r < row_count + row_after && c < column_count + column_after : is_inside;
    const x_t pixel = LOAD_OR(0, is_inside, x_at(c0, r, c, c3));
    largest = is_inside ? fmax(largest, CONVERT(WIDE(float), pixel)) : largest;
    sum += CONVERT(WIDE(SUM), pixel);
  }
}
FINISH(IS_MAX ? largest : CONVERT(WIDE(float), sum) * exact_quotient(1, max(taps, 1)))
