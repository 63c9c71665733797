// Fourier transforms, and the tables that go with them.
#include <array>
#include <cmath>
#include <numbers>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/fourier.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/onnx/tensor.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Lowering read_dft(Node& node) {
  const bool is_inverse = node.flag("inverse");
  const bool is_one_sided = node.flag("onesided");
  const int64_t usual_axis = node.opset() < 20 ? 1 : -2;
  return [=, given_axis = node.argument("axis", 20, 2)](const Inputs& in) {
    const Value chosen = given_axis(in);
    const int axis = normal_axis(chosen ? read_integer(chosen) : usual_axis, in[0].rank());
    if (axis == in[0].rank() - 1) invalid_model("the last axis of ", in[0].shape(), " holds parts, not samples");
    const Value x = move_axis(in[0], axis, -2);
    const bool gives_real = is_inverse && is_one_sided;
    const int64_t length = in[1] ? read_integer(in[1]) : gives_real ? 2 * (x.size(-2) - 1) : x.size(-2);
    const Spectrum kind = is_inverse ? Spectrum::inverse : is_one_sided ? Spectrum::one_sided : Spectrum::whole;
    return move_axis(gives_real ? real_signal(x, length) : fourier_transform(x, length, kind), -2, axis);
  };
}

// The inputs are the signal, the step between frames, a window and the length of a frame.
Lowering read_stft(Node& node) {
  return [kind = node.flag("onesided", true) ? Spectrum::one_sided : Spectrum::whole](const Inputs& in) {
    const Value x = in[0].rank() == 2 ? unsqueeze(in[0], {2}) : in[0];
    if (x.rank() != 3) invalid_model("expected a signal [batch,samples,parts], got ", x.shape());
    const int64_t step = read_integer(in[1]);
    const int64_t length = in[3] ? read_integer(in[3]) : in[2] ? in[2].count() : x.size(1);
    if (step < 1 || length < 1 || length > x.size(1)) {
      invalid_model("frames of ", length, " samples, ", step, " apart, do not fit the signal ", x.shape());
    }
    const Value frames = windows(x, 1, length, step);
    return fourier_transform(in[2] ? frames * reshape(in[2], {length, 1}) : frames, length, kind);
  };
}

DType read_output_type(Node& node) { return element_type(node.integer("output_datatype", 1)); }

// The sum of terms[k] * cos(k * angle), over one turn.
Lowering cosine_window(Node& node, std::array<double, 3> terms) {
  return [terms, type = read_output_type(node), is_periodic = node.flag("periodic", true)](const Inputs& in) {
    const int64_t size = read_integer(in[0]);
    const double period = static_cast<double>(size) - (is_periodic ? 0 : 1);
    const Value angle = counting(in.builder, size, DType::float64) * (2 * std::numbers::pi / period);
    return cast(terms[0] + terms[1] * apply(Op::cos, angle) + terms[2] * apply(Op::cos, angle * 2.0), type);
  };
}

Lowering blackman_window(Node& node) { return cosine_window(node, {0.42, -0.5, 0.08}); }
Lowering hann_window(Node& node) { return cosine_window(node, {0.5, -0.5, 0}); }

Lowering hamming_window(Node& node) {
  if (node.opset() < 29) return cosine_window(node, {25.0 / 46, -21.0 / 46, 0});
  return cosine_window(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F), 0});
}

// [bins, bands]: triangles whose corners lie evenly on the mel scale, each rounded down to a bin.
Lowering mel_weights(Node& node) {
  return [type = read_output_type(node)](const Inputs& in) {
    const int64_t bands = read_integer(in[0]);
    const int64_t length = read_integer(in[1]);
    const auto mel = [](Value hertz) { return std::log1p(read_reals(hertz, 1)[0] / 700); };
    const int64_t corner_count = checked_add(bands, 2);
    const double spacing = (mel(in[4]) - mel(in[3])) / static_cast<double>(corner_count);
    const Value hertz = (exp(counting(in.builder, corner_count, DType::float64) * spacing + mel(in[3])) - 1.0) * 700.0;
    const Value corners = apply(Op::floor, hertz * (static_cast<double>(length) + 1) / read_reals(in[2], 1)[0]);
    const Value low = slice(corners, 0, 0, bands);
    const Value peak = slice(corners, 0, 1, bands);
    const Value high = slice(corners, 0, 2, bands);
    const Value bin = unsqueeze(counting(in.builder, length / 2 + 1, DType::float64), {1});
    const Value slope = select(less(bin, peak), (bin - low) / (peak - low), (high - bin) / (high - peak));
    return cast(select(equal(bin, peak), 1.0, relu(slope)), type);
  };
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", 1, 1, blackman_window}, in_float32<Node>({"DFT", 1, 3, read_dft}),
      {"HammingWindow", 1, 1, hamming_window},   {"HannWindow", 1, 1, hann_window},
      {"MelWeightMatrix", 5, 5, mel_weights},    in_float32<Node>({"STFT", 2, 4, read_stft}),
  };
}

}  // namespace tercel::onnx
