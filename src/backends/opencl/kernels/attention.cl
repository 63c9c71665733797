// A work-group takes ROWS queries of one head through the keys, GROUP keys at a time, with a running softmax. First
// each item scores one key for all the rows. Then the parts of a row weigh the values, each for a vector of columns.
LOCAL(float, shared);
#define WEIGHTS(row) (shared + GROUP + (row) * (GROUP + 1))
int tile = group_id;
const int first_row = tile % row_tiles * ROWS;
tile /= row_tiles;
const int column = (tile % column_tiles * parts + part) * WIDTH;
tile /= column_tiles;
const int c0 = tile / heads, c1 = first_row + id / parts, c2 = tile % heads, c3 = min(column, columns - WIDTH);
local float* own = WEIGHTS(id / parts);

float largest = -INFINITY, sum = 0;
values_t total = 0;
for (int first = 0; first < min(count, first_row + ROWS + horizon); first += GROUP) {
  const int key = min(first + id, count - 1);
  float scores[ROWS];
  UNROLLED for (int r = 0; r < ROWS; ++r) scores[r] = 0;
  _Pragma("unroll 4") for (int d = 0; d < depth; d += TERMS) {
    const keys_t k = keys_load(keys_at(c0, key, c2 / sharing, d));
    UNROLLED for (int r = 0; r < ROWS; ++r) {
      const queries_t q = queries_load(queries_at(c0, min(first_row + r, rows - 1), c2, d));
#if TERMS == 4
      scores[r] = mad(q.x, k.x, mad(q.y, k.y, mad(q.z, k.z, mad(q.w, k.w, scores[r]))));
#else
      scores[r] = mad(q, k, scores[r]);
#endif
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLLED for (int r = 0; r < ROWS; ++r) {
    WEIGHTS(r)[id] = scores[r] * SCALE;
#if HAS_BIAS
    WEIGHTS(r)[id] += bias[bias_at(c0, c2, min(first_row + r, rows - 1), key)];
#endif
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int seen = min(min(count, c1 + horizon + 1) - first, GROUP);
  float peak = largest;
  for (int i = part; i < seen; i += parts) peak = fmax(peak, own[i]);
  COMBINE_PARTS(peak, shared, fmax)
  const float level = peak == -INFINITY ? 0 : peak;
  for (int i = part; i < seen; i += parts) own[i] = exp(own[i] - level);
  barrier(CLK_LOCAL_MEM_FENCE);

  const float fading = exp(largest - level);
  largest = peak;
  sum *= fading;
  total *= fading;
  _Pragma("unroll 16") for (int i = 0; i < seen; ++i) {
    sum += own[i];
    total = mad((values_t)own[i], values_load(values_at(c0, first + i, c2 / sharing, c3)), total);
  }
  // Without this, PoCL 5 miscompiles the loop above.
  barrier(CLK_LOCAL_MEM_FENCE);
}
if (c1 < rows && column < columns) FINISH(ZEROES_NAN && !(sum > 0) ? (values_t)0 : total / sum)
