#pragma once

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel {

// Parses a model in any format, which the content tells. Weights stay in `file`, which the program keeps alive. The
// caller sets `source` and prefixes errors with it.
Program import_model(const SharedBytes& file);

}  // namespace tercel
