#include "backends/cpu/layer.hpp"

#include <algorithm>

#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {

using Kind = MapProgram::Entry::Kind;

namespace {

Quantizer flipped(const Quantizer& quantizer) {
  return {Element::uint8, quantizer.low, quantizer.high, quantizer.zero + 128};
}

}  // namespace

Epilogue::Epilogue(const Context& context, const Node& node, bool flips)
    : kernels_(context.kernels),
      rest_(context.placed.graph, node),
      quantizer_(flips ? flipped(rest_.quantizer()) : rest_.quantizer()),
      packing_(byte_packing(quantizer_)),
      first_operand_(node.as<Lookup>() ? 0 : node.own_inputs()),
      operand_count_(operands_of(node).size()) {
  if (context.node(node.inputs[0]).type != DType::float32) return;
  const int64_t channels = node.shape[3];
  const auto shape_of = [&](const MapProgram::Entry& input) {
    return context.node(node.inputs[input.arguments[0]]).shape;
  };
  const MapProgram::Entry* next = rest_.sole_reader_of_result();
  for (int side = 0; side < 2 && next && next->code == MapCode::add; ++side) {
    const MapProgram::Entry& term = rest_.entries()[next->arguments[side]];
    if (term.kind != Kind::input || shape_of(term)[3] != channels) continue;
    residual_ = term.arguments[0];
    rest_.absorb_sole_reader();
    next = rest_.sole_reader_of_result();
    break;
  }
  if (!next) return;
  if (next->code == MapCode::prelu) {
    const MapProgram::Entry& slope = rest_.entries()[next->arguments[1]];
    if (slope.kind == Kind::literal) same_slopes_.assign(channels, slope.value);
    if (slope.kind == Kind::input && shape_of(slope) == Dims{1, 1, 1, channels}) slopes_ = slope.arguments[0];
    if (slopes_ >= 0 || !same_slopes_.empty()) activation_.kind = Activation::Kind::prelu;
  } else {
    activation_ = next->activation;
  }
  if (activation_.kind != Activation::Kind::none) rest_.absorb_sole_reader();
}

bool Epilogue::only_adds(int operand) const {
  return operand == residual_ && operand != slopes_ && std::ranges::none_of(rest_.entries(), [&](const auto& entry) {
           return entry.kind == Kind::input && entry.arguments[0] == operand;
         });
}

RowSink Epilogue::sink(const Operands& operands, int64_t row, int64_t column, int64_t channel) const {
  RowSink sink;
  sink.data = operands.output.at(row, column, channel);
  sink.pixel_stride = operands.output.pixel_stride;
  sink.row_stride = operands.output.row_stride;
  sink.activation = activation_;
  if (first_operand_ == 3) sink.bias = operands.inputs[2].at(0, 0, 0) + channel;
  if (activation_.kind == Activation::Kind::prelu) {
    sink.slopes = (slopes_ >= 0 ? operands.inputs[slopes_].at(0, 0, 0) : same_slopes_.data()) + channel;
  }
  if (residual_ >= 0) {
    const Image& residual = operands.inputs[residual_];
    sink.residual = residual.at(row, column, channel);
    sink.residual_stride = residual.pixel_stride;
    sink.residual_row_stride = residual.row_stride;
  }
  return sink;
}

bool Epilogue::is_flat(const Operands& operands, int64_t width) const {
  const auto is_flat = [&](const Image& image) { return image.row_stride == width * image.pixel_stride; };
  return is_flat(operands.output) &&
         std::all_of(operands.inputs.begin() + first_operand_, operands.inputs.begin() + operand_count_, is_flat);
}

void Epilogue::complete(const Operands& operands, int64_t row, int64_t column, int64_t pixels, Range channels) const {
  if (!rest_.has_work()) return;
  const auto matrix = [&](const Image& image) {
    return matrix_at(image.at<std::byte>(row, column, channels.begin), image.pixel_stride, image.channel_stride);
  };
  std::array<Matrix, most_operands> inputs;
  for (size_t i = first_operand_; i < operand_count_; ++i) inputs[i] = matrix(operands.inputs[i]);
  Matrix output = matrix(operands.output);
  output.column_stride = 1;
  rest_.run(kernels_, inputs.data(), output, pixels, channels.size());
}

void Epilogue::complete(const Operands& operands, Range rows, int64_t width, Range channels) const {
  if (!rest_.has_work()) return;
  if (is_flat(operands, width)) return complete(operands, rows.begin, 0, rows.size() * width, channels);
  if (width == 1) {  // each row is a pixel
    const auto as_line = [](Image image) {
      image.pixel_stride = image.row_stride;
      return image;
    };
    Operands line;
    for (size_t i = first_operand_; i < operand_count_; ++i) line.inputs[i] = as_line(operands.inputs[i]);
    line.output = as_line(operands.output);
    return complete(line, rows.begin, 0, rows.size(), channels);
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) complete(operands, row, 0, width, channels);
}

Layer::Layer(const Context& context, NodeId id)
    : kernels_(context.kernels),
      id_(id),

      in_(context.node(context.node(id).inputs[0]).shape),
      out_(context.node(id).shape),
      epilogue_(context, context.node(id), context.flipped[id]) {
  traits_.cycles = static_cast<double>(out_[1] * out_[2] * context.vectors(out_[3])) * epilogue_.cycles_per_vector();
  traits_.channel_starts = {0, out_[3]};
}

void Layer::pad(const Image& output, Range rows, Range channels) const {
  const auto& [count, value] = padding_;
  for (int64_t row = rows.begin; count > 0 && channels.end == out_[3] && row < rows.end; ++row) {
    call(kernels_.copy, {const_cast<float*>(&value), 0, 0}, {output.at(row, 0, 0) + out_[3], output.pixel_stride, 1},
         out_[2], count);
  }
}

Range Layer::window_rows(const WindowAxis& axis, int64_t row) const {
  const int64_t first = row * axis.stride - axis.before;
  return {std::clamp<int64_t>(ceil_div(first, axis.spread), 0, in_[1]),
          std::clamp<int64_t>(floor_div(first + axis.reach() - 1, axis.spread) + 1, 0, in_[1])};
}

Source Layer::source(const Operands& operands) const {
  const Image& image = operands.inputs[0];
  return {image.at(0, 0, 0), image.row_stride, image.pixel_stride, in_[1], in_[2]};
}

}  // namespace tercel::cpu
