#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"
#include "graph/constant.hpp"
#include "graph/graph.hpp"

namespace tercel::cpu {

// More than any node has.
inline constexpr size_t most_operands = 3 + longest_expression;

// The inputs that reach a kernel as arrays: all of the node's, but for a Lookup's table, which its program holds.
inline std::vector<NodeId> operands_of(const Node& node) {
  return node.as<Lookup>() ? std::vector{node.inputs[0]} : node.inputs;
}

// For a float32, or an integer of 8 or 16 bits.
Element element_of(DType type);
BytePacking byte_packing(const Quantizer& quantizer);
// Whether it only casts float32 to float16. A MapProgram takes that, beside all that `fits_float32`.
bool narrows_to_half(const Expression& expression);

inline Matrix matrix_at(const std::byte* corner, int64_t row_stride, int64_t column_stride) {
  return {reinterpret_cast<float*>(const_cast<std::byte*>(corner)), row_stride, column_stride};
}

// A Lookup, or an expression that `fits_float32`, in the kernels' instructions. It is interpreted an instruction at a
// time, over blocks that stay in the first-level cache.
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
    // A literal's. An input of small integers is read as (element - value) * scale.
    float value = 0;
    float scale = 1;
    int temporary = 0;
  };

  MapProgram(const Graph& graph, const Node& node);

  const std::vector<Entry>& entries() const { return entries_; }
  // The only instruction that reads Op::result, if it does so once; otherwise null.
  const Entry* sole_reader_of_result() const;
  // From now on Op::result stands for what that instruction gives, which someone else has computed.
  void absorb_sole_reader();
  // A quantizer on Op::result alone is for the window's own tail to apply.
  bool has_work() const { return entries_.back().kind != Entry::Kind::result; }
  // What the last entry's value goes through on its way to the output.
  const Quantizer& quantizer() const { return quantizer_; }
  double cycles_per_vector() const;

  // `inputs` are the node's, with elements of their own types. Op::result reads `output`.
  void run(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t rows, int64_t columns) const;

 private:
  void assign_temporaries();
  std::optional<BytePair> as_byte_pair() const;
  bool run_joined(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t rows,
                  int64_t columns) const;
  void look_up(const Kernels& kernels, const Matrix& input, const Matrix& output, int64_t rows, int64_t columns) const;
  void store(const Kernels& kernels, const Matrix& value, const Matrix& target, int64_t rows, int64_t columns) const;
  void run_block(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t row, int64_t column,
                 int64_t rows, int64_t columns) const;

  Quantizer quantizer_;
  std::vector<Entry> entries_;
  DType type_;
  Constant::Elements table_;
  int64_t block_floats_ = 0;
  // Without its matrices, if it has this kernel of its own.
  std::optional<BytePair> pair_;
};

// Picks instructions, with single ones for clamps, SiLU, GELU and hard-swish. The last entry gives the value,
// after `quantizer`, which is set if the expression's type is an integer.
std::vector<MapProgram::Entry> select_instructions(const Expression& expression, Quantizer& quantizer);

}  // namespace tercel::cpu
