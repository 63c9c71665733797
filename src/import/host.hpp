#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/builder.hpp"

namespace tercel {

struct ArrayType {
  DType type;
  Dims shape;
};

// All arrays are dense. The outputs must depend on nothing but the inputs.
using HostFunction = std::function<void(std::span<const Array> inputs, std::span<const Array> outputs)>;

// What `function` writes into `outputs`. Only the host's devices run it.
std::vector<Value> on_host(Builder& builder, std::span<const Value> inputs, const std::vector<ArrayType>& outputs,
                           HostFunction function);

}  // namespace tercel
