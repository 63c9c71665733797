// For the axis `row` or `column`: where a tap of an output lies, whether that is on the image, and on which index.
#define TAP(axis, output, tap) ((output) * axis##_stride + (int)(tap) * axis##_dilation - axis##_before)
#define IS_INSIDE(axis, position) \
  (!IS_PADDED || ((position) >= 0 && (position) % axis##_spread == 0 && (position) / axis##_spread < axis##_count))
#define PIXEL_AT(image, r, c, channel) x_at(image, (r) / row_spread, (c) / column_spread, channel)
