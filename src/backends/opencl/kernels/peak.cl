// Eight independent chains of multiplies, or with no rounds only a read and a write.
COORDINATES
float4 chains[8];
UNROLLED for (int i = 0; i < 8; ++i) chains[i] = as_float4(as_uint4(y_load(c0)) >> 9 | 0x3F000000) + i;
const float4 factor = chains[0] / 2;
for (int round = 0; round < rounds; ++round) {
  UNROLLED for (int i = 0; i < 8; ++i) chains[i] = mad(chains[i], factor, factor);
}
y_store(c0, chains[0] + chains[1] + chains[2] + chains[3] + chains[4] + chains[5] + chains[6] + chains[7]);
