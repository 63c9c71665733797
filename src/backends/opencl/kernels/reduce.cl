LOCAL(total_t, shared);
total_t total = IDENTITY;
FOR_OWN(i) {
  const total_t term = X(i);
  total = COMBINE(total, term);
}
COMBINE_PARTS(total, shared, COMBINE)
if (part == 0) STORE(0, RESULT);
