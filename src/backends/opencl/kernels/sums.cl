// The arithmetic of a Dot or a Depthwise. Integers are summed without a sign, so that they wrap.
typedef WIDE(SUM) sums_t;
#if IS_INTEGER
#define NO_PIXEL image_zero
#define PIXEL_TERM(type, value) (CONVERT(type, value) - (SUM)image_zero)
#define WEIGHT_TERM(value) (CONVERT(WIDE(SUM), value) - (SUM)weight_zero)
#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
#define BIASED(sum) JOIN(as_, bias_t)((sum) + CONVERT(WIDE(SUM), bias_load(bias_at(c3))))
#else
#define NO_PIXEL 0
#define PIXEL_TERM(type, value) (value)
#define WEIGHT_TERM(value) WIDEN_WEIGHT(value)
#define MULTIPLY_ADD(a, b, sum) mad(a, b, sum)
#define BIASED(sum) ((sum) + bias_load(bias_at(c3)))
#endif
#if IS_SCALED
#define FINISH_SUM(sum) FINISH(CONVERT(WIDE(float), BIASED(sum)) * scales_load(scales_at(c3)))
#else
#define FINISH_SUM(sum) FINISH(BIASED(sum))
#endif
