#include "graph/constant.hpp"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "base/budget.hpp"
#include "base/error.hpp"
#include "base/file_pages.hpp"
#include "graph/effort.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// Shape arithmetic and scalars are read again by every replay, and cost next to nothing to keep.
constexpr int64_t largest_kept_bytes = 256;
// Computing and freeing recurse through a constant's inputs, so long chains are cut by computing a link at once.
constexpr int longest_lazy_chain = 64;
// So are chains that fork and join, whose first links would be computed exponentially often.
constexpr int64_t most_lazy_evaluations = 1024;
// Room for any shape, and for the padding of one.
constexpr int64_t tiny_bytes = 2 * sizeof(int64_t) * max_rank;

size_t mixed(size_t hash, size_t value) { return (hash ^ value) * 0x9E3779B97F4A7C15U + (hash >> 29U); }

size_t hash_of(DType type, const Dims& shape) {
  auto hash = static_cast<size_t>(type);
  for (const int64_t size : shape) hash = mixed(hash, size);
  return hash;
}

}  // namespace

ConstantPtr Constant::stored(DType type, const Dims& shape, SharedBytes bytes) {
  auto constant = std::make_shared<Constant>();
  constant->recipe_ = {.type = type, .shape = shape};
  if (std::ssize(bytes.bytes) != constant->recipe_.bytes()) {
    invalid_model(type, shape, " needs ", constant->recipe_.bytes(), " bytes, but has ", bytes.bytes.size());
  }
  constant->stored_ = std::move(bytes);
  return constant;
}

ConstantPtr Constant::encoded(DType type, const Dims& shape, Decoder decode) {
  auto constant = std::make_shared<Constant>();
  constant->recipe_ = {.type = type, .shape = shape};
  constant->decode_ = std::move(decode);
  return constant;
}

Constant::Elements Constant::compute() const {
  std::vector<Elements> held;
  std::vector<Array> inputs;
  for (const ConstantPtr& input : inputs_) {
    held.push_back(input->elements());
    inputs.push_back({input->type(), Strided::dense(input->shape()), const_cast<std::byte*>(held.back().get())});
  }
  const View* view = recipe_.as<View>();
  if (view && view->layout.is_dense()) return {held[0], held[0].get() + view->layout.offset * size_of(type())};

  const auto result = allocate_bytes(recipe_.bytes());
  BudgetScope::fold(effort_of(recipe_, [&](size_t input) -> const Dims& { return inputs_[input]->shape(); }));
  const Array output{type(), Strided::dense(shape()), result.get()};
  if (view) {
    copy_elements({type(), view->layout, inputs[0].data}, output);
  } else if (evaluate_) {
    evaluate_(recipe_, inputs, output);
  } else if (decode_) {
    decode_(result.get());
  } else {
    std::copy(stored_.bytes.begin(), stored_.bytes.end(), result.get());
  }
  release_file_pages(stored_);
  for (const ConstantPtr& input : inputs_) release_file_pages(input->stored_);
  return result;
}

Constant::Elements Constant::elements() const {
  const std::byte* stored = stored_.bytes.data();
  if (stored != nullptr && (reinterpret_cast<uintptr_t>(stored) & (size_of(type()) - 1)) == 0)
    return {stored_.owner, stored};
  const auto forms = forms_.lock();
  if (forms->kept) return forms->kept;
  Elements result = forms->shared.lock();
  if (!result) forms->shared = result = compute();
  if (recipe_.bytes() <= largest_kept_bytes) forms->kept = result;
  return result;
}

std::pair<const Constant*, Strided> Constant::as_view() const {
  const View* view = recipe_.as<View>();
  if (!view) return {this, Strided::dense(shape())};
  const auto [base, inner] = inputs_[0]->as_view();
  const auto merged = compose(view->layout, inner);
  return merged ? std::pair(base, *merged) : std::pair(inputs_[0].get(), view->layout);
}

Constant::Elements Constant::packed(const std::vector<int64_t>& packing, const std::function<Elements()>& pack) const {
  const auto forms = forms_.lock();
  for (const auto& [key, form] : forms->packed) {
    if (key == packing) return form;
  }
  Elements form = forms->packed.emplace_back(packing, pack()).second;
  // Only views lead to a file's bytes that were read in place.
  const Constant* source = this;
  while (source->recipe_.as<View>()) source = source->inputs_[0].get();
  release_file_pages(source->stored_);
  return form;
}

template <class Matches>
ConstantPtr ConstantPool::find(size_t hash, const Matches& matches) {
  for (auto [entry, end] = interned_.equal_range(hash); entry != end;) {
    ConstantPtr constant = entry->second.lock();
    if (constant && matches(*constant)) return constant;
    entry = constant ? std::next(entry) : interned_.erase(entry);
  }
  return nullptr;
}

ConstantPtr ConstantPool::keep(size_t hash, ConstantPtr constant) {
  if (interned_.size() >= sweep_at_) {
    std::erase_if(interned_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * interned_.size() + 64;
  }
  interned_.emplace(hash, constant);
  return constant;
}

ConstantPtr ConstantPool::literal(DType type, const Dims& shape, std::span<const std::byte> bytes) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const size_t hash = mixed(hash_of(type, shape), std::hash<std::string_view>()(content));
  const auto matches = [&](const Constant& other) {
    return !other.evaluate_ && other.type() == type && other.shape() == shape &&
           std::ranges::equal(bytes, other.stored_.bytes);
  };
  ConstantPtr& recent = tiny_literals_[(hash >> 32U) % tiny_literals_.size()];
  if (recent && matches(*recent)) return recent;
  ConstantPtr found = find(hash, matches);
  if (!found) found = keep(hash, Constant::stored(type, shape, copy_bytes(bytes)));
  return std::ssize(bytes) <= tiny_bytes ? recent = found : found;
}

ConstantPtr ConstantPool::evaluated(const Node& node, std::span<const ConstantPtr> inputs) {
  alignas(int64_t) std::array<std::byte, tiny_bytes> bytes;
  const Array output{node.type, Strided::dense(node.shape), bytes.data()};
  // Tiny constants keep their elements.
  const auto data = [&](size_t index) { return const_cast<std::byte*>(inputs[index]->elements().get()); };
  if (const View* view = node.as<View>()) {
    copy_elements({node.type, view->layout, data(0)}, output);
  } else {
    std::vector<Array> arrays;
    arrays.reserve(inputs.size());
    for (const ConstantPtr& input : inputs)
      arrays.push_back({input->type(), Strided::dense(input->shape()), data(arrays.size())});
    BudgetScope::fold(effort_of(node, [&](size_t input) -> const Dims& { return inputs[input]->shape(); }));
    evaluate_(node, arrays, output);
  }
  return literal(node.type, node.shape, std::span(bytes).first(node.bytes()));
}

ConstantPtr ConstantPool::derived(Node node, std::vector<ConstantPtr> inputs) {
  const auto is_at_hand = [](const ConstantPtr& input) {
    return !input->evaluate_ && input->recipe_.bytes() <= tiny_bytes;
  };
  // Lists of floats are rather biases, which the next replay finds by their recipe.
  const bool is_tiny = node.bytes() <= (is_float(node.type) ? size_of(node.type) : tiny_bytes);
  if (is_tiny && std::ranges::all_of(inputs, is_at_hand)) return evaluated(node, inputs);

  size_t hash = mixed(hash_of(node.type, node.shape), node.primitive.index());
  if (const View* view = node.as<View>()) hash = mixed(hash, view->layout.offset);
  for (const Instruction& step : node.expression) hash = mixed(hash, static_cast<size_t>(step.op));
  for (const ConstantPtr& input : inputs) hash = mixed(hash, std::hash<ConstantPtr>()(input));
  ConstantPtr found = find(hash, [&](const Constant& other) {
    return other.inputs_ == inputs && other.type() == node.type && other.shape() == node.shape &&
           other.recipe_.primitive == node.primitive && other.recipe_.expression == node.expression;
  });
  if (found) return found;
  const auto constant = std::make_shared<Constant>();
  for (const ConstantPtr& input : inputs) {
    constant->depth_ = std::max(constant->depth_, input->depth_ + 1);
    constant->evaluations_ += input->evaluate_ ? input->evaluations_ : 0;
  }
  constant->recipe_ = std::move(node);
  constant->inputs_ = std::move(inputs);
  constant->evaluate_ = evaluate_;
  if (constant->depth_ <= longest_lazy_chain && constant->evaluations_ <= most_lazy_evaluations)
    return keep(hash, constant);
  return literal(constant->type(), constant->shape(),
                 {constant->elements().get(), static_cast<size_t>(constant->recipe_.bytes())});
}

}  // namespace tercel
