// A work-group takes one row of the batch through all the steps. The last step's h is read back from y.
#define SIGMOID(x) (1 / (1 + exp(-(x))))
#define TANH(x) tanh(MOST(LEAST(x, 20.0f), -20.0f))
const int row = group_id;
for (int step = 0; step < steps; ++step) {
  global const float* h = step == 0 ? first_h + first_h_at(row, 0) : y + y_at(step - 1, row, 0);
  for (int unit = OWN_ITEM; unit < units; unit += GROUP) {
    float g[GATES], r[GATES];
    UNROLLED for (int i = 0; i < GATES; ++i) g[i] = x[x_at(step, row, i * units + unit)], r[i] = 0;
    for (int k = 0; k < units; ++k) {
      UNROLLED for (int i = 0; i < GATES; ++i) r[i] = mad(h[k], weights[weights_at(k, i * units + unit)], r[i]);
    }
#if GATES == 1
    const float result = TANH(g[0] + r[0]);
#elif GATES == 3
    const float sum = g[2] + SIGMOID(g[1] + r[1]) * (r[2] + bias[unit]), n = TANH(sum);
    const float result = n + SIGMOID(g[0] + r[0]) * (h[unit] - n);
#else
    const float old = step == 0 ? first_c[first_c_at(row, unit)] : y[y_at(steps, row, unit)];
    const float sum = SIGMOID(g[1] + r[1]) * old + SIGMOID(g[0] + r[0]) * TANH(g[2] + r[2]);
    const float c = MOST(LEAST(sum, LIMIT), -LIMIT), result = SIGMOID(g[3] + r[3]) * TANH(c);
    y[y_at(steps, row, unit)] = c;
#endif
    y[y_at(step, row, unit)] = result;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
}
