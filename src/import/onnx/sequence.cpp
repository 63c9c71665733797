#include "import/onnx/sequence.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

using Operations = std::vector<Operation>;
using Slots = std::vector<Slot>;
using Values = std::vector<Value>;

constexpr int64_t longest_sequence = 1 << 16;

// A sequence, while an operator works on it.
class Sequence {
 public:
  // An empty one.
  Sequence(Builder& builder, DType type) : elements_(zeros(builder, {0}, type)) {}
  // The plan ends here unless the outline is constant.
  Sequence(Value elements, Value outline) : elements_(elements) {
    const std::vector<int64_t> numbers = outline.integers();
    for (size_t at = 1; at < numbers.size(); at += 1 + numbers[at]) {
      if (static_cast<size_t>(numbers[at]) >= numbers.size() - at)
        invalid_argument("a sequence's outline is cut short");
      shapes_.emplace_back(std::span(numbers).subspan(at + 1, numbers[at]));
    }
    if (numbers.empty() || numbers[0] != length() || elements.shape() != Dims{start_of(length())}) {
      invalid_argument("the outline does not describe a sequence of ", elements.shape(), " elements");
    }
  }
  explicit Sequence(std::span<const Value> tensors) {
    Values lists;
    for (const Value tensor : tensors) {
      shapes_.push_back(tensor.shape());
      lists.push_back(flat(tensor));
    }
    elements_ = concat(lists, 0);
  }

  int64_t length() const { return std::ssize(shapes_); }

  // From the start. It may be the length itself if that `is_allowed`.
  int64_t place(int64_t position, bool is_allowed = false) const {
    if (position < -length() || position >= length() + (is_allowed ? 1 : 0)) {
      invalid_argument("the position ", position, " is out of range for a sequence of ", length());
    }
    return position < 0 ? position + length() : position;
  }

  Value at(int64_t place) const { return tensor(place, start_of(place)); }

  Values tensors() const {
    Values all;
    for (int64_t start = 0; std::ssize(all) < length(); start += all.back().count())
      all.push_back(tensor(std::ssize(all), start));
    return all;
  }

  // Replaces `count` tensors, from `place` on.
  Sequence& splice(int64_t place, int64_t count, const Sequence& others) {
    const int64_t end = start_of(place + count);
    elements_ = concat(std::array{slice(elements_, 0, 0, start_of(place)), others.elements_,
                                  slice(elements_, 0, end, elements_.count() - end)},
                       0);
    shapes_.insert(shapes_.erase(shapes_.begin() + place, shapes_.begin() + place + count), others.shapes_.begin(),
                   others.shapes_.end());
    return *this;
  }

  // For its two slots.
  Values values() const {
    if (length() > longest_sequence) unsupported("a sequence is longer than ", longest_sequence);
    std::vector<int64_t> outline{length()};
    for (const Dims& shape : shapes_) {
      outline.push_back(shape.rank());
      outline.insert(outline.end(), shape.begin(), shape.end());
    }
    return {elements_, elements_.builder().integers(outline, {std::ssize(outline)})};
  }

 private:
  int64_t start_of(int64_t place) const {
    return std::accumulate(shapes_.begin(), shapes_.begin() + place, int64_t{0},
                           [](int64_t sum, const Dims& shape) { return checked_add(sum, shape.count()); });
  }
  Value tensor(int64_t place, int64_t start) const {
    return reshape(slice(elements_, 0, start, shapes_[place].count()), shapes_[place]);
  }

  Value elements_;
  std::vector<Dims> shapes_;
};

// The lowerings that take a sequence find its outline after their first input.
Sequence first_of(const Inputs& in) { return {in[0], in[1]}; }

Value element_at(const Inputs& in) {
  const Sequence sequence = first_of(in);
  return sequence.at(sequence.place(read_integer(in[2])));
}

Values insert(const Inputs& in) {
  Sequence sequence = first_of(in);
  const int64_t place = in[3] ? sequence.place(read_integer(in[3]), true) : sequence.length();
  return sequence.splice(place, 0, Sequence(std::array{in[2]})).values();
}

Values erase(const Inputs& in) {
  Sequence sequence = first_of(in);
  return sequence.splice(sequence.place(in[2] ? read_integer(in[2]) : -1), 1, {in.builder, in[0].type()}).values();
}

Value length(const Inputs& in) { return reshape(slice(in[1], 0, 0, 1), {}); }
Values construct(const Inputs& in) { return Sequence(in.values).values(); }

Lowering empty_of(DType type) {
  return [type](const Inputs& in) { return Sequence(in.builder, type).values(); };
}

Lowering read_empty(Node& node) { return empty_of(element_type(node.integer("dtype", 1))); }

Lowering read_concat(Node& node) {
  return [axis = node.integer("axis"), stacks = node.flag("new_axis")](const Inputs& in) {
    Values tensors = first_of(in).tensors();
    for (Value& tensor : tensors) tensor = stacks ? unsqueeze(tensor, {axis}) : tensor;
    return concat(tensors, axis);
  };
}

Lowering read_split(Node& node) {
  return [axis = node.integer("axis", 0), keeps_axis = node.flag("keepdims", true)](const Inputs& in) {
    const int64_t size = in[0].size(axis);
    std::vector<int64_t> sizes;
    if (in[1] && in[1].rank() > 0) {
      sizes = in[1].integers();
    } else {
      const int64_t each = in[1] ? read_integer(in[1]) : 1;
      if (each < 1) invalid_model("the size ", each, " of the pieces is not positive");
      for (int64_t left = size; left > 0 && std::ssize(sizes) <= longest_sequence; left -= each)
        sizes.push_back(std::min(left, each));
    }
    if (std::ssize(sizes) > longest_sequence) unsupported("a sequence is longer than ", longest_sequence);
    Values pieces = split(in[0], axis, sizes);
    for (Value& piece : pieces) piece = in[1] || keeps_axis ? piece : squeeze(piece, {axis});
    return (pieces.empty() ? Sequence(in.builder, in[0].type()) : Sequence(pieces)).values();
  };
}

template <auto lower>
Lowering always(Node& /*node*/) {
  return [](const Inputs& in) { return lower(in); };
}

Slot sequence_outline(const Control& control, Slot slot) {
  const Slot outline = control.context.outline_of(slot);
  if (outline == no_slot) invalid_model("the first input is no sequence");
  return outline;
}

// Which of an operator's first input and its output are sequences.
enum class Role : uint8_t { takes, gives, changes };

ControlTable::value_type entry(Role role, const Operator<Node>& plain) {
  return {plain.name, [=](const Control& control) {
            Operation operation = control.operation;
            plain.bind(control.node, operation);
            if (role != Role::gives)
              operation.inputs.insert(operation.inputs.begin() + 1, sequence_outline(control, operation.inputs[0]));
            if (role != Role::takes) operation.outputs.push_back(control.context.add_outline(operation.outputs[0]));
            return Operations{std::move(operation)};
          }};
}

// A loop, which carries the results so far.
Operations read_map(const Control& control) {
  const Slots inputs = control.inputs_from(0);
  if (inputs.empty()) invalid_model("the required input 0 is missing");
  const Slots& outputs = control.operation.outputs;
  Subgraph graph = control.subgraph("body", inputs.size(), control.node.output_count());
  const Slot count = control.draft.new_slot();
  const Slot round = control.draft.new_slot();
  Operations operations{
      control.part({inputs[0], sequence_outline(control, inputs[0])}, {count}, always<length>(control.node))};
  Block body{{round}, std::move(graph.block.operations), {no_slot}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Slot outline = control.context.outline_of(inputs[i]);
    const Slots parameter{graph.block.parameters[i]};
    body.operations.push_back(
        outline == no_slot ? control.operation.assignment({inputs[i]}, parameter)
                           : control.part({inputs[i], outline, round}, parameter, always<element_at>(control.node)));
  }
  Operation loop = control.operation.part({count, no_slot}, {});
  const auto new_pair = [&](Slots& list) {
    const Slots pair{control.draft.new_slot(), control.draft.new_slot()};
    list.insert(list.end(), pair.begin(), pair.end());
    return pair;
  };
  // A body need not declare its types, so the first result tells them.
  const auto append = [](const Inputs& in) {
    return in[1].count() == 1 ? Sequence(std::array{in[2]}).values() : insert(in);
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    operations.push_back(control.part({}, new_pair(loop.inputs), empty_of(graph.outputs[i].type)));
    const Slots before = new_pair(body.parameters);
    body.operations.push_back(
        control.part({before[0], before[1], graph.block.results[i]}, new_pair(body.results), append));
    loop.outputs.insert(loop.outputs.end(), {outputs[i], control.context.add_outline(outputs[i])});
  }
  control.draft.set_loop(loop, {std::move(body), {}});
  operations.push_back(std::move(loop));
  return operations;
}

// The input and the output of an operator that has one of each, or no input.
std::pair<Slot, Slot> ends_of(const Control& control) {
  const auto& [inputs, outputs] = std::tie(control.operation.inputs, control.operation.outputs);
  if (inputs.size() > 1 || outputs.size() != 1) invalid_model("expected at most 1 input, and 1 output");
  return {inputs.empty() ? no_slot : inputs[0], outputs[0]};
}

Operations read_optional(const Control& control) {
  const auto [input, output] = ends_of(control);
  const Slots pair{output, control.context.add_outline(output)};
  if (input == no_slot) {
    return {control.part({}, pair, [type = control.node.type("type")](const Inputs& in) {
      return Values{zeros(in.builder, {0}, type), zeros(in.builder, {0}, DType::int64)};
    })};
  }
  control.node.without_effect({"type"});
  Operations operations;
  const Slot outline = any_outline(control, input, operations);
  operations.push_back(control.operation.assignment({input, outline}, pair));
  return operations;
}

Operations read_has_element(const Control& control) {
  const auto [input, output] = ends_of(control);
  return {control.part({input, control.context.outline_of(input)}, {output}, [](const Inputs& in) {
    return in.builder.scalar(in[0] && (!in[1] || in[1].count() > 0) ? 1 : 0, DType::boolean);
  })};
}

Operations read_get_element(const Control& control) {
  const auto [input, output] = ends_of(control);
  const Slot outline = control.context.outline_of(input);
  if (outline != no_slot) control.context.outlines[output] = outline;
  return {control.part({input, outline}, {output}, [](const Inputs& in) {
    if (!in[0] || (in[1] && in[1].count() == 0)) invalid_argument("the optional has no value");
    return in[0];
  })};
}

}  // namespace

Slot any_outline(const Control& control, Slot slot, Operations& operations) {
  if (control.context.outlines.contains(slot)) return control.context.outline_of(slot);
  const Slot outline = control.draft.new_slot();
  operations.push_back(
      control.part({}, {outline}, [](const Inputs& in) { return list_of(in.builder, {0}, DType::int64); }));
  return outline;
}

ControlTable sequence_operators() {
  return {
      entry(Role::takes, {"ConcatFromSequence", 1, 1, read_concat}),
      {"Optional", read_optional},
      {"OptionalGetElement", read_get_element},
      {"OptionalHasElement", read_has_element},
      entry(Role::takes, {"SequenceAt", 2, 2, element_at}),
      entry(Role::gives, {"SequenceConstruct", 1, any_number, always<construct>}),
      entry(Role::gives, {"SequenceEmpty", 0, 0, read_empty}),
      entry(Role::changes, {"SequenceErase", 1, 2, always<erase>}),
      entry(Role::changes, {"SequenceInsert", 2, 3, always<insert>}),
      entry(Role::takes, {"SequenceLength", 1, 1, length}),
      {"SequenceMap", read_map},
      entry(Role::gives, {"SplitToSequence", 1, 2, read_split}),
  };
}

}  // namespace tercel::onnx
