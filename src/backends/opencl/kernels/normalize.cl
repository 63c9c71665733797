local float shared[GROUP];
// Measured from the first element, a large common part of the line costs no precision.
const float first = CENTRES ? X(0) : 0;
float mean = 0, squares = 0;
#if CENTRES
FOR_OWN(i) mean += X(i) - first;
COMBINE_PARTS(mean, shared, SUM_OF)
mean = exact_quotient(mean, length);
#endif
FOR_OWN(i) squares += (X(i) - first - mean) * (X(i) - first - mean);
COMBINE_PARTS(squares, shared, SUM_OF)
const float factor = rsqrt(exact_quotient(squares, length) + EPSILON);
FOR_OWN(i) STORE(i, (X(i) - first - mean) * factor * scale[i] + shift[i]);
