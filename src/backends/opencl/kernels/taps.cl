// For the axis `row` or `column`: where a tap of an output lies, whether that is on the image, and on which index.
#define TAP(axis, output, tap) ((output) * axis##_stride + (int)(tap) * axis##_dilation - axis##_before)
#define IS_INSIDE(axis, position) \
  (!IS_PADDED || ((position) >= 0 && (position) % axis##_spread == 0 && (position) / axis##_spread < axis##_count))
#define FOR_TAPS(axis) UNROLL_TAPS for (int axis##_tap = 0; axis##_tap < axis##_taps; ++axis##_tap)
// A branch round each load would make the loads wait for each other.
#define LOAD_OR(other, is_real, position) (spare = x_load((is_real) ? (position) : 0), (is_real) ? spare : (x_t)(other))
x_t spare;
