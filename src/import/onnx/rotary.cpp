#include <array>

#include "graph/ops_rotary.hpp"
#include "import/numbers.hpp"
#include "import/onnx/transformer.hpp"

namespace tercel::onnx {
namespace {

struct Rotary {
  explicit Rotary(Node& node)
      : heads(node.integer("num_heads", 0)),
        width(node.integer("rotary_embedding_dim", 0)),
        interleaved(node.flag("interleaved")) {}

  // Without `positions`, the tables have a row for each token.
  Value operator()(Value x, Value cos, Value sin, Value positions) const {
    const int64_t pairs = cos.size(-1);
    const Value split = to_heads(x, heads == 0 && pairs > 0 ? x.size(-1) / (2 * pairs) : heads);
    if (2 * pairs != (width == 0 ? split.size(3) : width)) {
      invalid_model("the cosines ", cos.shape(), " do not fit the heads ", split.shape(), " and rotary_embedding_dim ",
                    width);
    }
    const auto rows = [&](Value table) { return positions ? gather(table, positions, 0) : table; };
    return from_heads(rotate(split, rows(cos), rows(sin), interleaved), x.rank());
  }

  int64_t heads;
  int64_t width;
  bool interleaved;
};

Lowering rotary_embedding(Node& node) {
  return [rotary = Rotary(node)](const Inputs& in) { return rotary(in[0], in[1], in[2], in[3]); };
}

Lowering microsoft_rotary_embedding(Node& node) {
  refuse_flags(node, {"is_packed_batching"});
  if (node.real("scale", 1) != 1) unsupported("a scale other than 1 is not supported");
  return [rotary = Rotary(node)](const Inputs& in) {
    Value positions = in[1];
    // A single number is the first position.
    if (positions.rank() < 2) {
      positions = reshape(positions, {1, 1}) + counting(in.builder, in[0].size(-2), positions.type());
    }
    return rotary(in[0], in[2], in[3], positions);
  };
}

}  // namespace

Value to_heads(Value x, int64_t heads) {
  if (x.rank() == 4) return transpose(x, {0, 2, 1, 3});
  if (x.rank() != 3 || heads < 1 || x.size(2) % heads != 0)
    invalid_model(x.shape(), " is not made of ", heads, " heads");
  return reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads});
}

Value from_heads(Value x, int rank) {
  return rank == 4 ? transpose(x, {0, 2, 1, 3}) : reshape(x, {x.size(0), x.size(1), x.size(2) * x.size(3)});
}

Value rotate(Value heads, Value cos, Value sin, bool interleaved) {
  const int64_t pairs = cos.size(-1);
  if (cos.rank() != 3 || sin.shape() != cos.shape() || 2 * pairs > heads.size(3)) {
    invalid_model("the cosines ", cos.shape(), " and sines ", sin.shape(), " do not fit the heads ", heads.shape());
  }
  // The two elements of a pair get an axis of their own, along which a view can swap them.
  const int pair_axis = interleaved ? 4 : 3;
  const auto in_pairs = [&](Value x, Dims shape, int64_t members) {
    shape.insert(pair_axis, members);
    return reshape(x, shape);
  };
  const Value front = slice(heads, 3, 0, 2 * pairs);
  const Value x = in_pairs(front, {heads.size(0), heads.size(1), heads.size(2), pairs}, 2);
  const Dims table{cos.size(0), cos.size(1), 1, pairs};
  const Value swapped = slice(x, pair_axis, 1, 2, -1);
  const Value turned = rotate_pairs(x, in_pairs(cos, table, 1), swapped, in_pairs(sin, table, 1), pair_axis);
  return concat(std::array{reshape(turned, front.shape()), slice(heads, 3, 2 * pairs, heads.size(3) - 2 * pairs)}, 3);
}

void refuse_flags(Node& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (node.integer(name, 0) != 0) unsupported(name, " is not supported");
  }
}

Operators rotary_operators() {
  return {
      {"RotaryEmbedding", 3, 4, rotary_embedding},
      {"com.microsoft.RotaryEmbedding", 4, 4, microsoft_rotary_embedding},
  };
}

}  // namespace tercel::onnx
