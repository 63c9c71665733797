#include "import/tflite/quantized.hpp"

#include <algorithm>
#include <utility>

namespace tercel::tflite {
namespace {

using Values = std::vector<Value>;
using Way = Values (*)(const Lowering& plain, const Codings& codings, const Inputs& in);

Operator<Node> wrapped(Operator<Node> entry, Way way) {
  entry.read = [read = std::move(entry.read), way](Node& node) -> Lowering {
    Lowering plain = read(node);
    if (node.has_taken_codings() || !node.is_quantized()) return plain;
    return [plain, way, codings = node.codings()](const Inputs& in) { return way(plain, codings, in); };
  };
  return entry;
}

template <DType type>
Values in_reals(const Lowering& plain, const Codings& codings, const Inputs& in) {
  Values operands(in.values.begin(), in.values.end());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (codings.inputs[i]) operands[i] = cast(dequantize(codings.input(in, i)), type);
  }
  Values results = plain.lower(in.builder, operands);
  // Any further results are the variables' new values.
  for (size_t i = 0; i < std::min(results.size(), codings.outputs.size()); ++i) {
    if (codings.outputs[i]) results[i] = quantize(results[i], codings.target(in, {}, i));
  }
  return results;
}

bool are_per_tensor(const Codings& codings) {
  return std::ranges::all_of(codings.inputs, &Coding::is_per_tensor) &&
         std::ranges::all_of(codings.outputs, &Coding::is_per_tensor);
}

Values in_table(const Lowering& plain, const Codings& codings, const Inputs& in) {
  if (!codings.inputs[0] || !are_per_tensor(codings)) return in_reals<DType::float64>(plain, codings, in);
  return {tabulate(in[0], [&](Value x) { return in_reals<DType::float32>(plain, codings, {in.builder, {&x, 1}})[0]; })};
}

Values in_integers(const Lowering& plain, const Codings& codings, const Inputs& in) {
  if (!are_per_tensor(codings)) return in_reals<DType::float32>(plain, codings, in);
  std::vector<size_t> quantized;
  for (size_t i = 0; i < in.values.size(); ++i) {
    if (codings.inputs[i]) quantized.push_back(i);
  }
  if (quantized.empty()) return plain.lower(in.builder, in.values);
  // Several inputs meet on the output's grid. A single one keeps its own, since the outputs may be far smaller.
  const Grid grid =
      (quantized.size() > 1 && codings.outputs[0] ? codings.outputs[0] : codings.inputs[quantized[0]]).grid(in.builder);
  Values operands(in.values.begin(), in.values.end());
  for (const size_t i : quantized) operands[i] = requantize(codings.input(in, i), {grid});
  Values results = plain.lower(in.builder, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    if (codings.outputs[i]) results[i] = requantize({results[i], grid}, codings.target(in, {}, i));
  }
  return results;
}

}  // namespace

Operator<Node> through_floats(Operator<Node> entry) { return wrapped(std::move(entry), in_reals<DType::float32>); }
Operator<Node> through_doubles(Operator<Node> entry) { return wrapped(std::move(entry), in_reals<DType::float64>); }
Operator<Node> through_table(Operator<Node> entry) { return wrapped(std::move(entry), in_table); }
Operator<Node> on_integers(Operator<Node> entry) { return wrapped(std::move(entry), in_integers); }

}  // namespace tercel::tflite
