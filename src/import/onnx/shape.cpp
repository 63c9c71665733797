// Operators that move elements.
#include <algorithm>
#include <optional>

#include "base/arithmetic.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Lowering read_reshape(Node& node) {
  return [zero_copies = !node.flag("allowzero")](const Inputs& in) {
    Dims shape = read_dims(in[1]);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (zero_copies && shape[axis] == 0) shape[axis] = in[0].size(axis);
    }
    return reshape(in[0], shape);
  };
}

Lowering read_flatten(Node& node) {
  return [axis = node.integer("axis", 1)](const Inputs& in) { return flatten(in[0], axis); };
}

Lowering read_squeeze(Node& node) {
  return [axes = node.argument("axes", 13, 1)](const Inputs& in) {
    const Value chosen = axes(in);
    return squeeze_any(in[0], chosen ? read_dims(chosen) : Dims());
  };
}

Lowering read_unsqueeze(Node& node) {
  return [axes = node.argument("axes", 13, 1)](const Inputs& in) { return unsqueeze(in[0], read_dims(axes(in))); };
}

Lowering read_transpose(Node& node) {
  return [order = Dims(node.integers("perm"))](const Inputs& in) {
    Dims reversed = axes_between(0, in[0].rank());
    std::reverse(reversed.begin(), reversed.end());
    return transpose(in[0], order.rank() > 0 ? order : reversed);
  };
}

Value expand(Value x, Value shape) { return broadcast(x, broadcast_shapes(x.shape(), read_dims(shape))); }

Lowering read_concat(Node& node) {
  return [axis = node.integer("axis")](const Inputs& in) { return concat(in.values, axis); };
}

Lowering read_split(Node& node) {
  const auto pieces = static_cast<int64_t>(node.output_count());
  const int64_t axis = node.integer("axis", 0);
  const bool last_is_smaller = node.has("num_outputs");
  if (node.integer("num_outputs", pieces) != pieces) invalid_model("num_outputs differs from the ", pieces, " outputs");
  return [=, given = node.argument("split", 13, 1)](const Inputs& in) {
    const Value x = in[0];
    if (const Value sizes = given(in); sizes && sizes.count() > 0) return split(x, axis, read_integers(sizes, pieces));
    if (!last_is_smaller) return split_evenly(x, axis, pieces);
    std::vector<int64_t> sizes(pieces, ceil_div(x.size(axis), pieces));
    sizes.back() = x.size(axis) - sizes[0] * (pieces - 1);
    return split(x, axis, sizes);
  };
}

Lowering read_slice(Node& node) {
  return [starts = node.argument("starts", 10, 1), ends = node.argument("ends", 10, 2),
          axes = node.argument("axes", 10, 3)](const Inputs& in) {
    const Dims first = read_dims(starts(in));
    const int count = first.rank();
    const Dims last(read_integers(ends(in), count));
    const Value chosen = axes(in);
    const Dims along = chosen ? Dims(read_integers(chosen, count)) : axes_between(0, count);
    const Dims steps = in[4] ? Dims(read_integers(in[4], count)) : Dims::filled(count, 1);
    Value x = in[0];
    for (int i = 0; i < count; ++i) {
      // Unlike in Python, a start before the axis is its first element even when stepping backwards.
      x = clamped_slice(x, along[i], std::max(first[i], -x.size(along[i])), last[i], steps[i]);
    }
    return x;
  };
}

Lowering read_pad(Node& node) {
  const auto border = node.choice<std::optional<Border>>(
      "mode",
      {{"constant", std::nullopt}, {"reflect", Border::reflect}, {"edge", Border::edge}, {"wrap", Border::wrap}});
  return [border, pads = node.argument("pads", 11, 1), value = node.argument("value", 11, 2)](const Inputs& in) {
    const Value x = in[0];
    const Dims axes = in[3] ? read_dims(in[3]) : axes_between(0, x.rank());
    const std::vector<int64_t> amounts = read_integers(pads(in), int64_t{2} * axes.rank());
    Dims before = Dims::filled(x.rank(), 0);
    Dims after = before;
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = normal_axis(axes[i], x.rank());
      before[axis] = amounts[i];
      after[axis] = amounts[axes.rank() + i];
    }
    if (border) return pad(x, before, after, *border);
    const Value fill = value(in);
    return pad(x, before, after, fill && fill.count() > 0 ? Operand(cast(fill, x.type())) : Operand(0.0));
  };
}

Lowering centre_crop_pad(Node& node) {
  return [given = Dims(node.integers("axes"))](const Inputs& in) {
    const Value x = in[0];
    const Dims axes = given.rank() > 0 ? given : axes_between(0, x.rank());
    const std::vector<int64_t> sizes = read_integers(in[1], axes.rank());
    Dims before = Dims::filled(x.rank(), 0);
    Dims after = before;
    for (int i = 0; i < axes.rank(); ++i) {
      const int axis = normal_axis(axes[i], x.rank());
      const int64_t growth = checked_add(sizes[i], -x.size(axis));
      before[axis] = growth / 2;
      after[axis] = growth - growth / 2;
    }
    return pad(x, before, after, 0.0);
  };
}

Lowering read_gather(Node& node) {
  return [axis = node.integer("axis", 0)](const Inputs& in) { return gather(in[0], in[1], axis); };
}

template <Value (*move_blocks)(Value, int64_t, bool)>
Lowering blocks(Node& node) {
  const int64_t block = node.integer("blocksize");
  const bool channel_major = node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  return [=](const Inputs& in) { return move_axis(move_blocks(move_axis(in[0], 1, -1), block, channel_major), -1, 1); };
}

}  // namespace

IntegerForm integer_concat(Node& node) {
  return [axis = node.integer("axis")](const Group& in) {
    return std::ranges::all_of(in.quantized, is_activation) ? concat(in.quantized, axis, in.target) : Value();
  };
}

Operators shape_operators() {
  return {
      {"CenterCropPad", 2, 2, centre_crop_pad},
      in_float32<Node>({"Concat", 1, any_number, read_concat}),
      {"DepthToSpace", 1, 1, blocks<depth_to_space>},
      {"Expand", expand},
      {"Flatten", 1, 1, read_flatten},
      {"Gather", 2, 2, read_gather},
      {"NonZero", [](Value x) { return move_axis(non_zero(x), 0, 1); }},
      in_float32<Node>({"Pad", 1, 4, read_pad}),
      {"Reshape", 2, 2, read_reshape},
      {"Slice", 1, 5, read_slice},
      {"SpaceToDepth", 1, 1, blocks<space_to_depth>},
      {"Split", 1, 2, read_split},
      {"Squeeze", 1, 2, read_squeeze},
      {"Tile", [](Value x, Value repeats) { return tile(x, read_dims(repeats)); }},
      {"Transpose", 1, 1, read_transpose},
      {"Unsqueeze", 1, 2, read_unsqueeze},
  };
}

}  // namespace tercel::onnx
