// Each warp multiplies on the tensor cores, 32 terms a step, and keeps the operands of STAGES steps under way from
// global memory. An item loads eight neighbouring terms of each of its pixels. The weights are packed as it needs them.
#define PIECES (8 / TERMS)
#define IS_TERM(k) (length % (32 * parts) == 0 || (k) < length)
#define FETCH(stage, round)                                                                             \
  {                                                                                                     \
    const int step = (round) * parts + part;                                                            \
    FOR_VECTORS FOR(h, 2) {                                                                             \
      const int at = weights_at(matrix, group, REAL_OUTPUT(own_vector / 4 * 4 + j * across) / 16, step, \
                                h * 128 + id % 32 * 4);                                                 \
      next_weights[stage][j][h] = IS_TERM(32 * step) ? weights_load(at) : (uint4)0;                     \
    }                                                                                                   \
    FOR(p, PIECES) {                                                                                    \
      const int k = 32 * step + id % 4 * 8 + p * TERMS;                                                 \
      FOR_PIXELS next_pixels[stage][i][p] = TERMS_AT(IS_TERM(k), images[i], rows[i], columns[i], k);    \
    }                                                                                                   \
  }
#if TERMS == 8
#define AS_HALVES(pieces) pieces[0]
#elif TERMS == 4
#define AS_HALVES(pieces) eight_halves(pieces[0], pieces[1])
#else
#define FOUR_FROM(pieces, p) (float4)(pieces[p], pieces[p + 1], pieces[p + 2], pieces[p + 3])
#define AS_HALVES(pieces) eight_halves(FOUR_FROM(pieces, 0), FOUR_FROM(pieces, 4))
#endif

// The weights are the rows of the cores' products, so a quad loads one pixel.
OWN_PIXELS(own_pixel / 8 * 8 + id / 4 % 8)
LOCAL(uint, lanes);
const int rounds = (length + 32 * parts - 1) / (32 * parts);
x_t next_pixels[STAGES][PIXELS][PIECES];
uint4 next_weights[STAGES][VECTORS][2];
FOR(stage, STAGES) if (stage < rounds) FETCH(stage, stage)
// A compiler that knew there is only one pass would save registers, by loading each value just before its use.
const int unknown_zero = weights_offset >> 62;
int first = 0;
_Pragma("unroll 1") do {
  FOR(stage, STAGES) {
    if (rounds % STAGES != 0 && first + stage >= rounds) continue;
    uint4 terms[PIXELS];
    FOR_PIXELS terms[i] = AS_HALVES(next_pixels[stage][i]);
    FOR(h, 2) FOR_VECTORS FOR_PIXELS {
      sums[i][j] = add_tile_product(next_weights[stage][j][h], h == 0 ? terms[i].xy : terms[i].zw, sums[i][j], lanes);
    }
    if (stage + STAGES < rounds && first + stage + STAGES < rounds) FETCH(stage, first + stage + STAGES)
  }
} while ((first += STAGES) < rounds + unknown_zero);

// An item has two outputs of two pixels, and trades with the next quad for four outputs of one.
FOR_PIXELS FOR_VECTORS {
  const bool is_odd = id / 4 % 2 != 0;
  const float2 given = is_odd ? sums[i][j].even : sums[i][j].odd, taken = of_neighbour(given, 4, lanes);
  sums[i][j] = is_odd ? (float4)(taken, sums[i][j].odd) : (float4)(sums[i][j].even, taken);
}
