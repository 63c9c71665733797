// One of Winograd's transforms, M X M', for one channel of one tile: from the image to `points`, or from them back.
COORDINATES
#define POINTS (TILE + 2)
const int tile = (c0 * n1 + c1) * n2 + c2, top = c1 * TILE, left = c2 * TILE;
#define POINT(r, c) points[points_at((r) * POINTS + (c), tile, 0, c3)]
#if IS_INPUT
#define RESULTS POINTS
#define READ(r, c)                                                                        \
  LOAD_OR(0, IS_INSIDE(row, TAP(row, top, r)) && IS_INSIDE(column, TAP(column, left, c)), \
          x_at(c0, TAP(row, top, r), TAP(column, left, c), c3))
#define WRITE(r, c, sum) POINT(r, c) = sum;
#else
#define RESULTS TILE
#define READ POINT
#define AT(r, c) const int c1 = min(top + r, rows - 1), c2 = min(left + c, columns - 1), slot = r * TILE + c;
#define WRITE(r, c, sum) if (top + r < rows && left + c < columns) { AT(r, c) FINISH_SUM(slot, sum) }
DECLARE_ENDS(TILE * TILE)
FOR(r, TILE) FOR(c, TILE) { AT(r, c) LOAD_ENDS(slot) }
#endif

const float matrix[RESULTS][POINTS] = {MATRIX};
float halfway[RESULTS][POINTS] = {{0}};
FOR(i, POINTS) FOR(j, POINTS) {
  const float value = READ(i, j);
  FOR(r, RESULTS) if (matrix[r][i] != 0) halfway[r][j] = mad(matrix[r][i], value, halfway[r][j]);
}
FOR(r, RESULTS) FOR(c, RESULTS) {
  float sum = 0;
  FOR(j, POINTS) if (matrix[c][j] != 0) sum = mad(matrix[c][j], halfway[r][j], sum);
  WRITE(r, c, sum)
}
