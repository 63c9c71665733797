// Sequences and optionals are pairs of tensors. A sequence's own slot holds the elements of all its tensors in one
// list. Its second slot, the outline, is a list of int64: the number of tensors, and then the rank and the sizes of
// each. An optional is its value, with that value's outline; for a tensor, that is [0]. Without a value the outline is
// empty.
#pragma once

#include "import/onnx/control.hpp"

namespace tercel::onnx {

// The outline of the value in `slot`. If that is a tensor, an operation that gives one is added.
Slot any_outline(const Control& control, Slot slot, std::vector<Operation>& operations);

ControlTable sequence_operators();

}  // namespace tercel::onnx
