// Follows common.cl: what some devices have an instruction for. Each has a twin in plain OpenCL C.

// `sum` and the products of the four bytes of a and of b. Each of the two is signed (s) or not (u).
#if HAS_PTX
#define ADD_BYTE_PRODUCTS(a_sign, b_sign) \
  asm("dp4a." #a_sign "32." #b_sign "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b))
#elif defined(__opencl_c_integer_dot_product_input_4x8bit)
#define ADD_BYTE_PRODUCTS(a_sign, b_sign) sum += dot(BYTES_##a_sign(a), BYTES_##b_sign(b))
#else
#define ADD_BYTE_PRODUCTS(a_sign, b_sign)                                                  \
  const int4 products = convert_int4(BYTES_##a_sign(a)) * convert_int4(BYTES_##b_sign(b)); \
  sum += products.x + products.y + products.z + products.w
#endif
#define BYTES_s as_char4
#define BYTES_u as_uchar4
#define BYTE_FUNCTIONS(name, a_sign, b_sign)                                                            \
  static uint name(uint a, uint b, uint sum) {                                                          \
    ADD_BYTE_PRODUCTS(a_sign, b_sign);                                                                  \
    return sum;                                                                                         \
  }                                                                                                     \
  static uint4 name##4(uint a, uint4 b, uint4 sum) {                                                    \
    return (uint4)(name(a, b.x, sum.x), name(a, b.y, sum.y), name(a, b.z, sum.z), name(a, b.w, sum.w)); \
  }
BYTE_FUNCTIONS(bytes_ss, s, s)
BYTE_FUNCTIONS(bytes_su, s, u)
BYTE_FUNCTIONS(bytes_us, u, s)
BYTE_FUNCTIONS(bytes_uu, u, u)

#if HAS_TENSOR
// A warp is 32 neighbouring items, and a quad 4. All the work-group calls these together. The twins pass operands
// through six words of `lanes` for each item.
//
// add_tile_product adds a product of 16x16 by 16x8 halves to 16x8 floats. Item t of the warp's quad g holds, in pairs:
//   a: columns 2t of row g, 2t of row g + 8, 2t + 8 of row g, and 2t + 8 of row g + 8
//   b: rows 2t and 2t + 8 of column g
//   sums: columns 2t of rows g and g + 8
#if HAS_PTX
static uint half_pair(float low, float high) {
  uint pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

static float4 add_tile_product(uint4 a, uint2 b, float4 sums, local uint* lanes) {
  float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return (float4)(x, y, z, w);
}

static float2 of_neighbour(float2 value, int flipped_bits, local uint* lanes) {
  float x = value.x, y = value.y;
  asm volatile("shfl.sync.bfly.b32 %0, %0, %2, 31, -1; shfl.sync.bfly.b32 %1, %1, %2, 31, -1;"
               : "+f"(x), "+f"(y)
               : "r"(flipped_bits));
  return (float2)(x, y);
}
#else
static uint half_pair(float low, float high) { return upsample(half_bits(high), half_bits(low)); }

static float4 four_halves(uint2 pairs) { return half_of4(as_ushort4(pairs)); }

static float4 add_tile_product(uint4 a, uint2 b, float4 sums, local uint* lanes) {
  const int id = get_local_id(0);
  vstore4(a, 0, lanes + 6 * id);
  vstore2(b, 0, lanes + 6 * id + 4);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int t = 0; t < 4; ++t) {
    const uint4 rows = vload4(0, lanes + 6 * (id / 4 * 4 + t));
    const local uint* columns = lanes + 6 * (id / 32 * 32 + id % 4 * 8 + t) + 4;
    const float4 upper = four_halves(rows.xz), lower = four_halves(rows.yw);
    const float4 left = four_halves(vload2(0, columns)), right = four_halves(vload2(0, columns + 6 * 4));
    sums += (float4)(dot(upper, left), dot(upper, right), dot(lower, left), dot(lower, right));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums;
}

static float2 of_neighbour(float2 value, int flipped_bits, local uint* lanes) {
  vstore2(as_uint2(value), get_local_id(0), lanes);
  barrier(CLK_LOCAL_MEM_FENCE);
  value = as_float2(vload2(get_local_id(0) ^ flipped_bits, lanes));
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
}
#endif

static uint4 eight_halves(float4 a, float4 b) {
  return (uint4)(half_pair(a.x, a.y), half_pair(a.z, a.w), half_pair(b.x, b.y), half_pair(b.z, b.w));
}

// The same for 32 terms, of which an item holds eight neighbours for two rows and for a column.
static float4 add_two_tile_products(uint4 upper, uint4 lower, uint4 column, float4 sums, local uint* lanes) {
  sums = add_tile_product((uint4)(upper.x, lower.x, upper.y, lower.y), column.xy, sums, lanes);
  return add_tile_product((uint4)(upper.z, lower.z, upper.w, lower.w), column.zw, sums, lanes);
}
#endif
