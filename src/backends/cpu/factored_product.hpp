#pragma once

#include <vector>

#include "backends/cpu/panels.hpp"

namespace tercel::cpu {

// A factored matrix product whose right side is known only in a run, and is packed there without allocating.
class FactoredProduct {
 public:
  static constexpr int64_t most_channels = 384;

  FactoredProduct(const Kernels& kernels, int64_t depth, int64_t channels);

  int64_t packed_floats() const { return starts_.back(); }
  int64_t staged_floats(int64_t rows) const { return terms_.staged_count(rows); }
  // The rows of `right` are terms, and its columns channels.
  void pack(const Matrix& right, float* packed) const;
  // The sink has at most a residual.
  void multiply(const Matrix& left, int64_t rows, const float* packed, float* staged, const Sink& sink) const;

 private:
  const Kernels& kernels_;
  std::vector<Panel> panels_;
  Terms terms_;
  // Of each panel's weights, which follow the balances, and of their end.
  std::vector<int64_t> starts_;
};

}  // namespace tercel::cpu
