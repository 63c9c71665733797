#define BETTER(a, b) (X(b) BEATS X(a) || (X(b) == X(a) && (b) BREAKS_TIE (a)) ? (b) : (a))
LOCAL(int, shared);
int best = 0;
FOR_OWN(i) best = BETTER(best, i);
COMBINE_PARTS(best, shared, BETTER)
if (part == 0) STORE(0, best);
