LOCAL(float, shared);
float largest = -INFINITY, sum = 0;
FOR_OWN(i) largest = fmax(largest, X(i));
COMBINE_PARTS(largest, shared, fmax)
FOR_OWN(i) sum += exp(X(i) - largest);
COMBINE_PARTS(sum, shared, SUM_OF)
FOR_OWN(i) STORE(i, exp(X(i) - largest) / sum);
