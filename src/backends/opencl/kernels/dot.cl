// schedule.hpp tells how the work is shared. An item's pixels are `down` apart and its vectors `across` apart, so that
// neighbouring items read neighbouring weights. Tiles past the edge repeat the last pixel or vector, but store nothing.
#if TERMS == 4
#define TERMS_T JOIN(SUM, 4)
#define FOR_TERMS(action) action(0, .s0) action(1, .s1) action(2, .s2) action(3, .s3)
#else
#define TERMS_T SUM
#define FOR_TERMS(action) action(0, )
#endif
#define FOR_PIXELS UNROLLED for (int i = 0; i < PIXELS; ++i)
#define FOR_VECTORS UNROLLED for (int j = 0; j < VECTORS; ++j)

const int id = get_local_id(0), tiles = across * down, part = id / tiles;
int tile = get_group_id(0);
const int first_pixel = tile % pixel_tiles * down * PIXELS + id / across % down;
tile /= pixel_tiles;
const int first_output = (tile % output_tiles * across * VECTORS + id % across) * WIDTH;
tile /= output_tiles;
const int matrix = tile / groups, group = tile % groups;

#define OUTPUT(j) (first_output + (j) * across * WIDTH)
#define PIXEL_COORDINATES(i)                                                     \
  const int pixel = matrix * pixels + min(first_pixel + (i) * down, pixels - 1); \
  const int c0 = pixel / n2 / n1, c1 = pixel / n2 % n1, c2 = pixel % n2;
#define STORE(i, j, sum)                                               \
  if (first_pixel + (i) * down < pixels && OUTPUT(j) < outputs) {      \
    PIXEL_COORDINATES(i)                                               \
    const int c3 = group * outputs + OUTPUT(j);                        \
    FINISH_SUM(sum)                                                    \
  }

sums_t sums[PIXELS][VECTORS];
int images[PIXELS], rows[PIXELS], columns[PIXELS];
FOR_PIXELS {
  PIXEL_COORDINATES(i)
  images[i] = c0, rows[i] = c1, columns[i] = c2;
  FOR_VECTORS sums[i][j] = 0;
}

const int steps = (depth + parts * TERMS - 1) / (parts * TERMS);
for (int row_tap = 0; row_tap < row_taps; ++row_tap) {
  for (int column_tap = 0; column_tap < column_taps; ++column_tap) {
    int starts[PIXELS];
    bool is_inside[PIXELS];
    FOR_PIXELS {
      const int r = TAP(row, rows[i], row_tap), c = TAP(column, columns[i], column_tap);
      is_inside[i] = IS_INSIDE(row, r) && IS_INSIDE(column, c);
      starts[i] = PIXEL_AT(images[i], r, c) + group * depth * x_3;
    }
    _Pragma("unroll 4") for (int step = 0; step < steps; ++step) {
      const int d = (step * parts + part) * TERMS;
      if (depth % (parts * TERMS) != 0 && d >= depth) continue;
      TERMS_T terms[PIXELS];
      FOR_PIXELS terms[i] = is_inside[i] ? PIXEL_TERM(TERMS_T, x_load(starts[i] + d * x_3)) : (TERMS_T)0;
#define ADD_TERM(t, lane)                                                                                    \
  FOR_VECTORS {                                                                                              \
    const int output = outputs % (across * VECTORS * WIDTH) == 0 ? OUTPUT(j) : min(OUTPUT(j), outputs - WIDTH); \
    const sums_t weight = WEIGHT_TERM(weights_load(weights_at(matrix, group, row_tap, column_tap, d + t, output))); \
    FOR_PIXELS sums[i][j] = MULTIPLY_ADD((sums_t)(terms[i] lane), weight, sums[i][j]);                       \
  }
      FOR_TERMS(ADD_TERM)
    }
  }
}

#if IS_SPLIT
// Each part then adds up, and finishes, some of the tile's pixels.
local sums_t shared[PIXELS][GROUP];
FOR_VECTORS {
  if (j > 0) barrier(CLK_LOCAL_MEM_FENCE);
  FOR_PIXELS shared[i][id] = sums[i][j];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = part; i < PIXELS; i += parts) {
    sums_t sum = 0;
    for (int p = 0; p < parts; ++p) sum += shared[i][p * tiles + id % tiles];
    STORE(i, j, sum)
  }
}
#else
FOR_PIXELS FOR_VECTORS STORE(i, j, sums[i][j])
#endif
