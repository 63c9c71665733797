// A Dot's kernel is this, then dot_direct.cl or dot_staged.cl, and then dot.cl. schedule.hpp tells how the work is
// shared. An item's pixels are `down` apart and its vectors `across` apart, so that neighbouring items read
// neighbouring weights. Tiles past the edge repeat the last pixel or vector, but store nothing.
#define FOR_PIXELS UNROLLED for (int i = 0; i < PIXELS; ++i)
#define FOR_VECTORS UNROLLED for (int j = 0; j < VECTORS; ++j)
#define FOUR_TERMS(action) action(0, .s0) action(1, .s1) action(2, .s2) action(3, .s3)
#if TERMS == 4
#define TERMS_T JOIN(SUM, 4)
#else
#define TERMS_T SUM
#endif

const int id = get_local_id(0), tiles = across * down, part = id / tiles, own_pixel = id / across % down;
int tile = get_group_id(0);
const int first_pixel = tile % pixel_tiles * down * PIXELS;
tile /= pixel_tiles;
const int first_output = tile % output_tiles * across * VECTORS * WIDTH;
tile /= output_tiles;
const int matrix = tile / groups, group = tile % groups;

// These take a number within the work-group's tile.
#define PIXEL_COORDINATES(number)                                              \
  const int pixel = matrix * pixels + min(first_pixel + (number), pixels - 1); \
  const int c0 = pixel / n2 / n1, c1 = pixel / n2 % n1, c2 = pixel % n2;
#define OUTPUT(vector) (first_output + (vector) * WIDTH)
#define WEIGHTS(k, vector)                  \
  weights_load(weights_at(matrix, group, k, \
      outputs % (across * VECTORS * WIDTH) == 0 ? OUTPUT(vector) : min(OUTPUT(vector), outputs - WIDTH)))

#if LOCAL_VECTORS
local sums_t shared[LOCAL_VECTORS];
#endif
sums_t sums[PIXELS][VECTORS];
FOR_PIXELS FOR_VECTORS sums[i][j] = 0;
