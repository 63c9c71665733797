// x is [outer, length, inner], and the items of a line are its parts. Those past the last line repeat it, but store
// nothing.
const int number = group_id * (GROUP / parts) + id / (across * parts) * across + id % across;
const bool stores = number < lines;
const int c0 = min(number, lines - 1) / inner, c2 = min(number, lines - 1) % inner;

#define FOR_OWN(i) _Pragma("unroll 8") for (int i = part; i < length; i += parts)
#define X(i) x_load(x_at(c0, i, c2))
#define STORE(i, value) if (stores) y_store(y_at(c0, i, c2), (y_t)(value))
