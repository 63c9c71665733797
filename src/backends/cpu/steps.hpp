// Steps for the nodes that are not spatial.
#pragma once

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// For a Map that `fits_float32`, a Lookup in a constant, or a Copy, with any strides.
Step make_elementwise_step(const Context& context, NodeId id);
// For float32 and dense operands.
Step make_reduce_step(const Context& context, NodeId id);
Step make_softmax_step(const Context& context, NodeId id);
Step make_normalize_step(const Context& context, NodeId id);
// For operands whose last axis is dense.
Step make_attention_step(const Context& context, NodeId id);
Step make_recurrent_step(Context& context, NodeId id);
// For a Dot on float64, with dense operands.
Step make_wide_dot_step(const Context& context, NodeId id);
// For the first of equals, in a dense float32 or small integers.
Step make_arg_extreme_step(const Context& context, NodeId id);

}  // namespace tercel::cpu
