// One work-group. Each round takes the best candidate that comes after the last one taken and is not passed over.
#define IS_EARLIER(a, b) (scores[a] > scores[b] || (scores[a] == scores[b] && (a) < (b)))
#define EARLIER(a, b) ((b) < 0 || ((a) >= 0 && IS_EARLIER(a, b)) ? (a) : (b))
#define EDGE(side, box) boxes[boxes_at(side, (box) % count)]
#define SPAN(axis, a, b) fmax(fmin(EDGE(axis + 2, a), EDGE(axis + 2, b)) - fmax(EDGE(axis, a), EDGE(axis, b)), 0.0f)
#define SHARED_AREA(a, b) (SPAN(0, a, b) * SPAN(1, a, b))

LOCAL(int, shared);
int taken = 0, last = -1;
do {
  int best = -1;
  for (int own = id; own < candidates; own += GROUP) {
    if (!(scores[own] >= LEAST_SCORE) || (taken > 0 && !IS_EARLIER(last, own)) || EARLIER(best, own) != own) continue;
    int in_class = 0;
    for (int i = 0; i < taken && in_class < most_per_class; ++i) {
      const int other = y[i];
      if (other / count != own / count) continue;
      const float both = SHARED_AREA(other, own);
      const float share = both > 0 ? exact_quotient(both, SHARED_AREA(other, other) + SHARED_AREA(own, own) - both) : 0;
      in_class = share > OVERLAP ? most_per_class : in_class + 1;
    }
    if (in_class < most_per_class) best = own;
  }
  COMBINE_PARTS(best, shared, EARLIER)
  if (id == 0) y[taken] = best;
  last = best;
  barrier(CLK_GLOBAL_MEM_FENCE);
} while (++taken < room && last >= 0);
for (int i = taken + id; i < room; i += GROUP) y[i] = -1;
