#pragma once

#include <cstddef>
#include <functional>

#include "import/onnx/node.hpp"

namespace tercel::onnx {

// Makes each group of DequantizeLinear, operator, optional Relu or Clip, and QuantizeLinear compute on the integers,
// where its operands allow. The group's float operations stay in the block, and are dropped from a plan that does not
// read them. `node_of` reads the node of an operation anew.
void fold_qdq_groups(Block& block, const std::function<Node(size_t operation)>& node_of);

}  // namespace tercel::onnx
