// `parts` items share a piece of work. They lie `across` apart in their work-group.
const int id = OWN_ITEM, part = id / across % parts;

// Gives each of them the combination of all their values, through a local array of GROUP. Every item must get here.
#define COMBINE_PARTS(value, shared, combine)                                             \
  barrier(CLK_LOCAL_MEM_FENCE);                                                           \
  shared[id] = value;                                                                     \
  barrier(CLK_LOCAL_MEM_FENCE);                                                           \
  if (part < 16) {                                                                        \
    for (int p = 16; p < parts; p += 16) value = combine(value, shared[id + p * across]); \
    shared[id] = value;                                                                   \
  }                                                                                       \
  barrier(CLK_LOCAL_MEM_FENCE);                                                           \
  value = shared[id - part * across];                                                     \
  for (int p = 1; p < min(parts, 16); ++p) value = combine(value, shared[id + (p - part) * across]);
