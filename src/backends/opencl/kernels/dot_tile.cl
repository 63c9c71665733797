// A Dot's kernel is this, then dot_direct.cl, dot_staged.cl or dot_tensor.cl, and then dot.cl. schedule.hpp tells how
// the work is shared. An item's pixels are `down` apart and its vectors `across` apart, so that neighbouring items read
// neighbouring weights. Tiles past the edge repeat the last pixel or vector, but store nothing.
#define FOR_PIXELS UNROLLED for (int i = 0; i < PIXELS; ++i)
#define FOR_VECTORS UNROLLED for (int j = 0; j < VECTORS; ++j)
#define FOUR_TERMS(action) action(0, .s0) action(1, .s1) action(2, .s2) action(3, .s3)
#if TERMS == 4
#define TERMS_T JOIN(SUM, 4)
#else
#define TERMS_T SUM
#endif

const int id = OWN_ITEM, tiles = across * down, part = id / tiles;
#if STAGES
// A warp is 8 down and 4 across.
const int own_vector = id / 32 % (across / 4) * 4 + id / 8 % 4;
const int own_pixel = id / (8 * across) * 8 % down + id % 4 * 2 + id / 4 % 2;
#else
const int own_vector = id % across, own_pixel = id / across % down;
#endif
int tile = group_id;
const int first_pixel = tile % pixel_tiles * down * PIXELS;
tile /= pixel_tiles;
const int first_output = tile % output_tiles * across * VECTORS * WIDTH;
tile /= output_tiles;
const int matrix = tile / groups, group = tile % groups, length = row_taps * column_taps * depth;

// These take a number within the work-group's tile.
#define PIXEL_COORDINATES(number)                                              \
  const int pixel = matrix * pixels + min(first_pixel + (number), pixels - 1); \
  const int c0 = pixel / n2 / n1, c1 = pixel / n2 % n1, c2 = pixel % n2;
#define OWN_PIXELS(first)                            \
  int images[PIXELS], rows[PIXELS], columns[PIXELS]; \
  FOR_PIXELS {                                       \
    PIXEL_COORDINATES((first) + i * down)            \
    images[i] = c0, rows[i] = c1, columns[i] = c2;   \
  }
#define OUTPUT(vector) (first_output + (vector) * WIDTH)
#define REAL_OUTPUT(vector) \
  (outputs % (across * VECTORS * WIDTH) == 0 ? OUTPUT(vector) : min(OUTPUT(vector), outputs - WIDTH))
#define WEIGHTS(k, vector) weights_load(weights_at(matrix, group, k, REAL_OUTPUT(vector)))
#define WEIGHT_SUMS weights_load(weights_at(matrix, group, length, c3 - group * outputs))

// The terms from `d` on, of one tap of the output at (r, c).
#ifdef IS_FUSED
#define TERMS_OF(is_wanted, image, r, c, row_tap, column_tap, d) \
  (spare = PIXEL(image, r, c, (is_wanted) ? (d) : 0), (is_wanted) ? spare : (x_t)NO_PIXEL)
#else
#define TERMS_OF(is_wanted, image, r, c, row_tap, column_tap, d)                                        \
  ((is_wanted) && IS_INSIDE(row, TAP(row, r, row_tap)) && IS_INSIDE(column, TAP(column, c, column_tap)) \
       ? PIXEL(image, TAP(row, r, row_tap) / row_spread, TAP(column, c, column_tap) / column_spread,    \
               group * depth + (d))                                                                     \
       : (x_t)NO_PIXEL)
#endif
// The same by their number `k` among all of a sum's terms.
#define TAP_OF(k) (length == depth ? 0 : (uint)(k) / depth)
#define TERMS_AT(is_wanted, image, r, c, k) \
  TERMS_OF(is_wanted, image, r, c, TAP_OF(k) / column_taps, TAP_OF(k) % column_taps, (k) - (int)TAP_OF(k) * depth)

LOCAL(sums_t, shared);
sums_t sums[PIXELS][VECTORS];
FOR_PIXELS FOR_VECTORS sums[i][j] = 0;

// A slot is one of the item's vectors of sums. If they are split, they pass through local memory ROUND at a time, and
// the parts take turns to add them up and finish them.
#define SLOTS (PIXELS * VECTORS)
#define IS_TURN(s) (((s) % ROUND & (parts - 1)) == 0)
#define IS_OWN(s) (parts == 1 || ((s) % ROUND + part < ROUND && (s) + part < SLOTS))
#define FOR_TURNS(action)                                                                                \
  UNROLLED for (int s = 0; s < SLOTS; s += KNOWN_PARTS) if (IS_TURN(s)) {                                \
    const int slot = parts == 1 ? s : min(s + part, SLOTS - 1);                                          \
    const int number = own_pixel + slot / VECTORS * down, vector = own_vector + slot % VECTORS * across; \
    PIXEL_COORDINATES(number)                                                                            \
    const int c3 = group * outputs + REAL_OUTPUT(vector);                                                \
    action                                                                                               \
  }
// Where there are registers to spare, the sums need not wait for their ends.
#define LOADS_ENDS_FIRST (SLOTS <= 12 && SLOTS <= 6 * KNOWN_PARTS)
DECLARE_ENDS(SLOTS)
if (LOADS_ENDS_FIRST && IS_OWN(0)) FOR_TURNS(LOAD_ENDS(s))
