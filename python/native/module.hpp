// The parts of the extension tercel._native. Their documentation is in _native.pyi.
#pragma once

#include "arrays.hpp"

namespace tercel::python {

using nb::literals::operator""_a;

void bind_models(nb::module_& module);
void bind_sessions(nb::module_& module);
void bind_operators(nb::module_& module);

}  // namespace tercel::python
