#pragma once

#include <span>

#include "graph/expression.hpp"
#include "tensor/strided.hpp"

namespace tercel::reference {

// Sets each element of dense `output` to the expression's value. Op::result reads what `output` held before.
void evaluate_expression(const Expression& expression, std::span<const Array> inputs, const Array& output);

}  // namespace tercel::reference
