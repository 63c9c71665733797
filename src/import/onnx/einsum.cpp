// The operands are multiplied from left to right, and each axis is summed as soon as nothing later has it.
#include <algorithm>
#include <cctype>
#include <optional>
#include <string>

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

// A value with a label for each axis. Those of an ellipsis are digits, which count from its end.
struct Labelled {
  Value x;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t size(char label) const { return has(label) ? x.size(static_cast<int64_t>(labels.find(label))) : 1; }
  Dims sizes(std::string_view chosen) const {
    Dims all;
    for (const char label : chosen) all.push_back(size(label));
    return all;
  }

  // With the axes `chosen`. A label that it has twice picks the diagonal, and one that it lacks gets size 1.
  Value arranged(std::string_view chosen) const {
    const Dims strides = Strided::dense(x.shape()).strides;
    Strided layout{sizes(chosen), Dims::filled(static_cast<int>(chosen.size()), 0)};
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.size(axis) != size(labels[axis]))
        invalid_model("the axes \"", labels[axis], "\" of ", x.shape(), " differ");
      if (const size_t at = chosen.find(labels[axis]); at != std::string::npos)
        layout.strides[static_cast<int64_t>(at)] += strides[axis];
    }
    return x.builder().view(x, layout);
  }
};

// Each once, in order.
template <class Predicate>
std::string labels_where(std::string_view labels, const Predicate& holds) {
  std::string chosen;
  for (const char label : labels) {
    if (holds(label) && chosen.find(label) == std::string::npos) chosen += label;
  }
  return chosen;
}

auto among(std::string_view labels) {
  return [labels](char label) { return labels.find(label) != std::string::npos; };
}

Labelled summed_to(const Labelled& term, std::string_view needed) {
  const std::string kept = labels_where(term.labels, among(needed));
  const std::string all = labels_where(kept + term.labels, [](char) { return true; });
  const Dims others = axes_between(static_cast<int>(kept.size()), static_cast<int>(all.size()));
  return {squeeze(cast(reduce(term.arranged(all), Reduction::sum, others), term.x.type()), others), kept};
}

Labelled product(Labelled a, Labelled b, const std::string& needed) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  const std::string batch = labels_where(a.labels, [&](char label) { return b.has(label) && among(needed)(label); });
  const std::string depth = labels_where(a.labels, [&](char label) { return b.has(label) && !among(needed)(label); });
  const std::string rows = labels_where(a.labels, [&](char label) { return !b.has(label); });
  const std::string columns = labels_where(b.labels, [&](char label) { return !a.has(label); });
  const std::string labels = batch + rows + columns;
  if (depth.empty()) return {a.arranged(labels) * b.arranged(labels), labels};
  const auto sizes = [&](const std::string& chosen) { return broadcast_shapes(a.sizes(chosen), b.sizes(chosen)); };
  const auto matrices = [&](const Labelled& term, const std::string& down, const std::string& across) {
    const std::string order = batch + down + across;
    return reshape(broadcast(term.arranged(order), sizes(order)),
                   {sizes(batch).count(), sizes(down).count(), sizes(across).count()});
  };
  return {reshape(any_matmul(matrices(a, rows, depth), matrices(b, depth, columns)), sizes(labels)), labels};
}

constexpr std::string_view ellipsis = "...";

std::string spelt_out(std::string term, int64_t hidden_axes) {
  const size_t at = term.find(ellipsis);
  if (at != std::string::npos)
    term.replace(at, ellipsis.size(),
                 std::string_view("76543210").substr(max_rank - std::clamp<int64_t>(hidden_axes, 0, max_rank)));
  return term;
}

Value einsum(const Inputs& in, const std::vector<std::string>& terms, const std::optional<std::string>& stated) {
  std::vector<Labelled> operands;
  std::string all;
  for (const std::string& term : terms) {
    const Value x = in[operands.size()];
    operands.push_back({x, spelt_out(term, x.rank() - std::ssize(term) + std::ssize(ellipsis))});
    if (std::ssize(operands.back().labels) != x.rank())
      invalid_model("the term \"", term, "\" does not fit ", x.shape());
    all += operands.back().labels;
  }
  std::string singles =
      labels_where(all, [&](char label) { return std::isalpha(label) != 0 && std::ranges::count(all, label) == 1; });
  std::ranges::sort(singles);
  const std::string hidden =
      spelt_out("...", std::ssize(labels_where(all, [](char label) { return std::isdigit(label) != 0; })));
  const std::string output = stated ? spelt_out(*stated, std::ssize(hidden)) : hidden + singles;
  if (labels_where(output, among(all)) != output)
    invalid_model("the output \"", output, "\" repeats a label, or has a new one");
  Labelled result = operands[0];
  size_t done = result.labels.size();
  for (const Labelled& operand : std::span(operands).subspan(1)) {
    done += operand.labels.size();
    result = product(result, operand, output + all.substr(done));
  }
  return summed_to(result, output).arranged(output);
}

Lowering read_einsum(Node& node) {
  std::string equation(node.string("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<std::string> terms(1);
  for (const char symbol : equation.substr(0, arrow)) symbol == ',' ? terms.emplace_back() : terms.back() += symbol;
  const auto output = arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2));
  const auto is_term = [](const std::string& term) {
    return std::ranges::all_of(spelt_out(term, 0),
                               [](unsigned char label) { return label < 128 && std::isalpha(label) != 0; });
  };
  if (terms.size() != node.input_count() || !std::ranges::all_of(terms, is_term) || !is_term(output.value_or(""))) {
    invalid_model("\"", equation, "\" is no equation for ", node.input_count(), " inputs");
  }
  return [=](const Inputs& in) { return einsum(in, terms, output); };
}

}  // namespace

Operators einsum_operators() { return {in_float32<Node>({"Einsum", 1, any_number, read_einsum})}; }

}  // namespace tercel::onnx
