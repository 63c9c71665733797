#pragma once

#include <optional>

#include "backends/cpu/map_program.hpp"

namespace tercel::cpu {

// Instruction `index` as one GELU, through erf or tanh, however its exporter has ordered the factors. The entry's
// argument is still an instruction.
std::optional<MapProgram::Entry> as_gelu(const Expression& expression, int index);

}  // namespace tercel::cpu
