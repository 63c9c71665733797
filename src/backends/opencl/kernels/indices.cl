// Declares `index` from entry `i` of the indices, or else returns. The first item to meet a bad one reports it.
#if IS_CHECKED
#define TAKE_INDEX(i)                                                         \
  const long given = indices[i];                                              \
  if (given < -length || given >= length) {                                   \
    if (atomic_xchg(fault, 1) == 0) fault[1] = given, fault[2] = given >> 32; \
    return;                                                                   \
  }                                                                           \
  const int index = given < 0 ? given + length : given;
#else
#define TAKE_INDEX(i) const int index = indices[i] < 0 ? indices[i] + length : indices[i];
#endif
