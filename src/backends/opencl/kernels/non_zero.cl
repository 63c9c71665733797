// One work-group. Each item counts its own stretch of x, and so learns where its coordinates go.
LOCAL(int, counts);
const int id = OWN_ITEM, stretch = (count + GROUP - 1) / GROUP;
const int begin = min(id * stretch, count), end = min(begin + stretch, count);
int row = 0;
for (int i = begin; i < end; ++i) row += x[i] != 0;
counts[id] = row;
barrier(CLK_LOCAL_MEM_FENCE);
row = 0;
for (int other = 0; other < id; ++other) row += counts[other];
const int sizes[RANK] = {SIZES};
for (int i = begin; i < end && row < room; ++i) {
  if (x[i] == 0) continue;
  for (int axis = RANK - 1, rest = i; axis >= 0; rest /= sizes[axis--]) y[y_at(row, axis)] = rest % sizes[axis];
  ++row;
}
