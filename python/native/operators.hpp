#pragma once

#include "arrays.hpp"

namespace tercel::python {

// `operator_names`, and `register_operator` for _operators.py.
void bind_operators(nb::module_& module);

}  // namespace tercel::python
