#define SUM_IN(slot) sums[(slot) / VECTORS][(slot) % VECTORS]
#if IS_SPLIT
#define FOR_ROUND FOR(s, ROUND) if (first + s < SLOTS)
UNROLLED for (int first = 0; first < SLOTS; first += ROUND) {
  if (first > 0) barrier(CLK_LOCAL_MEM_FENCE);
  FOR_ROUND shared[s * GROUP + id] = SUM_IN(first + s);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_ROUND if (IS_TURN(s) && IS_OWN(first + s)) {
    sums_t sum = 0;
    for (int p = 0; p < parts; ++p) sum += shared[(s + part) * GROUP + p * tiles + id % tiles];
    SUM_IN(first + s) = sum;
  }
}
#endif

if (IS_OWN(0)) {
  if (!LOADS_ENDS_FIRST) FOR_TURNS(LOAD_ENDS(s))
  FOR_TURNS(if (IS_OWN(s) && first_pixel + number < pixels && OUTPUT(vector) < outputs) FINISH_SUM(s, SUM_IN(s)))
}
