#include "import/custom.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/user_code.hpp"
#include "import/host.hpp"

namespace tercel {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const CustomOperator>, std::less<>> operators;
};

Registry& registry() {
  static Registry only;
  return only;
}

// A fork waits for the lock, which is never held for long.
void lock_registry() { registry().mutex.lock(); }
void unlock_registry() { registry().mutex.unlock(); }
[[maybe_unused]] const int registration = pthread_atfork(lock_registry, unlock_registry, unlock_registry);

Tensor as_tensor(const Array& array) {
  const TensorDesc desc{.type = array.type, .shape = array.shape()};
  if (array.shape().count() == 0) return {Device::cpu(), desc};
  return Tensor::import(
      Device::cpu(), desc,
      {array.data + array.layout.offset * size_of(array.type), static_cast<size_t>(desc.storage_bytes())});
}

struct CustomNode {
  std::shared_ptr<const CustomOperator> custom;
  Attributes attributes;
  size_t output_count;

  std::vector<ArrayType> outputs_for(std::span<const std::optional<TensorDesc>> inputs) const {
    std::vector<ArrayType> outputs;
    as_user_code("the custom operator's shape function", [&] {
      for (const TensorDesc& desc : custom->shapes(inputs, attributes)) {
        desc.storage_bytes();  // throws if a size is negative or too large
        outputs.push_back({desc.type, desc.shape});
      }
      if (outputs.size() != output_count)
        invalid_argument("it gave ", outputs.size(), " outputs, but the node has ", output_count);
    });
    return outputs;
  }

  // `in` lacks the inputs that were left out.
  void run(std::span<const std::optional<TensorDesc>> described, std::span<const Array> in,
           std::span<const Array> out) const {
    std::vector<Tensor> inputs(described.size());
    for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
      if (described[i]) inputs[i] = as_tensor(in[next++]);
    }
    std::vector<Tensor> outputs(out.size());
    std::ranges::transform(out, outputs.begin(), as_tensor);
    as_user_code("the custom operator's kernel", [&] { custom->kernel(inputs, outputs, attributes); });
  }
};

}  // namespace

void register_operator(const std::string& name, CustomOperator custom) {
  if (!custom.shapes || !custom.kernel)
    invalid_argument("the custom operator \"", name, "\" needs a shape function and a kernel");
  // The one that it replaces goes once the lock is free, since that runs the user's code.
  auto entry = std::make_shared<const CustomOperator>(std::move(custom));
  const std::scoped_lock lock(registry().mutex);
  registry().operators[name].swap(entry);
}

std::shared_ptr<const CustomOperator> registered_operator(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().operators.find(name);
  return found == registry().operators.end() ? nullptr : found->second;
}

Lowering custom_lowering(std::shared_ptr<const CustomOperator> custom, Attributes attributes, size_t output_count) {
  return [node = std::make_shared<const CustomNode>(
              CustomNode{std::move(custom), std::move(attributes), output_count})](const Inputs& in) {
    std::vector<std::optional<TensorDesc>> described;
    std::vector<Value> given;
    for (const Value x : in.values) {
      described.push_back(x ? std::optional(TensorDesc{.type = x.type(), .shape = x.shape()}) : std::nullopt);
      if (x) given.push_back(x);
    }
    return on_host(in.builder, given, node->outputs_for(described),
                   [node, described](std::span<const Array> inputs, std::span<const Array> outputs) {
                     node->run(described, inputs, outputs);
                   });
  };
}

}  // namespace tercel
