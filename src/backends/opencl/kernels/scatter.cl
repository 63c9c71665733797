// An item takes one column through all the updates, which keeps them in order.
COORDINATES
for (int i = 0; i < count; ++i) {
  TAKE_INDEX(i)
  const y_t old = y_load(y_at(index, c0)), update = updates_load(updates_at(i, c0));
  y_store(y_at(index, c0), (y_t)COMBINE(old, update));
}
