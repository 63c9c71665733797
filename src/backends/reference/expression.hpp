#pragma once

#include <span>

#include "graph/expression.hpp"
#include "tensor/strided.hpp"

namespace tercel::reference {

// Sets each element of dense `output` to the expression's value. Op::result reads `result`, which may be `output`.
void evaluate_expression(const Expression& expression, std::span<const Array> inputs, const Array& result,
                         const Array& output);

}  // namespace tercel::reference
