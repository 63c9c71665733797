// A warp takes 16 queries of one head, and 64 columns of their results, through its part of the keys on the tensor
// cores: 32 keys at a time, with a running softmax. An item has two rows, eight apart, and 16 columns.
#define EIGHT_TERMS(name, row, head, step) \
  (depth % 32 == 0 || 32 * step + 8 * t < depth ? JOIN(name, _eight)(c0, row, head, 32 * step + 8 * t) : (uint4)0)
#define OVER_QUAD(value, combine) FOR(bit, 2) value = combine(value, of_neighbour(value, 1 << bit, lanes));
#define WORD(v, i) ((i) == 0 ? v.x : (i) == 1 ? v.y : (i) == 2 ? v.z : v.w)
LOCAL(uint, lanes);
const int id = OWN_ITEM, t = id % 4, g = id / 4 % 8, part_items = GROUP / parts, part = id / part_items;
int tile = group_id;
const int first_row = tile % row_tiles * (part_items / 2), own_row = first_row + id % part_items / 32 * 16 + g;
tile /= row_tiles;
const int first_column = tile % column_tiles * 64;
tile /= column_tiles;
const int c0 = tile / heads, c2 = tile % heads;

uint4 own_queries[2][STEPS];
FOR(r, 2) FOR(step, STEPS) own_queries[r][step] = EIGHT_TERMS(queries, min(own_row + 8 * r, rows - 1), c2, step);
float2 largest = -INFINITY, sum = 0;
// Entry j has the columns j and j + 8 of the item's, for both rows.
float4 totals[8];
FOR(j, 8) totals[j] = 0;
_Pragma("unroll 1") for (int start = 0; start < min(count, first_row + part_items / 2 + horizon); start += 32 * parts) {
  const int first = start + 32 * part;
  uint4 own_keys[4][STEPS], own_values[4][2];
  FOR(n, 4) {
    FOR(step, STEPS) own_keys[n][step] = EIGHT_TERMS(keys, min(first + 8 * n + g, count - 1), c2 / sharing, step);
    FOR(e, 2) {
      const int key = min(first + 8 * n + 2 * t + e, count - 1);
      own_values[n][e] = values_eight(c0, key, c2 / sharing, min(first_column + 8 * g, columns - 8));
    }
  }
  float4 scores[4];
  float2 peak = largest;
  FOR(n, 4) {
    float4 score = 0;
    FOR(step, STEPS)
      score = add_two_tile_products(own_queries[0][step], own_queries[1][step], own_keys[n][step], score, lanes);
    score *= SCALE;
    const int4 key = first + 8 * n + 2 * t + (int4)(0, 1, 0, 1), row = own_row + (int4)(0, 0, 8, 8);
#if HAS_BIAS
#define BIAS(e) bias[bias_at(c0, c2, min(row.e, rows - 1), min(key.e, count - 1))]
    score += (float4)(BIAS(x), BIAS(y), BIAS(z), BIAS(w));
#endif
    scores[n] = key < min(row + horizon + 1, (int4)count) ? score : (float4)-INFINITY;
    peak = fmax(peak, fmax(scores[n].even, scores[n].odd));
  }
  OVER_QUAD(peak, fmax)
  const float2 level = peak == -INFINITY ? (float2)0 : peak, fading = native_exp(largest - level);
  largest = peak;
  sum *= fading;
  uint4 upper = 0, lower = 0;
  FOR(n, 4) {
    const float4 weights = native_exp(scores[n] - level.xxyy);
    sum += weights.even + weights.odd;
    upper = (uint4)(upper.yzw, half_pair(weights.x, weights.y));
    lower = (uint4)(lower.yzw, half_pair(weights.z, weights.w));
  }
  FOR(j, 8) {
    uint4 column = 0;
    FOR(n, 4) {
      const uint a = WORD(own_values[n][0], j / 2), b = WORD(own_values[n][1], j / 2);
      column = (uint4)(column.yzw, j % 2 == 0 ? (a & 0xFFFF) | b << 16 : a >> 16 | (b & 0xFFFF0000));
    }
    totals[j] = add_two_tile_products(upper, lower, column, totals[j] * fading.xxyy, lanes);
  }
}
OVER_QUAD(sum, SUM_OF)

// The parts meet in local memory, and take turns to finish an item's eight vectors.
LOCAL(float4, shared);
FOR(h, 2) {
#define VECTOR(e) (float4)(totals[4 * h].e, totals[4 * h + 1].e, totals[4 * h + 2].e, totals[4 * h + 3].e)
  shared[h * GROUP + id] = VECTOR(x), shared[(2 + h) * GROUP + id] = VECTOR(y);
  shared[(4 + h) * GROUP + id] = VECTOR(z), shared[(6 + h) * GROUP + id] = VECTOR(w);
}
shared[8 * GROUP + id] = (float4)(largest, sum);
barrier(CLK_LOCAL_MEM_FENCE);
#define OF_PART(slot, p) shared[(slot) * GROUP + (p) * part_items + id % part_items]
for (int p = 0; p < parts; ++p) largest = fmax(largest, OF_PART(8, p).xy);
const float2 level = largest == -INFINITY ? (float2)0 : largest;
for (int slot = part; slot < 8; slot += parts) {
  float4 total = 0;
  float divisor = 0;
  for (int p = 0; p < parts; ++p) {
    const float4 state = OF_PART(8, p);
    const float fading = native_exp(slot < 4 ? state.x - level.x : state.y - level.y);
    divisor += fading * (slot < 4 ? state.z : state.w);
    total += fading * OF_PART(slot, p);
  }
  const int c1 = own_row + slot / 4 * 8, c3 = first_column + 16 * t + slot % 4 * 4;
  if (c1 < rows && c3 < columns) FINISH(ZEROES_NAN && !(divisor > 0) ? (float4)0 : total / divisor)
}
