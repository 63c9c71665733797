#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"
#include "graph/expression.hpp"

namespace tercel::cpu {

// More than any node has.
inline constexpr size_t most_operands = 3 + longest_expression;

// An expression that `fits_float32`, in the kernels' instructions. It is interpreted an instruction at a time, over
// blocks that stay in the first-level cache.
class MapProgram {
 public:
  struct Entry {
    enum class Kind : uint8_t { input, result, literal, instruction, unused };
    Kind kind = Kind::instruction;
    MapCode code = MapCode::move;
    Activation activation;
    // Earlier entries, or -1. For an input, the first is its number among the node's.
    std::array<int, 3> arguments{-1, -1, -1};
    DType type = DType::float32;
    float value = 0;
    int temporary = 0;
  };

  explicit MapProgram(const Expression& expression);

  const std::vector<Entry>& entries() const { return entries_; }
  // The only instruction that reads Op::result, if it does so once; otherwise null.
  const Entry* sole_reader_of_result() const;
  // From now on Op::result stands for what that instruction gives, which someone else has computed.
  void absorb_sole_reader();
  bool has_work() const { return entries_.back().kind != Entry::Kind::result; }
  double cycles_per_vector() const;

  // `inputs` are the node's, with elements of their own types. Op::result reads `output`.
  void run(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t rows, int64_t columns) const;

 private:
  void assign_temporaries();
  void run_block(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t row, int64_t column,
                 int64_t rows, int64_t columns) const;

  std::vector<Entry> entries_;
  DType type_;
};

// Picks instructions, with single ones for clamps, SiLU and the forms of hard-swish. The last entry gives the value.
std::vector<MapProgram::Entry> select_instructions(const Expression& expression);

}  // namespace tercel::cpu
