// Operators that move, join or pad all of a tensor's elements.
#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/signal.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// The shape is the second input if that is a list, and otherwise the option, where old files write a scalar's as [0].
Lowering read_reshape(Node& node) {
  node.options(17, {"new_shape"});
  const Dims stated = node.dims("new_shape");
  return [shape = stated == Dims{0} ? Dims() : stated](const Inputs& in) {
    return reshape(in[0], in[1] && in[1].rank() == 1 ? read_dims(in[1]) : shape);
  };
}

Lowering read_squeeze(Node& node) {
  node.options(30, {"squeeze_dims"});
  return [axes = node.dims("squeeze_dims")](const Inputs& in) { return squeeze_any(in[0], axes); };
}

Value permute(Value x, Value order) {
  Dims axes = read_dims(order);
  for (int64_t& axis : axes) axis = normal_axis(axis, x.rank());
  return transpose(x, axes);
}

Lowering concatenation(Node& node) {
  node.options(10, {"axis", "activation"});
  return [axis = node.integer("axis"), activation = node.activation(), codings = node.codings()](const Inputs& in) {
    if (!codings.outputs[0]) return activation(concat(in.values, axis));
    const Target target = codings.target(in, activation);
    std::vector<Quantized> pieces(in.values.size());
    for (size_t i = 0; i < in.values.size(); ++i)
      pieces[i] = codings.inputs[i] ? codings.input(in, i) : Quantized{in[i], target.grid};
    return concat(pieces, axis, target);
  };
}

Lowering pack(Node& node) {
  node.options(59, {"values_count", "axis"});
  return [count = node.integer("values_count"), axis = node.integer("axis")](const Inputs& in) {
    if (count != std::ssize(in.values)) invalid_model("values_count differs from the ", in.values.size(), " inputs");
    std::vector<Value> pieces(in.values.begin(), in.values.end());
    for (Value& piece : pieces) piece = unsqueeze(piece, {axis});
    return concat(pieces, axis);
  };
}

struct Margins {
  Dims before;
  Dims after;
};

// `pairs` is [count, 2], for that many axes of x from `first` on. Other axes get none.
Margins read_margins(Value x, Value pairs, int first, int count) {
  if (first + count > x.rank()) invalid_model("the margins ", pairs.shape(), " do not fit ", x.shape());
  const std::vector<int64_t> amounts = read_integers(pairs, int64_t{2} * count);
  Margins margins{Dims::filled(x.rank(), 0), Dims::filled(x.rank(), 0)};
  for (int i = 0; i < 2 * count; ++i) {
    if (amounts[i] < 0) invalid_model("the margin ", amounts[i], " is negative");
    (i % 2 == 0 ? margins.before : margins.after)[first + i / 2] = amounts[i];
  }
  return margins;
}

// Gives `lower` the element that stands for 0 in its first input.
template <Value (*lower)(const Inputs&, double zero)>
Lowering with_zero(Node& node) {
  return [zero = node.zero_point()](const Inputs& in) { return lower(in, is_float(in[0].type()) ? 0 : zero); };
}

Value constant_pad(const Inputs& in, double zero) {
  const Margins margins = read_margins(in[0], in[1], 0, in[0].rank());
  return pad(in[0], margins.before, margins.after, in[2] ? Operand(in[2]) : Operand(zero));
}

Lowering mirror_pad(Node& node) {
  node.options(77, {"mode"});
  return [border = node.choice("mode", {Border::reflect, Border::symmetric})](const Inputs& in) {
    const Margins margins = read_margins(in[0], in[1], 0, in[0].rank());
    return pad(in[0], margins.before, margins.after, border);
  };
}

template <Value (*move_blocks)(Value, int64_t, bool), int options_type>
Lowering blocks(Node& node) {
  node.options(options_type, {"block_size"});
  const int64_t block = window_number("block_size", node.integer("block_size"));
  return [block](const Inputs& in) { return move_blocks(in[0], block, false); };
}

// Each position within a block becomes a batch: [n, h * i, w * j, c] to [i * j * n, h, w, c].
Value space_to_batch(const Inputs& in, double zero) {
  const Dims block = read_dims(in[1]);
  const Margins margins = read_margins(in[0], in[2], 1, block.rank());
  Value x = pad(in[0], margins.before, margins.after, zero);
  Dims result = x.shape();
  Dims cut = x.shape();
  for (int i = 0; i < block.rank(); ++i) {
    result[0] = checked_multiply(result[0], window_number("the block size", block[i]));
    result[1 + i] /= block[i];
    cut[1 + 2 * i] = result[1 + i];
    cut.insert(2 + 2 * i, block[i]);
  }
  x = reshape(x, cut);
  for (int i = 0; i < block.rank(); ++i) x = move_axis(x, 2 + 2 * i, i);
  return reshape(x, result);
}

Value batch_to_space(const Inputs& in) {
  const Dims block = read_dims(in[1]);
  const Margins crops = read_margins(in[0], in[2], 1, block.rank());
  Dims result = in[0].shape();
  Dims cut = result;
  for (int i = 0; i < block.rank(); ++i) {
    result[0] /= window_number("the block size", block[i]);
    result[1 + i] = checked_multiply(result[1 + i], block[i]);
    cut[i] = result[0];
    cut.insert(i, block[i]);
  }
  Value x = reshape(in[0], cut);
  for (int i = block.rank() - 1; i >= 0; --i) x = move_axis(x, i, 2 + 2 * i);
  x = reshape(x, result);
  for (int axis = 1; axis <= block.rank(); ++axis) {
    x = slice(x, axis, crops.before[axis], result[axis] - checked_add(crops.before[axis], crops.after[axis]));
  }
  return x;
}

}  // namespace

Operators shape_operators() {
  const Operators all{
      {"BATCH_TO_SPACE_ND", 3, 3, batch_to_space},
      {"BROADCAST_TO", [](Value x, Value shape) { return broadcast(x, read_dims(shape)); }},
      {"CONCATENATION", 1, any_number, concatenation},
      {"DEPTH_TO_SPACE", 1, 1, blocks<depth_to_space, 94>},
      {"EXPAND_DIMS", [](Value x, Value axis) { return unsqueeze(x, {read_integer(axis)}); }},
      {"MIRROR_PAD", 2, 2, mirror_pad},
      {"PACK", 1, any_number, pack},
      {"PAD", 2, 3, with_zero<constant_pad>},
      {"PADV2", 2, 3, with_zero<constant_pad>},
      {"RESHAPE", 1, 2, read_reshape},
      {"SPACE_TO_BATCH_ND", 3, 3, with_zero<space_to_batch>},
      {"SPACE_TO_DEPTH", 1, 1, blocks<space_to_depth, 19>},
      {"SQUEEZE", 1, 1, read_squeeze},
      {"TILE", [](Value x, Value repeats) { return tile(x, read_dims(repeats)); }},
      {"TRANSPOSE", permute},
  };
  return each(on_parts, all);
}

}  // namespace tercel::tflite
