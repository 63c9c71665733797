#define STORE(i, j, sum)                                                                               \
  if (first_pixel + own_pixel + (i) * down < pixels && OUTPUT(id % across + (j) * across) < outputs) { \
    PIXEL_COORDINATES(own_pixel + (i) * down)                                                          \
    const int c3 = group * outputs + OUTPUT(id % across + (j) * across);                               \
    FINISH_SUM(sum)                                                                                    \
  }

#if IS_SPLIT
// Each part adds up, and finishes, some of the tile's pixels.
FOR_VECTORS {
  if (j > 0) barrier(CLK_LOCAL_MEM_FENCE);
  FOR_PIXELS shared[(part * PIXELS + i) * tiles + id % tiles] = sums[i][j];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = part; i < PIXELS; i += parts) {
    sums_t sum = 0;
    for (int p = 0; p < parts; ++p) sum += shared[(p * PIXELS + i) * tiles + id % tiles];
    STORE(i, j, sum)
  }
}
#else
FOR_PIXELS FOR_VECTORS STORE(i, j, sums[i][j])
#endif
