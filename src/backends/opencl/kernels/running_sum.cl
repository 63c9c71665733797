COORDINATES
y_t total = 0;
for (int i = 0; i < length; ++i) {
  total = COMBINE(total, x_load(x_at(c0, i, c1)));
  y_store(y_at(c0, i, c1), total);
}
