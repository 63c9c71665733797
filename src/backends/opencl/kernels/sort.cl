// Each item counts the elements that come before its own.
COORDINATES
#define KEY(i) x_load(x_at(c0, i, 0))
#define EXCEEDS(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
const x_t own = KEY(c1);
int place = 0;
for (int i = 0; i < length && place < count; ++i) {
  const x_t other = KEY(i);
  place += EXCEEDS(other, own) ? DESCENDING : EXCEEDS(own, other) ? !DESCENDING : i < c1;
}
if (place < count) y_store(y_at(c0, place), c1);
