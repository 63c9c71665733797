#include <cmath>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/padding.hpp"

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
    const Value product = scaled(matmul(gemm.left(in[0]), gemm.right(in[1])), gemm.alpha);
    return in[2] && gemm.beta != 0 ? product + scaled(in[2], gemm.beta) : product;
  };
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
  for (int64_t bit = 0; bit < 8; bit += bits) places.push_back(int64_t{1} << bit);
  const Value shifted = reshape(bytes, {-1, 1}) / bytes.builder().integers(places, {std::ssize(places)}, DType::uint8);
  return reshape(apply(Op::remainder, shifted, static_cast<double>(1U << bits)), {rows, -1});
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
      {"Gemm", 2, 3, read_gemm},
      {"MatMul", static_cast<Value (*)(Value, Value)>(matmul)},
      {"com.microsoft.MatMulNBits", 3, 6, matmul_n_bits},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx
