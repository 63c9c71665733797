// The coordinates are [line, element].
#include <algorithm>
#include <cmath>

#include "graph/ops.hpp"
#include "passes/patterns.hpp"

namespace tercel {
namespace {

struct Norm {
  Term x;
  Normalize rule;
  Term scale;
  Term shift;
};

// The coordinates of the reduction that `id` most recently depends on through a few Maps, if it is over the last axes.
std::optional<Dims> lines_before(const Graph& graph, NodeId id) {
  constexpr int longest_formula = 12;
  for (int step = 0; step < longest_formula && graph[id].as<Map>(); ++step) {
    NodeId latest = 0;
    for (NodeId input : graph[id].inputs) {
      if (graph[input].as<View>()) input = graph[input].inputs[0];
      if (!graph[input].as<Known>()) latest = std::max(latest, input);
    }
    id = latest;
  }
  if (!graph[id].as<Reduce>()) return std::nullopt;
  const int64_t lines = graph[id].shape.count();
  return Dims{lines, graph[graph[id].inputs[0]].shape.count() / lines};
}

bool is_same_for_all_lines(const Term& term) {
  return term.has_node() ? term.layout().strides[0] == 0 : term.number().has_value();
}

// x, if `term` is the mean of each line of x.
Term averaged(Term term) {
  double factor = 1;
  if (const Term sum = term.without_factor(factor)) term = sum;
  const Reduce* reduction = term.as<Reduce>();
  if (!reduction) return {};
  const Dims& lines = term.layout().shape;
  const Dims& shape = term.node().shape;
  if (term.layout() != Strided{lines, {lines[0] > 1 ? 1 : 0, 0}} || shape.count() != lines[0] ||
      shape.slice(reduction->last, shape.rank()).count() != 1 || term.input_node(0).shape.count() != lines.count()) {
    return {};
  }
  if (reduction->kind == Reduction::sum) factor *= static_cast<double>(lines[1]);
  const bool is_mean = reduction->kind <= Reduction::mean && std::abs(factor - 1) < 0x1p-23;
  return is_mean ? term.input(0, Strided::dense(lines)) : Term();
}

// x, if `term` is x less its mean.
Term centred(const Term& term) {
  if (term.op() != Op::subtract) return {};
  const Term x = term.operand(0);
  return averaged(term.operand(1)) == x ? x : Term();
}

// x, if `term` is x * x.
Term squared(const Term& term) {
  if (term.op() != Op::multiply) return {};
  const Term x = term.operand(0);
  return x == term.operand(1) ? x : Term();
}

// x, if `term` is the variance as Flax takes it: the mean square less the squared mean, and at least 0.
Term from_moments(const Term& term) {
  double least = 1;
  const Term difference = term.without_number(Op::max, least);
  if (least != 0 || difference.op() != Op::subtract) return {};
  const Term x = squared(averaged(difference.operand(0)));
  return averaged(squared(difference.operand(1))) == x ? x : Term();
}

// If `term` is the mean square of x, centred or not, and perhaps an epsilon.
std::optional<Norm> match_variance(Term term) {
  double epsilon = 0;
  if (const Term rest = term.without_number(Op::add, epsilon)) term = rest;
  const Term deviation = squared(averaged(term));
  const Term x = deviation ? centred(deviation) : from_moments(term);
  if (!(epsilon >= 0) || !(x || deviation)) return std::nullopt;
  return Norm{x ? x : deviation, {static_cast<float>(epsilon), static_cast<bool>(x)}};
}

// If `term` is a variance to the power of `exponent`, which is 0.5 or -0.5.
std::optional<Norm> match_root(const Term& term, double exponent) {
  double found = 0;
  if (const Term base = term.without_number(Op::power, found); found == exponent) return match_variance(base);
  if (exponent > 0) return term.op() == Op::sqrt ? match_variance(term.operand(0)) : std::nullopt;
  return term.op() == Op::divide && term.operand(0).number() == 1 ? match_root(term.operand(1), 0.5) : std::nullopt;
}

// The first match on the operands of a sum or a product, in either order.
template <class Match>
std::optional<Norm> either_order(const Term& term, Op op, const Match& match) {
  if (term.op() != op) return std::nullopt;
  const Term a = term.operand(0);
  const Term b = term.operand(1);
  const std::optional<Norm> norm = match(a, b);
  return norm ? norm : match(b, a);
}

// If `term` is what `match` finds, combined by `op` with a `parameter` that all lines share.
template <class Match>
std::optional<Norm> with_parameter(const Term& term, Op op, Term Norm::* parameter, const Match& match) {
  return either_order(term, op, [&](const Term& rest, const Term& shared) {
    std::optional<Norm> norm = is_same_for_all_lines(shared) ? match(rest) : std::nullopt;
    if (norm) (*norm).*parameter = shared;
    return norm;
  });
}

// If `term` is the inverse of a standard deviation, perhaps with the scale.
std::optional<Norm> match_multiplier(const Term& term) {
  const auto inverse = [](const Term& root) { return match_root(root, -0.5); };
  return term.op() == Op::multiply ? with_parameter(term, Op::multiply, &Norm::scale, inverse) : inverse(term);
}

std::optional<Norm> if_applied_to(const Term& deviation, const std::optional<Norm>& norm) {
  return norm && (norm->rule.centres ? centred(deviation) : deviation) == norm->x ? norm : std::nullopt;
}

std::optional<Norm> match_standardized(const Term& term) {
  if (term.op() == Op::divide) return if_applied_to(term.operand(0), match_root(term.operand(1), 0.5));
  return either_order(term, Op::multiply, [](const Term& deviation, const Term& multiplier) {
    return if_applied_to(deviation, match_multiplier(multiplier));
  });
}

std::optional<Norm> match_scaled(const Term& term) {
  if (const auto norm = match_standardized(term)) return norm;
  return with_parameter(term, Op::multiply, &Norm::scale, [](const Term& rest) {
    const std::optional<Norm> norm = rest.readers() == 1 ? match_standardized(rest) : std::nullopt;
    return norm && !norm->scale ? norm : std::nullopt;
  });
}

// TensorFlow's x * multiplier + (shift - mean * multiplier), or without a shift, -mean * multiplier.
std::optional<Norm> match_distributed(const Term& product, const Term& offset) {
  const bool shifts = offset.op() == Op::subtract;
  return either_order(product, Op::multiply, [&](const Term& x, const Term& multiplier) -> std::optional<Norm> {
    std::optional<Norm> norm = match_multiplier(multiplier);
    if (!norm || !norm->rule.centres || norm->x != x) return std::nullopt;
    if (shifts) norm->shift = offset.operand(0);
    if (shifts && !is_same_for_all_lines(norm->shift)) return std::nullopt;
    return either_order(shifts ? offset.operand(1) : offset, Op::multiply, [&](Term mean, const Term& other) {
      if (!shifts) mean = mean.op() == Op::negate ? mean.operand(0) : Term();
      return other == multiplier && averaged(mean) == x ? norm : std::nullopt;
    });
  });
}

std::optional<Norm> match_shifted(const Term& term) {
  if (term.op() != Op::add) return match_scaled(term);
  const auto norm = with_parameter(term, Op::add, &Norm::shift, [](const Term& rest) {
    return rest.readers() == 1 ? match_scaled(rest) : std::nullopt;
  });
  return norm ? norm : either_order(term, Op::add, match_distributed);
}

}  // namespace

std::optional<Replacement> match_normalization(const Subject& subject, NodeId id) {
  const Node& node = subject.graph[id];
  const auto lines = node.as<Map>() ? lines_before(subject.graph, id) : std::nullopt;
  if (!lines || lines->count() != node.shape.count()) return std::nullopt;
  const auto norm = match_shifted({subject, id, Strided::dense(*lines)});
  if (!norm || norm->x.layout().strides[1] != 1) return std::nullopt;
  // In the shape of its neighbours, it can be computed in place.
  const Dims shape = node.shape.back() == lines->back() ? node.shape : *lines;
  return Replacement{{norm->x, norm->scale ? norm->scale : Term(1), norm->shift ? norm->shift : Term(0)},
                     [shape, lines = *lines, rule = norm->rule](std::span<const Value> in) {
                       return normalize(reshape(broadcast(in[0], lines), shape), -1, in[1], in[2], rule);
                     }};
}

}  // namespace tercel
