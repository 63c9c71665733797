// What begins every program. The other templates are parts of a kernel's body; source.hpp tells what they are given.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define CONVERT(type, x) JOIN(convert_, type)(x)
#define UNROLLED _Pragma("unroll")
#define FOR(i, count) UNROLLED for (int i = 0; i < count; ++i)
// The range lets a compiler drop signs and conditions, also in a function that does not know its work-group.
#define OWN_ITEM ((int)(get_local_id(0) % GROUP))
#define LOCAL(type, name) local type* name = (local type*)local_room
#define FINISH(result) { DECLARE_INPUTS(1) LOAD_INPUTS(0) FINISH_LOADED(0, result) }

// NaN if either is.
#define LEAST(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define MOST(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SUM_OF(a, b) ((a) + (b))

// A device's quotients and roots may be off by a few last bits. Exact residuals lead from them to the nearest float.
#define EXACT_FUNCTIONS(n)                                                                             \
  static float##n exact_quotient##n(float##n a, float##n b) {                                          \
    const float##n rough = a / b;                                                                      \
    const float##n q = fma(fma(-rough, b, a), 1 / b, rough);                                           \
    const float##n rest = fma(-q, b, a);                                                               \
    const int##n direction = (as_int##n(rest) ^ as_int##n(a)) >> 31 | 1;                               \
    const float##n next = as_float##n(as_uint##n(q) + as_uint##n(direction));                          \
    return isnormal(q) ? (fabs(fma(-next, b, a)) < fabs(rest) ? next : q) : rough;                     \
  }                                                                                                    \
  static float##n exact_root##n(float##n a) {                                                          \
    const float##n rough = sqrt(a);                                                                    \
    const float##n s = fma(fma(-rough, rough, a), 0.5f / rough, rough);                                \
    const float##n above = as_float##n(as_uint##n(s) + 1), below = as_float##n(as_uint##n(s) - 1);     \
    return isnormal(s) ? (fma(-s, above, a) > 0 ? above : fma(-s, below, a) <= 0 ? below : s) : rough; \
  }
EXACT_FUNCTIONS()
EXACT_FUNCTIONS(4)

static ushort half_bits(float x) {
  ushort bits;
  vstore_half(x, 0, (private half*)&bits);
  return bits;
}
static ushort4 half_bits4(float4 x) {
  return (ushort4)(half_bits(x.x), half_bits(x.y), half_bits(x.z), half_bits(x.w));
}
static float half_of(ushort bits) { return vload_half(0, (const private half*)&bits); }
static float4 half_of4(ushort4 bits) { return vloada_half4(0, (const private half*)&bits); }
static float rounded_to_half(float x) { return half_of(half_bits(x)); }

static ulong integer_quotient(long a, long b) { return b == 0 ? 0 : b == -1 ? -(ulong)a : (ulong)(a / b); }

static ulong unsigned_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (ulong square = base; exponent > 0; exponent /= 2, square *= square) result *= exponent % 2 == 1 ? square : 1;
  return result;
}

static ulong integer_power(long base, long exponent) {
  return exponent >= 0 ? unsigned_power(base, exponent) : base != 1 && base != -1 ? 0 : exponent % 2 == 0 ? 1 : base;
}

// SplitMix64.
static ulong random_bits(ulong seed, ulong index) {
  ulong x = seed + (index + 1) * 0x9E3779B97F4A7C15UL;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9UL;
  x = (x ^ x >> 27) * 0x94D049BB133111EBUL;
  return x ^ x >> 31;
}
