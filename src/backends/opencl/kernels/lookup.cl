COORDINATES
#define ENTRY(bits) table_load(table_at(bits))
const x_t bits = x_load(HERE);
#if WIDTH == 4
FINISH((y_t)(ENTRY(bits.x), ENTRY(bits.y), ENTRY(bits.z), ENTRY(bits.w)))
#else
FINISH(ENTRY(bits))
#endif
