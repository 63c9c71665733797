// The arithmetic of a Dot or a Depthwise. Integers are summed without a sign, so that they wrap.
typedef WIDE(SUM) sums_t;
#ifdef BYTE_PRODUCTS
// A term is a word of four bytes. WEIGHT_SUMS, which follow the last weights, are their sums less their zero points.
#define NO_PIXEL ((uchar)image_zero * 0x01010101u)
#define NO_WEIGHT ((uchar)weight_zero * 0x01010101u)
#define PIXEL_TERM(type, value) (value)
#define WEIGHT_TERM(value) (value)
#define MULTIPLY_ADD(a, b, sum) \
  (WIDE(BYTE_PRODUCTS)(a, b, sum) - (weight_zero == 0 ? 0 : BYTE_PRODUCTS(a, NO_WEIGHT, 0)))
#define BIAS (CONVERT(WIDE(SUM), bias_load(bias_at(c3))) - image_zero * WEIGHT_SUMS)
#elif IS_INTEGER
#define NO_PIXEL image_zero
#define NO_WEIGHT 0
#define PIXEL_TERM(type, value) (CONVERT(type, value) - (SUM)image_zero)
#define WEIGHT_TERM(value) (CONVERT(WIDE(SUM), value) - (SUM)weight_zero)
#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
#define BIAS CONVERT(WIDE(SUM), bias_load(bias_at(c3)))
#else
#define NO_PIXEL 0
#define NO_WEIGHT 0
#define PIXEL_TERM(type, value) (value)
#ifdef HAS_HALVES
#define WEIGHT_TERM(value) WIDE(half_of)(value)
#else
#define WEIGHT_TERM(value) (value)
#endif
#define MULTIPLY_ADD(a, b, sum) mad((sums_t)(a), b, sum)
#define BIAS bias_load(bias_at(c3))
#endif

// A sum's ends are all that it needs to be finished. They have a slot, like the expression's inputs.
#define BIASED(slot, sum) JOIN(as_, bias_t)((sum) + biases[slot])
#if IS_SCALED
#define DECLARE_ENDS(count) sums_t biases[count]; scales_t factors[count]; DECLARE_INPUTS(count)
#define LOAD_ENDS(slot) { biases[slot] = BIAS, factors[slot] = scales_load(scales_at(c3)); LOAD_INPUTS(slot) }
#define FINISH_SUM(slot, sum) FINISH_LOADED(slot, CONVERT(WIDE(float), BIASED(slot, sum)) * factors[slot])
#else
#define DECLARE_ENDS(count) sums_t biases[count]; DECLARE_INPUTS(count)
#define LOAD_ENDS(slot) { biases[slot] = BIAS; LOAD_INPUTS(slot) }
#define FINISH_SUM(slot, sum) FINISH_LOADED(slot, BIASED(slot, sum))
#endif
