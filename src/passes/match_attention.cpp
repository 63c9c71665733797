// The scores' coordinates are [batch, head, row, key].
#include <algorithm>
#include <array>
#include <utility>

#include "graph/ops.hpp"
#include "passes/patterns.hpp"

namespace tercel {
namespace {

// A score that is added to a fill this low vanishes in the rounding.
constexpr double highest_fill = -1e30;
constexpr int most_masks = 4;
// Batch and heads are told apart by trying each number up to their product.
constexpr int64_t most_matrices = 1 << 20;

// What is added to the scores, times `factor`; or, with a `fill`, the condition under which that replaces them.
struct Mask {
  double factor = 1;
  std::optional<double> fill;
  bool fills_if = true;
};

// The product of queries and keys, and the way from there to the softmax.
struct Scores {
  Term product;
  double scale = 1;
  // The last to be applied comes first.
  std::array<Mask, most_masks> masks;
  std::array<Term, most_masks> mask_terms;
  int mask_count = 0;
};

// Of two matrices that are both computed.
bool is_plain_product(const Graph& graph, const Node& node) {
  if (!node.as<Dot>() || *node.as<Dot>() != Dot{} || graph[node.inputs[1]].as<Known>()) return false;
  const Known* bias = graph[node.inputs[2]].as<Known>();
  if (!bias || graph[node.inputs[0]].type != DType::float32) return false;
  const Constant::Elements elements = bias->constant->elements();
  return std::ranges::all_of(std::span(reinterpret_cast<const float*>(elements.get()), node.shape.back()),
                             std::logical_not());
}

// p, if `term` is where(p is NaN, 0, p) and nothing else reads p.
Term without_nan_guard(const Term& term) {
  if (term.op() != Op::select || term.readers() != 1 || term.operand(1).number() != 0) return {};
  const Term p = term.operand(2);
  double negation = 1;
  const Term same = term.operand(0).without_number(Op::equal, negation);
  const bool guards = negation == 0 && same.op() == Op::equal && same.operand(0) == p && same.operand(1) == p;
  return guards && p.readers() == 3 ? p : Term();
}

// Fills in the rest of `scores`, which holds what happens to them after `term`.
bool trace(const Graph& graph, const Term& term, Scores& scores) {
  if (!term.has_node() || term.readers() != 1) return false;
  if (is_plain_product(graph, term.node())) {
    scores.product = term;
    return true;
  }
  const double scale = scores.scale;
  if (Term rest = term.without_factor(scores.scale)) {
    while (const Term further = rest.readers() == 1 ? rest.without_factor(scores.scale) : Term()) rest = further;
    return trace(graph, rest, scores);
  }
  const int index = scores.mask_count;
  const auto through = [&](int side, int other, const Mask& mask) {
    scores.scale = scale;
    scores.mask_count = index + 1;
    scores.masks[index] = mask;
    scores.mask_terms[index] = term.operand(other);
    return scores.mask_terms[index] && trace(graph, term.operand(side), scores);
  };
  const auto filled = [&](int side) {
    const auto fill = term.operand(3 - side).number();
    return fill && *fill <= highest_fill && term.operand(0).has_node() &&
           through(side, 0, {1, *fill * scale, side == 2});
  };
  switch (index < most_masks ? term.op() : Op::input) {
    case Op::add: return through(0, 1, {scale}) || through(1, 0, {scale});
    case Op::subtract: return through(0, 1, {-scale});
    case Op::select: return filled(1) || filled(2);
    default: return false;
  }
}

// The sum of all masks, whose operands come in the same order.
Value bias_of(std::span<const Mask> masks, std::span<const Value> operands) {
  Value bias;
  for (size_t i = masks.size(); i-- > 0;) {
    const auto [factor, fill, fills_if] = masks[i];
    if (fill) {
      const Operand kept = bias ? bias : operands[i].builder().scalar(0, DType::float32);
      bias = fills_if ? select(operands[i], *fill, kept) : select(operands[i], kept, *fill);
    } else {
      const Value addend = factor == 1 ? operands[i] : operands[i] * factor;
      bias = bias ? bias + addend : addend;
    }
  }
  return bias;
}

// One side of a product, as a matrix for each head.
struct Factor {
  const Term& dot;
  size_t input;
  int64_t length;
  int64_t depth;
  bool is_transposed = false;

  // As [batch, length, group, head within the group, depth], less the factors that go into `scale`, if there is one.
  Term in_groups(int64_t batch, int64_t heads, int64_t repeats, double* scale) const {
    const int64_t matrix = dot.input_node(input).shape.count() > length * depth ? length * depth : 0;
    Term term = dot.input(
        input, {{batch, length, heads / repeats, repeats, depth},
                {heads * matrix, is_transposed ? 1 : depth, repeats * matrix, matrix, is_transposed ? length : 1}});
    while (const Term rest = scale ? term.without_factor(*scale) : Term()) term = rest;
    return term;
  }
};

struct Match {
  Replacement replacement;
  // Whether nothing needs a copy, and the queries' heads lie within their rows, as the result's will.
  bool is_natural = false;
};

// With the scores' coordinates in `shape`.
std::optional<Match> match_as(const Graph& graph, const Term& result, const Term& softmax, const Dims& shape,
                              bool zeroes_nan) {
  const auto [batch, heads, rows, count] = std::array{shape[0], shape[1], shape[2], shape[3]};
  Scores scores;
  if (!trace(graph, softmax.input(0, Strided::dense(shape)), scores)) return std::nullopt;
  const Term& product = scores.product;
  // Some exporters multiply the keys by the queries, and transpose that.
  const bool is_swapped = !product.is_whole();
  const Strided order = is_swapped ? product.layout().transposed({0, 1, 3, 2}) : product.layout();
  const int64_t matrices = product.input_node(1).shape[0];
  if (!order.is_dense() || product.node().shape.count() != shape.count() ||
      product.node().shape.back() != order.shape.back() || (matrices != 1 && matrices != batch * heads)) {
    return std::nullopt;
  }
  const int64_t depth = product.input_node(0).shape.back();
  const Term queries = Factor{product, is_swapped ? 1U : 0U, rows, depth}.in_groups(batch, heads, 1, &scores.scale);
  const Factor key_side{product, is_swapped ? 0U : 1U, count, depth};
  const Factor value_side{result, 1, count, result.node().shape.back(), true};
  Term keys;
  Term values;
  double scale = 1;
  for (int64_t repeats = heads; !keys || keys.layout().strides[3] != 0 || values.layout().strides[3] != 0; --repeats) {
    if (heads % repeats != 0) continue;
    scale = scores.scale;
    keys = key_side.in_groups(batch, heads, repeats, &scale);
    values = value_side.in_groups(batch, heads, repeats, nullptr);
  }

  Match match{{{queries, keys, values}}};
  std::vector<Term>& operands = match.replacement.operands;
  operands.insert(operands.end(), scores.mask_terms.begin(), scores.mask_terms.begin() + scores.mask_count);
  const Dims& strides = queries.layout().strides;
  match.is_natural = std::ranges::none_of(operands, &Term::as<View>) && (rows == 1 || strides[2] < strides[1]);
  const std::array shapes{queries.layout().shape, keys.layout().shape, values.layout().shape};
  const Attention rule{.scale = static_cast<float>(scale), .zeroes_nan = zeroes_nan};
  match.replacement.build = [=, masks = scores.masks, mask_count = scores.mask_count](std::span<const Value> in) {
    const auto operand = [&](size_t index) {
      Dims full = shapes[index];
      full[3] = 1;
      return reshape(broadcast(in[index], full), {full[0], full[1], full[2], full[4]});
    };
    const Value bias = bias_of(std::span(masks).first(mask_count), in.subspan(3));
    return transpose(attend(operand(0), operand(1), operand(2), bias, rule), {0, 2, 1, 3});
  };
  return match;
}

}  // namespace

std::optional<Replacement> match_attention(const Subject& subject, NodeId id) {
  const Graph& graph = subject.graph;
  if (!is_plain_product(graph, graph[id])) return std::nullopt;
  const Term result(subject, id, Strided::dense(graph[id].shape));
  const Dims& image = result.input_node(0).shape;
  const Term weights = result.input(0, Strided::dense(image));
  const Term guarded = without_nan_guard(weights);
  const Term& softmax = guarded ? guarded : weights;
  if (!softmax.as<Softmax>() || !softmax.is_whole() || (!guarded && softmax.readers() != 1)) return std::nullopt;
  const Dims& shape = softmax.node().shape;
  const int64_t count = image.back();
  if (softmax.as<Softmax>()->axis != shape.rank() - 1 || shape.back() != count) return std::nullopt;

  // Where all heads share one matrix of values, the product has taken them as more rows.
  int64_t matrices = result.input_node(1).shape[0];
  if (matrices == 1 && shape.rank() > 2) matrices = shape.slice(0, shape.rank() - 2).count();
  if (matrices > most_matrices) return std::nullopt;
  const auto with_batch = [&](int64_t batch) {
    const Dims scores{batch, matrices / batch, shape.count() / count / matrices, count};
    return match_as(graph, result, softmax, scores, static_cast<bool>(guarded));
  };
  // Below rank 4, batch and heads share an axis, and only the operands' strides tell them apart.
  const bool shows_batch = shape.rank() >= 4 && matrices % shape[0] == 0;
  const int64_t plain_batch = shows_batch ? shape[0] : matrices;
  for (int64_t batch = 1; !shows_batch && batch < matrices; ++batch) {
    auto match = matrices % batch == 0 ? with_batch(batch) : std::nullopt;
    if (match && match->is_natural) return std::move(match->replacement);
  }
  auto match = with_batch(plain_batch);
  return match ? std::optional(std::move(match->replacement)) : std::nullopt;
}

}  // namespace tercel
