#include <cmath>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/activation.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/onnx/linear.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Value scaled(Value x, float factor) { return factor == 1 ? x : x * factor; }

struct Gemm {
  explicit Gemm(Node& node)
      : alpha(node.real("alpha", 1)),
        beta(node.real("beta", 1)),
        flips_a(node.flag("transA")),
        flips_b(node.flag("transB")) {}

  Value left(Value a) const { return flips_a && a.rank() > 1 ? move_axis(a, -1, -2) : a; }
  Value right(Value b) const { return transpose(b, flips_b ? Dims{1, 0} : Dims{0, 1}); }

  float alpha;
  float beta;
  bool flips_a;
  bool flips_b;
};

Lowering read_gemm(Node& node) {
  return [gemm = Gemm(node)](const Inputs& in) {
    const Value product = scaled(any_matmul(gemm.left(in[0]), gemm.right(in[1])), gemm.alpha);
    return in[2] && gemm.beta != 0 ? product + scaled(in[2], gemm.beta) : product;
  };
}

Lowering fused_gemm(Node& node) {
  return [plain = read_gemm(node), activate = read_fused_activation(node)](const Inputs& in) {
    return activate(plain.lower(in.builder, in.values)[0]);
  };
}

Value gemm_fast_gelu(const Inputs& in) { return gelu(affine(in[0], in[1], in[2]), true); }

// Few rows fetch their matrices. Many are multiplied by all the matrices, and then pick among the results.
Lowering grouped_matmul(Node& node) {
  return [flips = node.integer("transB", 0) != 0](const Inputs& in) {
    const Value x = in[0];
    const Value weights = transpose(in[1], flips ? Dims{0, 2, 1} : Dims{0, 1, 2});
    const Value y = in[2].count() < weights.size(0)
                        ? squeeze(any_matmul(unsqueeze(x, {1, 2}), gather(weights, in[2], 0)), {2})
                        : gather_in_batches(move_axis(any_matmul(x, weights), 0, 1), in[2], 1, 1);
    return in[3] ? y + gather(in[3], in[2], 0) : y;
  };
}

// By elimination, each time with the row that leads with the largest number.
Value determinant(Value x) {
  constexpr int64_t largest = 1024;
  if (x.size(-1) != x.size(-2)) invalid_model("the matrices ", x.shape(), " are not square");
  if (x.size(-1) > largest) unsupported("the matrices ", x.shape(), " have more than ", largest, " rows");
  const Dims batch = x.shape().slice(0, x.rank() - 2);
  Value product = broadcast(x.builder().scalar(1, x.type()), batch);
  for (int64_t size = x.size(-1); size > 0; --size) {
    const Value best = arg_extreme(abs(slice(x, -1, 0, 1)), -2, true);
    const Value row = gather_in_batches(x, squeeze(best, {-1}), -2, batch.rank());
    const Value pivot = slice(row, -1, 0, 1);
    product = product * reshape(select(equal(best, 0.0), pivot, -pivot), batch);
    const Value is_best = equal(unsqueeze(counting(x.builder(), size, DType::int64), {1}), best);
    const Value others = slice(select(is_best, slice(x, -2, 0, 1), x), -2, 1, size - 1);
    const Value factors = slice(others, -1, 0, 1) / select(equal(pivot, 0.0), 1.0, pivot);
    x = slice(others, -1, 1, size - 1) - factors * slice(row, -1, 1, size - 1);
  }
  return product;
}

// Whether the grid stays the same along the axis that is `back` from the end.
bool is_constant_along(const Grid& grid, int back) {
  const auto repeats = [&](Value x) { return !x || x.rank() < back || x.size(-back) == 1; };
  return repeats(grid.scale) && repeats(grid.zero);
}

bool can_multiply(const Quantized& a, const Quantized& b) {
  return is_factor(a.integers) && is_byte(b.integers) && is_constant_along(a.grid, 1) &&
         is_constant_along(b.grid, b.integers.rank() == 1 ? 1 : 2);
}

// Whether `bias` is known to count steps of the product of the scales, from a zero point of 0.
bool counts_steps(const Quantized& bias, const Grid& a, const Grid& b) {
  const std::array parameters{bias.grid.scale, bias.grid.zero, a.scale, b.scale};
  if (bias.integers.type() != DType::int32 || a.scale.count() != 1 || bias.grid.scale.count() != b.scale.count() ||
      !std::ranges::all_of(parameters, &Value::is_constant)) {
    return false;
  }
  // Quantizers store that product rounded to float32.
  const auto is_product = [factor = a.scale.reals()[0]](double step, double scale) {
    return std::abs(step - factor * scale) <= step * 0x1p-22;
  };
  return std::ranges::equal(bias.grid.scale.reals(), b.scale.reals(), is_product) &&
         std::ranges::all_of(bias.grid.zero.integers(), std::logical_not());
}

// [rows, fields]: the numbers of `bits` bits in `rows` equal runs of bytes, lowest bits first.
Value unpacked(Value bytes, int64_t rows, int64_t bits) {
  if (bytes.type() != DType::uint8) invalid_model("expected packed uint8, got ", bytes.type(), bytes.shape());
  if (bits == 8) return reshape(bytes, {rows, -1});
  std::vector<int64_t> places;
  for (int64_t bit = 0; bit < 8; bit += bits) places.push_back(bit);
  const Value shifted = apply(Op::shift_right, reshape(bytes, {-1, 1}),
                              bytes.builder().integers(places, {std::ssize(places)}, DType::uint8));
  return reshape(apply(Op::bit_and, shifted, (1 << bits) - 1), {rows, -1});
}

Lowering matmul_n_bits(Node& node) {
  node.without_effect({"accuracy_level"});  // the least precision that will do
  const int64_t depth = window_number("K", node.integer("K"));
  const int64_t columns = window_number("N", node.integer("N"));
  const int64_t block = window_number("block_size", node.integer("block_size"));
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits ", bits, " is not one of 2, 4, 8");
  return [=](const Inputs& in) {
    if (in[4]) unsupported("g_idx is not supported");
    const int64_t blocks = ceil_div(depth, block);
    const Dims per_block{columns, blocks, 1};
    const Value steps = cast(reshape(unpacked(in[1], columns, bits), {columns, blocks, block}), DType::float32);
    Operand zero = static_cast<double>(1U << (bits - 1));
    if (const Value given = in[3]) {
      const Value list = given.type() == DType::uint8 ? slice(unpacked(given, columns, bits), 1, 0, blocks) : given;
      zero = cast(reshape(list, per_block), DType::float32);
    }
    const Value weights = reshape((steps - zero) * reshape(in[2], per_block), {columns, -1});
    const Value product = matmul(in[0], transpose(slice(weights, 1, 0, depth), {1, 0}));
    return in[5] ? product + in[5] : product;
  };
}

// The rows are picked before they are dequantized. Plain bytes hold several numbers each, along the last axis.
Lowering gather_block_quantized(Node& node) {
  const int64_t block = window_number("block_size", node.integer("block_size", 128));
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits ", bits, " is not one of 2, 4, 8");
  return [=, from = node.integer("gather_axis", 0), along = node.integer("quantize_axis", 1)](const Inputs& in) {
    const int axis = normal_axis(from, in[0].rank());
    const int blocked = normal_axis(along, in[0].rank());
    if (axis == blocked) unsupported("gather_axis and quantize_axis must differ");
    const bool is_packed = in[0].type() == DType::uint8;
    const auto picked = [&](Value x) {
      x = gather(x, in[1], axis);
      if (x.type() != DType::uint8) return cast(x, DType::float32);
      Dims shape = x.shape();
      shape.back() *= 8 / bits;
      return cast(reshape(unpacked(x, 1, bits), shape), DType::float32);
    };
    const Value steps = picked(in[0]);
    const int result_axis = blocked + (blocked > axis ? in[1].rank() - 1 : 0);
    const auto spread = [&](Value x) {
      return repeated_in_blocks(picked(x), result_axis, block, steps.size(result_axis));
    };
    const Operand zero = in[3] ? Operand(spread(in[3])) : Operand(is_packed ? 1 << (bits - 1) : 0);
    return (steps - zero) * spread(in[2]);
  };
}

}  // namespace

Value bias_of(const Group& in) {
  const Quantized bias = in[2];
  const bool is_in_steps = bias.integers && (!bias.grid.scale || counts_steps(bias, in[0].grid, in[1].grid));
  return is_in_steps ? bias.integers : in.real[2];
}

Value integer_matmul(const Group& in) {
  return can_multiply(in[0], in[1]) ? matmul(in[0], in[1], {}, in.target) : Value();
}

IntegerForm integer_gemm(Node& node) {
  return [gemm = Gemm(node)](const Group& in) {
    if (!is_activation(in[0]) || !in[1].integers || !(gemm.alpha > 0)) return Value();
    const Quantized a{gemm.left(in[0].integers), {scaled(in[0].grid.scale, gemm.alpha), in[0].grid.zero}};
    const Quantized b = rearranged(in[1], [&](Value x) { return gemm.right(x); });
    if (!can_multiply(a, b)) return Value();
    // A bias in steps gains alpha with the product.
    Value bias = gemm.beta == 0 ? Value() : bias_of(in);
    if (bias && in.real[2] && (bias.type() == DType::float32 || gemm.alpha != gemm.beta))
      bias = scaled(in.real[2], gemm.beta);
    if (!bias) return matmul(a, b, bias, in.target);
    if (bias.rank() < 2 || bias.size(0) == 1)
      return matmul(a, b, broadcast(reshape(bias, {-1}), {b.integers.size(1)}), in.target);
    if (bias.type() != DType::float32) bias = cast(bias, DType::float32) * (a.grid.scale * b.grid.scale);
    return quantize(matmul(a, b, {}, {}) + bias, in.target);
  };
}

Operators product_operators() {
  const Operators all{
      {"Det", determinant},
      {"Gemm", 2, 3, read_gemm},
      {"GroupedMatMul", 3, 4, grouped_matmul},
      {"MatMul", any_matmul},
      {"com.microsoft.FusedGemm", 2, 3, fused_gemm},
      {"com.microsoft.GatherBlockQuantized", 3, 4, gather_block_quantized},
      {"com.microsoft.GemmFastGelu", 2, 3, gemm_fast_gelu},
      {"com.microsoft.MatMulNBits", 3, 6, matmul_n_bits},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx
