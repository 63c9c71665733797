// Steps for the nodes that are not spatial.
#pragma once

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// For a Map that `fits_float32`, or a Copy of four-byte elements, with any strides.
Step make_elementwise_step(const Context& context, NodeId id);
// For float32 and dense operands.
Step make_reduce_step(const Context& context, NodeId id);
Step make_softmax_step(const Context& context, NodeId id);

}  // namespace tercel::cpu
