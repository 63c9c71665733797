LOCAL(float, shared);
// The start of a part stays in registers, with its scales and shifts, so that all its loads are under way at once.
#define KEPT 8
#define FOR_KEPT(action) FOR(j, KEPT) { const int i = part + j * parts; if (j * parts < length && i < length) action; }
#define FOR_VALUES(action)                        \
  FOR_KEPT(action(kept[j], scales[j], shifts[j])) \
  for (int i = part + KEPT * parts; KEPT * parts < length && i < length; i += parts) action(X(i), scale[i], shift[i]);
float kept[KEPT], scales[KEPT], shifts[KEPT];
FOR_KEPT((kept[j] = X(i), scales[j] = scale[i], shifts[j] = shift[i]))

// Measured from the first element, a large common part of the line costs no precision.
const float first = CENTRES ? X(0) : 0;
float mean = 0, squares = 0;
#define ADD(value, a, b) mean += value - first
#define ADD_SQUARE(value, a, b) squares += (value - first - mean) * (value - first - mean)
#define NORMALIZE(value, a, b) STORE(i, (value - first - mean) * factor * a + b)
#if CENTRES
FOR_VALUES(ADD)
COMBINE_PARTS(mean, shared, SUM_OF)
mean = exact_quotient(mean, length);
#endif
FOR_VALUES(ADD_SQUARE)
COMBINE_PARTS(squares, shared, SUM_OF)
const float factor = rsqrt(exact_quotient(squares, length) + EPSILON);
FOR_VALUES(NORMALIZE)
