#define WEIGHT_SUMS weights_load(weights_at(row_taps, 0, c3))
COORDINATES
DECLARE_ENDS(1)
LOAD_ENDS(0)
sums_t sum = 0;
FOR_TAPS(row) {
  FOR_TAPS(column) {
    const int r = TAP(row, c1, row_tap), c = TAP(column, c2, column_tap);
    const bool is_inside = IS_INSIDE(row, r) && IS_INSIDE(column, c);
    const x_t pixel = LOAD_OR(NO_PIXEL, is_inside, x_at(c0, r, c, X_CHANNEL));
    const sums_t weight = WEIGHT_TERM(weights_load(weights_at(row_tap, column_tap, c3)));
    sum = MULTIPLY_ADD(PIXEL_TERM(WIDE(SUM), pixel), weight, sum);
  }
}
FINISH_SUM(0, sum)
