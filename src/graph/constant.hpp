// Constants are lazy: planning names the transforms of a weight, and nothing is computed until a kernel wants bytes
// that it does not have yet. They are interned, so that the next plan finds the same object with its packed forms.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/fork.hpp"
#include "base/memory.hpp"
#include "graph/graph.hpp"

namespace tercel {

using ConstantPtr = std::shared_ptr<const Constant>;

// Computes a node from its inputs. All arrays are dense, except for the input of a Copy.
using Evaluator = void (*)(const Node& node, std::span<const Array> inputs, const Array& output);

// Any thread may call any member.
class Constant {
 public:
  // Writes all the elements, densely.
  using Decoder = std::function<void(std::byte* elements)>;
  using Elements = std::shared_ptr<const std::byte>;

  // Dense little-endian elements at any alignment, used in place. Throws if their size does not fit the shape.
  static ConstantPtr stored(DType type, const Dims& shape, SharedBytes bytes);
  // For any other encoding. `decode` runs whenever the elements are wanted and nobody holds them.
  static ConstantPtr encoded(DType type, const Dims& shape, Decoder decode);

  DType type() const { return recipe_.type; }
  const Dims& shape() const { return recipe_.shape; }
  // Whether its elements need memory of their own.
  bool is_computed() const { return !stored_.owner; }
  // Dense, and aligned for the type. A large result is kept only as long as a caller holds it.
  Elements elements() const;
  // The same, but at any alignment, which spares a copy of what a file holds.
  Elements unaligned_elements() const {
    return stored_.owner ? Elements(stored_.owner, stored_.bytes.data()) : elements();
  }
  // The constant that this one picks its elements from, and how: itself, unless it is a view. Whoever can read any
  // strides is so spared a copy.
  std::pair<const Constant*, Strided> as_view() const;

  // A backend's own form of this constant: made by `pack` once for each `packing`, and kept as long as the constant.
  Elements packed(const std::vector<int64_t>& packing, const std::function<Elements()>& pack) const;

 private:
  friend class ConstantPool;
  Elements compute() const;

  // Either `stored_`, `decode_`, or `recipe_` applied to `inputs_` by `evaluate_` gives the elements.
  Node recipe_;
  std::vector<ConstantPtr> inputs_;
  int depth_ = 0;
  // How many constants computing this one may compute, counting one that several inputs need for each.
  int64_t evaluations_ = 1;
  Evaluator evaluate_ = nullptr;
  SharedBytes stored_;
  Decoder decode_;

  struct Forms {
    std::weak_ptr<const std::byte> shared;
    Elements kept;
    std::vector<std::pair<std::vector<int64_t>, Elements>> packed;
  };
  mutable LockedCache<Forms> forms_;
};

// Interns a model's constants. But for some tiny ones, they go with the last plan that needs them. Not synchronised.
class ConstantPool {
 public:
  explicit ConstantPool(Evaluator evaluate) : evaluate_(evaluate) {}

  // Copies `bytes`; interned by content.
  ConstantPtr literal(DType type, const Dims& shape, std::span<const std::byte> bytes);
  // What `node` gives on `inputs`; interned by both. Arithmetic on shapes and scalars is done at once, as a literal.
  ConstantPtr derived(Node node, std::vector<ConstantPtr> inputs);

 private:
  ConstantPtr evaluated(const Node& node, std::span<const ConstantPtr> inputs);
  template <class Matches>
  ConstantPtr find(size_t hash, const Matches& matches);
  ConstantPtr keep(size_t hash, ConstantPtr constant);

  Evaluator evaluate_;
  std::unordered_multimap<size_t, std::weak_ptr<const Constant>> interned_;
  size_t sweep_at_ = 0;
  // By hash. Each replay makes and drops the same few numbers many times.
  std::array<ConstantPtr, 1024> tiny_literals_;
};

}  // namespace tercel
