// Merges the sorted runs within each span: an item counts the elements that come before its own, by a search in each.
COORDINATES
#define KEY(i) x_load(x_at(c0, i, 0))
#define EXCEEDS(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
const int own = ORDER(c1), start = c1 / span * span, end = start + min(span, length - start);
const x_t own_key = KEY(own);
int place = start;
for (int first = start; first < end && place < count; first += min(run, end - first)) {
  int low = 0, high = min(run, end - first);
  while (low < high) {
    const int middle = (low + high) / 2, other = ORDER(first + middle);
    const x_t key = KEY(other);
    const bool is_before = EXCEEDS(key, own_key) ? DESCENDING : EXCEEDS(own_key, key) ? !DESCENDING : other < own;
    low = is_before ? middle + 1 : low;
    high = is_before ? high : middle;
  }
  place += low;
}
if (place < count) y_store(y_at(c0, place), own);
