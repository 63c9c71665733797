// Plain scalar loops, written to be read: the oracle for every pass and kernel, and the evaluator of constants.
#pragma once

#include <memory>
#include <span>

#include "plan/backend.hpp"

namespace tercel::reference {

// An Evaluator. It allocates only where an expression changes the type of a primitive's result.
void evaluate(const Node& node, std::span<const Array> inputs, const Array& output);

// A step that evaluates one node, whose operands must be dense. It allocates nothing.
Step step(const PlacedGraph& placed, NodeId id);

std::unique_ptr<Backend> make_backend();

}  // namespace tercel::reference
