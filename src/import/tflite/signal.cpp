#include "import/tflite/signal.hpp"

#include <algorithm>
#include <utility>

#include "import/formulas.hpp"
#include "import/fourier.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"

namespace tercel::tflite {
namespace {

// Over the last two axes.
Lowering real_transform(Node& node) {
  node.options(105, {});
  const ComplexTensors complex = node.complex_tensors();
  if (complex.inputs[0] || !complex.outputs[0]) invalid_model("expected a real input and a complex64 output");
  return [](const Inputs& in) {
    const std::vector<int64_t> lengths = read_integers(in[1], 2);
    const Value rows = fourier_transform(unsqueeze(in[0], {-1}), lengths[1], Spectrum::one_sided);
    if (lengths[0] == 1 && rows.size(-3) == 1) return rows;
    return move_axis(fourier_transform(move_axis(rows, -3, -2), lengths[0], Spectrum::whole), -2, -3);
  };
}

Value magnitude(Value x) { return sqrt(square(real_part(x)) + square(imaginary_part(x))); }

template <Value (*formula)(Value)>
Lowering of_complex(Node& node) {
  const ComplexTensors complex = node.complex_tensors();
  if (!complex.inputs[0] || complex.outputs[0]) invalid_model("expected a complex64 input and a real output");
  return [](const Inputs& in) { return formula(in[0]); };
}

std::vector<Value> lower_parts(const Lowering& plain, const ComplexTensors& complex, const Inputs& in) {
  const auto lower = [&](Value (*part)(Value)) {
    std::vector<Value> operands(in.values.begin(), in.values.end());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (complex.inputs[i]) operands[i] = part(operands[i]);
    }
    return plain.lower(in.builder, operands);
  };
  std::vector<Value> results = lower(real_part);
  const std::vector<Value> imaginary = lower(imaginary_part);
  for (size_t i = 0; i < results.size(); ++i) {
    if (complex.outputs[i]) results[i] = complex_of(results[i], imaginary[i]);
  }
  return results;
}

}  // namespace

Operator<Node> on_parts(Operator<Node> entry) {
  entry.read = [read = std::move(entry.read)](Node& node) -> Lowering {
    Lowering plain = read(node);
    if (!node.has_complex_input()) return plain;
    return [plain, complex = node.complex_tensors()](const Inputs& in) { return lower_parts(plain, complex, in); };
  };
  return entry;
}

Operators signal_operators() {
  return {
      {"COMPLEX_ABS", 1, 1, of_complex<magnitude>},
      {"IMAG", 1, 1, of_complex<imaginary_part>},
      {"REAL", 1, 1, of_complex<real_part>},
      {"RFFT2D", 2, 2, real_transform},
  };
}

}  // namespace tercel::tflite
