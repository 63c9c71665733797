// The work-group takes CHUNK terms at a time through local memory, and fetches the next into registers meanwhile.
// WIDTH is 4. A pixel's terms are padded by a vector, so that neighbouring pixels lie in different banks.
#define PITCH (CHUNK / 4 + 1)
#define PIXEL_PIECES (CHUNK / TERMS)
#define PIXEL_LOADS ((TILE_PIXELS * PIXEL_PIECES + GROUP - 1) / GROUP)
#define WEIGHT_LOADS ((CHUNK * TILE_VECTORS + GROUP - 1) / GROUP)
#define FOR_PIXEL_LOADS \
  UNROLLED for (int l = 0, p = id / PIXEL_PIECES; l < PIXEL_LOADS; ++l, p += GROUP / PIXEL_PIECES)
#define FOR_WEIGHT_LOADS \
  UNROLLED for (int l = 0, t = id / TILE_VECTORS; l < WEIGHT_LOADS; ++l, t += GROUP / TILE_VECTORS)
#define HAS_PIXEL (TILE_PIXELS * PIXEL_PIECES >= GROUP || p < TILE_PIXELS)
#define HAS_WEIGHT (CHUNK * TILE_VECTORS >= GROUP || t < CHUNK)
// A part reads four neighbouring places at a time, and single terms are put where its turns come.
#define TERM_AT(place) (TERMS == 4 ? (place) : ((place) / 4 / parts * 4 + (place) % 4) * parts + (place) / 4 % parts)
#define IS_TERM(k) (length % CHUNK == 0 || (k) < length)
#define FETCH(first)                                                                                       \
  {                                                                                                        \
    const int k = (first) + TERM_AT(id % PIXEL_PIECES * TERMS);                                            \
    FOR_PIXEL_LOADS next_pixels[l] = TERMS_AT(HAS_PIXEL && IS_TERM(k), images[l], rows[l], columns[l], k); \
    FOR_WEIGHT_LOADS {                                                                                     \
      const bool is_real = HAS_WEIGHT && IS_TERM((first) + TERM_AT(t));                                    \
      next_weights[l] = is_real ? WEIGHTS((first) + TERM_AT(t), id % TILE_VECTORS) : (weights_t)NO_WEIGHT; \
    }                                                                                                      \
  }
#define ADD_TERM(t, lane)                                                                          \
  FOR_VECTORS {                                                                                    \
    const sums_t weight = staged_weights[(4 * quad + t) * TILE_VECTORS + own_vector + j * across]; \
    FOR_PIXELS sums[i][j] = MULTIPLY_ADD(terms[i] lane, weight, sums[i][j]);                       \
  }

local sums_t* staged_weights = shared + TILE_PIXELS * PITCH;
int images[PIXEL_LOADS], rows[PIXEL_LOADS], columns[PIXEL_LOADS];
FOR_PIXEL_LOADS {
  PIXEL_COORDINATES(p)
  images[l] = c0, rows[l] = c1, columns[l] = c2;
}
// They are converted only when they are staged, or the fetch would have to wait for them.
x_t next_pixels[PIXEL_LOADS];
weights_t next_weights[WEIGHT_LOADS];
FETCH(0)
_Pragma("unroll 1") for (int first = 0; first < length; first += CHUNK) {
  FOR_PIXEL_LOADS {
    local TERMS_T* pieces = (local TERMS_T*)shared + (HAS_PIXEL ? p : 0) * (PITCH * 4 / TERMS);
    if (HAS_PIXEL) pieces[id % PIXEL_PIECES] = PIXEL_TERM(TERMS_T, next_pixels[l]);
  }
  FOR_WEIGHT_LOADS if (HAS_WEIGHT) staged_weights[id + l * GROUP] = WEIGHT_TERM(next_weights[l]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (first + CHUNK < length) FETCH(first + CHUNK)
  UNROLLED for (int step = 0; step < CHUNK / 4 / parts; ++step) {
    const int quad = step * parts + part;
    sums_t terms[PIXELS];
    FOR_PIXELS terms[i] = shared[(own_pixel + i * down) * PITCH + quad];
    FOUR_TERMS(ADD_TERM)
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
