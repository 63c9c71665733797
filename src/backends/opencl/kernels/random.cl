COORDINATES
y[c0] = (int)(random_bits(random_bits(0, key[0]), c0) >> 40 | 1) * 0x1p-24f;
